package relay

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/memlimit"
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
	// Memory is the agent's budget, counted as in agent.yaml.
	Memory int64
	Log    *slog.Logger
}

// agentMemory leaves half of the relay's memory to uploads, and an eighth to the frames between the two.
// One budget for both could deadlock, since a reader keeps its share until the relay has taken its part.
func agentMemory(relay int64) int64 { return memlimit.Overhead + (relay-memlimit.Overhead)*3/8 }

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
