package pipeline

import (
	"context"
	"fmt"
	"reflect"
	"testing"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// lateAgent is offline for its first calls.
type lateAgent struct {
	Sources
	away   int
	answer api.Preview
}

func (a *lateAgent) LookUp(context.Context, *spec.Lookup) (api.Preview, error) {
	if a.away--; a.away >= 0 {
		return api.Preview{}, fmt.Errorf("agent plant is %w", state.ErrOffline)
	}
	return a.answer, nil
}

func TestALookupWaitsForItsAgentAndKeepsValuesExact(t *testing.T) {
	agent := &lateAgent{away: 2, answer: api.Preview{
		Columns: []api.PreviewColumn{{Name: "a", Type: "decimal(18,2)"}, {Name: "b", Type: "decimal(9,0)"}, {Name: "c", Type: "float64"}, {Name: "d", Type: "text"}, {Name: "e", Type: "boolean"}},
		Rows:    [][]*string{{new("0.10"), new("12"), new("NaN"), new("007"), nil}},
	}}
	outputs, err := (&Engine{sources: agent}).lookup(t.Context(), &Call{Step: &spec.Step{Work: spec.Work{Lookup: new(spec.Lookup)}}})
	if want := (map[string]any{"a": "0.10", "b": int64(12), "c": "NaN", "d": "007", "e": nil}); err != nil || !reflect.DeepEqual(outputs["first"], want) {
		t.Fatal(outputs, err)
	}
}
