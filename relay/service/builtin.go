package service

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"outflow/internal/fault"
	"outflow/internal/version"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/protocol/transport"
	"outflow/relay/state"
)

// Agents lists the enrolled machines, and last the built-in agent, which is online even before its first task has started it.
func (s *Service) Agents(ctx context.Context) ([]api.Agent, error) {
	agents, err := s.Store.Agents(ctx)
	host, _ := os.Hostname() // only for display
	return append(slices.DeleteFunc(agents, func(a api.Agent) bool { return a.Name == state.BuiltIn.Agent }), api.Agent{
		Name: state.BuiltIn.Agent, Node: state.BuiltIn.ID, Status: "online", Host: host, Version: version.Version,
		Transport: string(transport.InMemory), Connections: append([]string{}, s.Readable...), LastSeen: time.Now().UTC(),
	}), err
}

// checkReadable refuses a source of the built-in agent that relay.yaml does not offer.
func (s *Service) checkReadable(from spec.From) (err error) {
	if from.Agent == state.BuiltIn.Agent && from.Connection != "" {
		_, err = s.Lakes.Readable(from.Connection)
	}
	return err
}

// skipOwnOutput keeps a copy within one store from taking what its earlier runs wrote for new files.
func skipOwnOutput(request *spec.Copy) error {
	if request.From.Agent != state.BuiltIn.Agent || request.From.Connection != request.To.Destination {
		return nil
	}
	for entry, files := range request.Files {
		folder, err := request.Folder(entry, spec.Name{})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(request.Files, func(other spec.Files) bool { return strings.HasPrefix(string(other.Paths())+"/", folder+"/") }) {
			return fault.New(fault.Invalid, "%s would land in %s, which the same copy reads", files.Match, folder).Fix("Choose another `path` or `as`.")
		}
		request.Exclude = append(request.Exclude, folder)
	}
	return nil
}
