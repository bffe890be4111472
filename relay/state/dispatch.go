package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"outflow/protocol/api"
)

// Take waits up to patience for a task and leases it to the node. It returns nil if there is none.
// The node has the tasks in held; any other that it was leased has been lost, and is free at once.
func (s *Store) Take(ctx context.Context, node Node, slot Slot, held []string, patience time.Duration) (task *Task, err error) {
	wake, stop := s.signals.listen(agentTopic(node.Agent))
	defer stop()
	nudged, leave := s.lookout.join(s, node.Agent)
	defer leave()
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	// What the node holds is only known as of the call's start.
	for pull := (pull{node: node, slot: slot, held: held, fresh: true}); ; pull.fresh = false {
		if task, err = s.tryTake(ctx, pull); task != nil || err != nil {
			return task, err
		}
		select {
		case <-wake:
		case <-nudged:
		case <-deadline.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// pull is a node's request for work.
type pull struct {
	node  Node
	slot  Slot
	held  []string
	fresh bool
}

func (s *Store) tryTake(ctx context.Context, p pull) (task *Task, err error) {
	var id string
	if err := s.read(ctx, func(t *tx) (err error) { id, err = t.next(p); return err }); id == "" || err != nil {
		return nil, err
	}
	err = s.write(ctx, func(t *tx) (err error) {
		task = nil
		if id, err = t.next(p); id == "" {
			return err
		}
		task = &Task{Lease: Lease{Node: p.node, Task: id}}
		t.one(`UPDATE tasks SET losses = losses + CASE WHEN status = 'leased' THEN 1 ELSE 0 END,
				status = 'leased', lease = lease + 1, node = $1, expires_at = $2, taken_at = $3, waiting_for = ''
			WHERE id = $4 RETURNING lease, request, losses, job`,
			[]any{p.node.ID, t.now + LeaseTime.Microseconds(), t.now, id}, &task.Lease.Number, &task.Request, &task.Losses, &task.Job)
		if p.slot == CopySlot {
			t.exec("UPDATE runs SET status = $1 WHERE id = $2", string(api.Running), id)
			t.topics = append(t.topics, agentTopic(p.node.Agent)) // others may have been leaving work to this node
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return task, nil
}

// work is what dispatching needs to know of a task.
type work struct {
	id, job, connection string
	slot                Slot
	follows             bool
	onlyNode            string
	// node and expires are those of its lease, if it has one.
	node    string
	expires int64
	// since is when it was made or, if that is later, when its job was last given a turn.
	since, created int64
}

// next chooses the task for a pull: first one that a node has lost, and then the one whose job has waited longest.
func (t *tx) next(p pull) (id string, err error) {
	if !t.one("SELECT id FROM tasks WHERE agent = $1 AND slot = $2 AND status <> 'done' LIMIT 1", []any{p.node.Agent, string(p.slot)}, new(string)) {
		return "", nil
	}
	g := t.group(p.node.Agent)
	me := g.member(p.node.ID)
	if me == nil {
		return "", NodeRevoked(p.node)
	}
	for _, w := range g.leased {
		lost := p.fresh && w.node == me.id || w.expires < t.now && g.settled(me)
		if lost && w.slot == p.slot && !slices.Contains(p.held, w.id) && (w.node == me.id || g.suits(me, w)) {
			return w.id, nil
		}
	}
	for _, w := range t.queueHeads(p.node.Agent, p.slot) {
		if g.suits(me, w) && (p.slot == LookupSlot || g.hasRoom(me, w) && !g.leavesToAnother(me, w)) {
			t.one(`SELECT id FROM tasks WHERE status = 'queued' AND behind = '' AND agent = $1 AND slot = $2 AND job = $3
					AND connection_name = $4 AND follows = $5 AND only_node = $6 ORDER BY created_at, id LIMIT 1`,
				[]any{p.node.Agent, string(p.slot), w.job, w.connection, flag(w.follows), w.onlyNode}, &id)
			return id, nil
		}
	}
	return "", nil
}

// queueHeads returns, without ids, the oldest of each set of queued tasks that are dispatched alike, in the order of their turns.
// A job goes to the back each time that one of its tasks is taken.
func (t *tx) queueHeads(agent string, slot Slot) (heads []work) {
	w := work{slot: slot}
	var served int64
	t.each(`SELECT job, connection_name, follows, only_node, min(created_at),
			(SELECT coalesce(max(taken_at), 0) FROM tasks earlier WHERE earlier.agent = $1 AND earlier.job = tasks.job)
		FROM tasks WHERE status = 'queued' AND behind = '' AND agent = $1 AND slot = $2 GROUP BY job, connection_name, follows, only_node`,
		[]any{agent, string(slot)}, []any{&w.job, &w.connection, &w.follows, &w.onlyNode, &w.created, &served}, func() {
			w.since = max(w.created, served)
			heads = append(heads, w)
		})
	slices.SortFunc(heads, func(a, b work) int { return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.created, b.created)) })
	return heads
}
