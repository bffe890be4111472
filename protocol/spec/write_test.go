package spec_test

import "testing"

func TestANullMarkerThatYAMLTakesForNothingIsNotDropped(t *testing.T) {
	request, err := parse("from: {agent: a, connection: c}\nto: {destination: lake, format: csv, csv: {null_as: NULL}}\ntables: [{name: t}]")
	if err != nil || request.To.CSV.NullAs != "NULL" {
		t.Fatal(request, err)
	}
}
