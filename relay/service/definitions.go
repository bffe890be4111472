package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// Accept checks a copy against relay.yaml, and completes it.
func (s *Service) Accept(request *spec.Copy) error {
	if err := cmp.Or(request.Validate(), s.checkReadable(request.From)); err != nil {
		return err
	}
	return cmp.Or(skipOwnOutput(request), s.Runs.Destinations.Accept(request))
}

// Definitions lists the saved definitions by name.
func (s *Service) Definitions(ctx context.Context) ([]api.Definition, error) {
	all, err := s.Store.Definitions(ctx)
	listed := []api.Definition{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		listed = append(listed, shown(all[name]))
	}
	return listed, err
}

// Definition returns a saved definition.
func (s *Service) Definition(ctx context.Context, name string) (api.Definition, error) {
	saved, err := s.Store.Definition(ctx, name)
	if err != nil {
		return api.Definition{}, err
	}
	return shown(saved), nil
}

// Pause stops a definition's triggers, or lets them go on.
func (s *Service) Pause(ctx context.Context, name string, paused bool) (api.Definition, error) {
	if err := s.Store.Pause(ctx, name, paused); err != nil {
		return api.Definition{}, err
	}
	return s.Definition(ctx, name)
}

func shown(saved *state.Saved) api.Definition {
	return api.Definition{Name: saved.Name(), Kind: saved.Kind(), Version: saved.Version, Paused: saved.Paused, AppliedAt: saved.AppliedAt, Definition: saved.Definition}
}
