// Package step holds the kinds of step that work outside Outflow: sql here, and command and http in its folders.
package step

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"outflow/protocol/spec"
	"outflow/relay/destination"
	"outflow/relay/pipeline"
	"outflow/relay/state"
)

// SQL is the step `sql`. It is a copy by the built-in agent, and so has a copy's locks, ownership and single commit.
type SQL struct {
	Destinations *destination.Set
	Lakes        Lakes
}

// Check implements pipeline.Kind.
func (k SQL) Check(step *spec.Step) error {
	for _, name := range slices.Sorted(maps.Keys(step.SQL.Inputs)) {
		if place, err := spec.ParsePlace(step.SQL.Inputs[name]); err == nil {
			if _, err := k.Lakes.Readable(place.Store); err != nil {
				return fmt.Errorf("inputs.%s: %w", name, err)
			}
		}
	}
	return k.Destinations.Accept(step.SQL.Copy(spec.Bound{Select: step.SQL.Select}))
}

// Run implements pipeline.Kind.
func (SQL) Run(ctx context.Context, call *pipeline.Call) (pipeline.Outputs, error) {
	bound, err := bind(call)
	if err != nil {
		return nil, err
	}
	run, err := call.Copy(ctx, call.Step.SQL.Copy(bound))
	outputs := pipeline.Outputs{"run": run.ID}
	for _, table := range run.Tables {
		for _, note := range table.Notes {
			fmt.Fprintln(call.Log, note)
		}
		outputs["rows_written"] = table.RowsWritten
	}
	return outputs, err
}

// bind takes the values of expressions out of the step's SQL.
func bind(call *pipeline.Call) (b spec.Bound, err error) {
	b = spec.Bound{Select: call.Step.SQL.Select, Pipeline: call.Pipeline, Step: state.WithoutItems(call.Path)}
	b.Expect = slices.Clone(b.Expect)
	texts := []*string{&b.Query}
	for i := range b.Expect {
		texts = append(texts, &b.Expect[i].That)
	}
	for _, text := range texts {
		statement, err := call.Statement(*text)
		if err != nil {
			return b, err
		}
		*text = statement.Write(func(argument spec.Argument) string {
			b.Arguments = append(b.Arguments, argument)
			return "getvariable('" + spec.Variable(len(b.Arguments)-1) + "')"
		}, spec.Quoted)
	}
	return b, b.Validate()
}
