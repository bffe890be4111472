package state

import (
	"context"
	"time"

	"outflow/internal/backoff"
)

// WatchRevocations calls cutOff once for each node that any relay revokes, within a second, until ctx ends.
// The state refuses such a node's next call anyway; this is for the calls that it has under way.
func (s *Store) WatchRevocations(ctx context.Context, cutOff func(agent, node string)) {
	const lately = time.Minute
	known := map[Node]bool{}
	for s.Shared() && backoff.Sleep(ctx, pollInterval) == nil {
		revoked := map[Node]bool{}
		if s.look(ctx, func(t *tx) {
			var node Node
			t.each("SELECT agent, id FROM nodes WHERE revoked_at > $1", []any{t.now - lately.Microseconds()}, []any{&node.Agent, &node.ID}, func() { revoked[node] = true })
		}) != nil {
			continue
		}
		for node := range revoked {
			if !known[node] {
				cutOff(node.Agent, node.ID)
			}
		}
		known = revoked
	}
}
