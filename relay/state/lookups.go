package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// How long a look-up may wait for an agent that seems to be offline, and in all.
const (
	offlinePatience = 5 * time.Second
	lookupPatience  = 2 * time.Minute
)

// Answer is the outcome of a look-up.
type Answer struct {
	Result  []byte     `json:"result,omitempty"`
	Kind    fault.Kind `json:"kind,omitempty"`
	Failure string     `json:"failure,omitempty"`
	// Work is what a copy has done in all.
	Work Work `json:"-"`
}

// ErrOffline is why a look-up fails whose agent is not connected.
var ErrOffline = errors.New("offline")

// LookUp has an agent do a task, and waits for its answer, which is not kept.
func (s *Store) LookUp(ctx context.Context, id, agent string, request spec.Task) ([]byte, error) {
	return s.LookUpOn(ctx, id, Node{Agent: agent}, request)
}

// LookUpOn is LookUp for the one node, if its ID is set.
func (s *Store) LookUpOn(ctx context.Context, id string, node Node, request spec.Task) ([]byte, error) {
	agent := node.Agent
	err := s.write(ctx, func(t *tx) error {
		t.exec("DELETE FROM tasks WHERE slot = 'lookup' AND created_at < $1", t.now-2*lookupPatience.Microseconds()) // left by a crash
		err := t.addTask(id, agent, LookupSlot, request)
		if node.ID != "" {
			t.exec("UPDATE tasks SET only_node = $1 WHERE id = $2", node.ID, id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = s.change(context.WithoutCancel(ctx), func(t *tx) { t.exec("DELETE FROM tasks WHERE id = $1", id) })
	}()
	started := time.Now()
	answer := Answer{Kind: fault.Transient, Failure: "agent " + agent + " did not answer within " + lookupPatience.String()}
	err = s.signals.await(ctx, taskTopic(id), lookupPatience, func() (done bool, err error) {
		err = s.read(ctx, func(t *tx) error {
			for _, text := range t.strings("SELECT answer FROM tasks WHERE id = $1 AND status = 'done'", id) {
				done, answer = true, Answer{}
				t.decode(text, &answer)
			}
			if done || time.Since(started) < offlinePatience {
				return nil
			}
			return t.checkServed(agent, id, work{connection: request.Connection(), onlyNode: node.ID})
		})
		return done, err
	})
	if err == nil && answer.Kind != "" {
		err = fault.New(answer.Kind, "%s", answer.Failure)
	}
	return answer.Result, err
}

// checkServed fails unless a look-up is in hand, or a node that could take it is connected.
func (t *tx) checkServed(agent, id string, w work) error {
	g := t.group(agent)
	switch {
	case g.served(w) || slices.ContainsFunc(g.leased, func(held work) bool { return held.id == id && held.expires > t.now }):
		return nil
	case g.any(func(m *member) bool { return g.within(m.seen, onlineTime) }):
		return fault.New(fault.Transient, "the nodes of agent %s that could answer are drained or %w", agent, ErrOffline).
			Fix("`outflow agent list` shows them, and `outflow agent undrain %s` ends a drain.", agent)
	}
	return fault.New(fault.Transient, "agent %s is %w", agent, ErrOffline).Fix("Start it, and check that it can reach the relay.")
}
