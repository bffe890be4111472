package relay

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/budget"
	"outflow/protocol/transport"
	"outflow/relay/gateway"
	"outflow/relay/state"
)

// BuiltIn is what the relay gives the agent inside it.
type BuiltIn struct {
	Pipes   transport.Pipes
	Sources map[string]Source
	// SQL is its connection spec.SQLSource.
	SQL source.Source
	// Memory is what its readers reserve from.
	Memory *budget.Budget
	Log    *slog.Logger
}

// serveBuiltIn starts the agent when it first has a task, so that a relay that never uses it does not pay for it.
func serveBuiltIn(ctx context.Context, gate *gateway.Gateway, run func(context.Context, BuiltIn) error, agent BuiltIn) error {
	for gate.Runs.Store.AwaitTask(ctx, state.BuiltIn.Agent) != nil {
		if backoff.Sleep(ctx, time.Second) != nil {
			return nil
		}
	}
	agent.Pipes = transport.NewPipes()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveAgents(ctx, gate.NewBuiltInServer(), agent.Pipes) })
	group.Go(func() error { return run(ctx, agent) })
	return group.Wait()
}
