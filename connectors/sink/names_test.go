package sink_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"outflow/connectors/sink"
	"outflow/protocol/batch"
)

func schemaOf(names ...string) (schema batch.Schema) {
	for _, name := range names {
		schema = append(schema, batch.Field{Name: name})
	}
	return schema
}

func namesOf(schema batch.Schema) (names []string) {
	for _, field := range schema {
		names = append(names, field.Name)
	}
	return names
}

func forbids(r rune) bool { return strings.ContainsRune(" =()", r) }

func TestOnlyNamesThatMustChangeDo(t *testing.T) {
	stored := sink.StoredNames(schemaOf("Qty", "qty", "qty_1", "#", "a=b", "a_b", "Net Price (EUR)", "2nd", "end "), nil, forbids)
	if want := []string{"Qty", "qty_2", "qty_1", "#", "a_b_1", "a_b", "Net_Price__EUR_", "2nd", "end_"}; !slices.Equal(namesOf(stored), want) {
		t.Fatal(namesOf(stored))
	}
	if stored[1].Original != "qty" || stored[0].Original != "" {
		t.Fatal(stored)
	}
}

func TestNewColumnsNeverRenameOldOnesOrCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var names []string
		var previous batch.Schema
		for range 12 {
			name := ""
			for range 1 + random.IntN(3) {
				name += string("aA_ =1"[random.IntN(6)])
			}
			if slices.Contains(names, name) {
				continue
			}
			names = append([]string{name}, names...)
			stored := sink.StoredNames(schemaOf(names...), previous, forbids)
			folded := strings.Split(strings.ToLower(strings.Join(namesOf(stored), "/")), "/")
			slices.Sort(folded)
			if !slices.Equal(namesOf(stored[1:]), namesOf(previous)) || len(slices.Compact(folded)) != len(names) || strings.ContainsFunc(stored[0].Name, forbids) {
				t.Fatalf("%q became %q after %q", names, namesOf(stored), namesOf(previous))
			}
			previous = stored
		}
	}
}
