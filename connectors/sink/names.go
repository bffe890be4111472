package sink

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// StoredNames returns the schema under names that a format allows and that differ in more than letter case.
// A column keeps the name that it has in the previous schema, so a new column never displaces an old one.
func StoredNames(schema, previous batch.Schema, forbids func(rune) bool) batch.Schema {
	earlier := map[string]string{}
	for _, field := range previous {
		earlier[cmp.Or(field.Original, field.Name)] = field.Name
	}
	names, taken := make([]string, len(schema)), map[string]bool{}
	claim := func(i int, name string) {
		if names[i] == "" && name != "" && !taken[spec.Fold(name)] {
			names[i], taken[spec.Fold(name)] = name, true
		}
	}
	for i, field := range schema {
		claim(i, earlier[field.Name])
	}
	for i, field := range schema {
		if !strings.ContainsFunc(field.Name, forbids) {
			claim(i, field.Name)
		}
	}
	stored := slices.Clone(schema)
	for i, field := range schema {
		clean := cmp.Or(strings.Map(func(r rune) rune {
			if forbids(r) {
				return '_'
			}
			return r
		}, field.Name), "_")
		claim(i, clean)
		for n := 1; names[i] == ""; n++ {
			claim(i, clean+"_"+strconv.Itoa(n))
		}
		if stored[i].Name, stored[i].Original = names[i], ""; names[i] != field.Name {
			stored[i].Original = field.Name
		}
	}
	return stored
}
