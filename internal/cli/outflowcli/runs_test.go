package outflowcli

import (
	"slices"
	"testing"

	"outflow/protocol/api"
)

func TestAnErrorThatTablesShareIsGivenOnce(t *testing.T) {
	remarks := runRemarks([]api.Table{
		{Name: "a", Error: "not ready"}, {Name: "b", Error: "no key"}, {Name: "c", Error: "not ready"},
		{Name: "d"}, {Name: "e"}, {Name: "f", Error: "not ready"},
	})
	if want := []string{"a: not ready", "The same goes for c, f.", "b: no key"}; !slices.Equal(remarks, want) {
		t.Errorf("%q", remarks)
	}
}
