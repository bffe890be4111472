package state

import (
	"context"
	"maps"
	"slices"
	"strings"

	"outflow/internal/fault"
)

// NodeRevoked returns the error for all that a revoked node asks.
func NodeRevoked(node Node) error {
	return fault.New(fault.Revoked, "agent %s has been revoked on node %s", node.Agent, node.ID).
		Fix("To use it again, enrol it with a new token from `outflow agent token %s`.", node.Agent)
}

// pick returns the node with that id or host name, or all of the agent's for "".
func (t *tx) pick(agent, name string) ([]*member, error) {
	if err := t.checkAgent(agent); err != nil {
		return nil, err
	}
	g := t.group(agent)
	if name == "" {
		return g.members, nil
	}
	if m := g.member(name); m != nil {
		return []*member{m}, nil
	}
	found := slices.DeleteFunc(g.members, func(m *member) bool { return !strings.EqualFold(m.Host, name) })
	switch len(found) {
	case 0:
		return nil, fault.New(fault.NotFound, "agent %s has no node %q", agent, name).Fix("`outflow agent list` shows each node's id and host.")
	case 1:
		return found, nil
	}
	return nil, fault.New(fault.Invalid, "%d nodes of agent %s are on the host %s", len(found), agent, name).Fix("Name one by its id, from `outflow agent list`.")
}

// handOver ends a node's leases for which the condition holds. Its further work under them is refused.
func (t *tx) handOver(node Node, condition string) {
	t.exec("UPDATE tasks SET status = 'queued', waiting_for = '' WHERE status = 'leased' AND agent = $1 AND node = $2 AND "+condition, node.Agent, node.ID)
	t.topics = append(t.topics, agentTopic(node.Agent))
}

// Drain keeps new work from the nodes that pick finds, and returns their ids. Runs that follow a log go to other nodes
// at once, since they never end; the other runs do so only if now is set.
func (s *Store) Drain(ctx context.Context, agent, name string, now bool) ([]string, error) {
	return s.changeNodes(ctx, agent, name, func(t *tx, node Node) {
		t.exec("UPDATE nodes SET drained_at = $1 WHERE id = $2", t.now, node.ID)
		if now {
			t.handOver(node, "slot = 'copy'")
		} else {
			t.handOver(node, "follows = 1")
		}
	})
}

// Undrain lets the nodes take work again, and returns their ids.
func (s *Store) Undrain(ctx context.Context, agent, name string) ([]string, error) {
	return s.changeNodes(ctx, agent, name, func(t *tx, node Node) {
		t.exec("UPDATE nodes SET drained_at = 0 WHERE id = $1", node.ID)
		t.topics = append(t.topics, agentTopic(agent))
	})
}

func (s *Store) changeNodes(ctx context.Context, agent, name string, change func(*tx, Node)) (ids []string, err error) {
	err = s.write(ctx, func(t *tx) error {
		ids = nil
		members, err := t.pick(agent, name)
		for _, m := range members {
			change(t, Node{Agent: agent, ID: m.id})
			ids = append(ids, m.id)
		}
		return err
	})
	return ids, err
}

// RevokeNode withdraws the one node of that id or host name, and queues its work for the others.
// If there are none, it returns the agent's open tasks.
func (s *Store) RevokeNode(ctx context.Context, agent, name string) (id string, orphans []string, err error) {
	if name == "" {
		return "", nil, fault.New(fault.Invalid, "no node is named")
	}
	_, err = s.changeNodes(ctx, agent, name, func(t *tx, node Node) {
		id, orphans = node.ID, nil
		t.exec("UPDATE nodes SET revoked_at = $1 WHERE id = $2", t.now, node.ID)
		if t.handOver(node, "only_node = ''"); t.checkAgent(agent) != nil {
			orphans = t.strings("SELECT id FROM tasks WHERE agent = $1 AND status <> 'done'", agent)
		}
	})
	return id, orphans, err
}

// Connected returns the ids of the agent's nodes that are online, drained or not.
func (s *Store) Connected(ctx context.Context, agent string) (ids []string, err error) {
	err = s.look(ctx, func(t *tx) {
		ids = t.strings("SELECT id FROM nodes WHERE agent = $1 AND revoked_at = 0 AND last_seen > $2 ORDER BY enrolled_at", agent, t.now-onlineTime.Microseconds())
	})
	return ids, err
}

// Hear is Heartbeat for many nodes that have no tasks.
func (s *Store) Hear(ctx context.Context, nodes map[Node]About) error {
	// In one order, so that relays do not deadlock.
	sorted := slices.SortedFunc(maps.Keys(nodes), func(a, b Node) int { return strings.Compare(a.ID, b.ID) })
	return s.change(ctx, func(t *tx) {
		for _, node := range sorted {
			t.hear(node, t.encode(nodes[node]))
		}
	})
}
