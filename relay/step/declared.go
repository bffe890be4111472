package step

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
	"outflow/relay/state"
)

// Declaring is a kind of step whose tables are known only from what the step declares, which it adds to the lineage.
type Declaring struct {
	pipeline.Kind
	Lakes Lakes
	Store *state.Store
}

func declared(step *spec.Step) spec.Declared {
	if step.HTTP != nil {
		return step.HTTP.Declared
	}
	return step.Command.Declared
}

// Check implements pipeline.Kind.
func (d Declaring) Check(step *spec.Step) error {
	for _, tables := range []map[string]string{declared(step).Inputs, declared(step).Outputs} {
		for name, text := range tables {
			if place, err := spec.ParsePlace(text); err == nil && d.Lakes[place.Store].URL == nil {
				return fault.New(fault.NotFound, "%s: relay.yaml has no store named %s", name, place.Store).
					Fix("%s", suggest.Hint(place.Store, slices.Collect(maps.Keys(d.Lakes))))
			}
		}
	}
	return d.Kind.Check(step)
}

// Run implements pipeline.Kind.
func (d Declaring) Run(ctx context.Context, call *pipeline.Call) (pipeline.Outputs, error) {
	tables := declared(call.Step)
	if len(tables.Inputs)+len(tables.Outputs) == 0 {
		return d.Kind.Run(ctx, call)
	}
	flow := state.Flow{ID: call.ID, Run: call.Run, Pipeline: call.Pipeline, Job: call.Pipeline + "." + state.WithoutItems(call.Path), Status: api.Running, Started: time.Now()}
	flow.Kind, _ = call.Step.Action()
	flow.Inputs, flow.Outputs = state.TablesAt(tables.Inputs), state.TablesAt(tables.Outputs)
	if !call.Resumed {
		if err := d.Store.AddFlow(ctx, flow); err != nil {
			return nil, err
		}
	}
	outputs, err := d.Kind.Run(ctx, call)
	switch {
	case err == nil:
		flow.Status = api.Succeeded
	case errors.Is(context.Cause(ctx), pipeline.ErrHandedOver):
		return outputs, err
	case ctx.Err() != nil:
		flow.Status = api.Cancelled
	default:
		flow.Status, flow.Error = api.Failed, err.Error()
	}
	// The work is done, and a failure would have it done again.
	if err := d.Store.AddFlow(context.WithoutCancel(ctx), flow); err != nil {
		fmt.Fprintln(call.Log, "The lineage could not be recorded:", err)
	}
	return outputs, err
}
