package service

import (
	"cmp"
	"context"
	"encoding/json"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/run"
	"outflow/relay/state"
)

// Browse asks an agent for one page of what a connection offers.
func (s *Service) Browse(ctx context.Context, request spec.Browse) (api.Listing, error) {
	listing, err := lookUp[api.Listing](ctx, s, request.From, spec.Task{Browse: &request})
	listing.Tables = listing.Tables[:min(len(listing.Tables), max(request.Limit, 0))]
	return listing, err
}

// Advise asks an agent how some tables can be copied.
func (s *Service) Advise(ctx context.Context, request spec.Advise) (api.Advice, error) {
	advice, err := lookUp[api.Advice](ctx, s, request.From, spec.Task{Advise: &request})
	if err == nil && len(advice.Tables) != len(request.Tables) {
		return api.Advice{}, fault.New(fault.Failed, "agent %s was asked about %d tables, and answered for %d", request.From.Agent, len(request.Tables), len(advice.Tables))
	}
	return advice, err
}

// Look asks an agent how the files that a trigger watches have changed.
func (s *Service) Look(ctx context.Context, request spec.Look) (api.Sighting, error) {
	return lookUp[api.Sighting](ctx, s, request.From, spec.Task{Look: &request})
}

// Tables asks an agent what a connection offers.
func (s *Service) Tables(ctx context.Context, request spec.Tables) ([]api.SourceTable, error) {
	return lookUp[[]api.SourceTable](ctx, s, request.From, spec.Task{Tables: &request})
}

// Preview asks an agent for a table's first rows.
func (s *Service) Preview(ctx context.Context, request spec.Preview) (api.Preview, error) {
	return lookUp[api.Preview](ctx, s, request.From, spec.Task{Preview: &request})
}

func lookUp[T any](ctx context.Context, s *Service, from spec.From, task spec.Task) (T, error) {
	return lookUpOn[T](ctx, s, from, "", task)
}

func lookUpOn[T any](ctx context.Context, s *Service, from spec.From, node string, task spec.Task) (answer T, err error) {
	if err := cmp.Or(task.Validate(), s.checkReadable(from)); err != nil {
		return answer, err
	}
	result, err := s.Store.LookUpOn(ctx, run.NewID(), state.Node{Agent: from.Agent, ID: node}, task)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(result, &answer); err != nil {
		return answer, fault.New(fault.Failed, "agent %s sent an answer that cannot be read: %w", from.Agent, err)
	}
	return answer, nil
}

// LookUp asks an agent for a pipeline's rows.
func (s *Service) LookUp(ctx context.Context, request *spec.Lookup) (api.Preview, error) {
	return lookUp[api.Preview](ctx, s, request.From, spec.Task{Lookup: request})
}
