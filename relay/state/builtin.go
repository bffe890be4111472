package state

import (
	"context"
	"time"
)

// BuiltIn is the agent inside the relay. Its node has no key, so no certificate can stand for it.
var BuiltIn = Node{Agent: "relay", ID: "built-in"}

// BuiltInNode is the built-in agent's node in this relay. Those of several relays share its work, as a group's do.
func (s *Store) BuiltInNode() Node {
	if s.Relay == "" {
		return BuiltIn
	}
	return Node{Agent: BuiltIn.Agent, ID: BuiltIn.ID + "-" + s.Relay}
}

// AddBuiltIn lets tasks be queued for the built-in agent.
func (s *Store) AddBuiltIn(ctx context.Context) error {
	return s.change(ctx, func(t *tx) {
		t.exec("INSERT INTO nodes (id, agent, key_fingerprint, enrolled_at, certificate_expires) VALUES ($1, $2, '', $3, 0) ON CONFLICT DO NOTHING",
			s.BuiltInNode().ID, BuiltIn.Agent, t.now)
	})
}

// AwaitTask returns once the agent has a task that is not done.
func (s *Store) AwaitTask(ctx context.Context, agent string) (err error) {
	for found := false; !found && err == nil; {
		err = s.signals.await(ctx, agentTopic(agent), time.Hour, func() (bool, error) {
			err := s.look(ctx, func(t *tx) {
				found = len(t.strings("SELECT id FROM tasks WHERE agent = $1 AND status <> 'done' LIMIT 1", agent)) > 0
			})
			return found, err
		})
	}
	return err
}
