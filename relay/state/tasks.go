package state

import (
	"cmp"
	"context"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// LeaseTime is how long a node may be silent before its tasks can go to another. Until they do,
// the lease stands, so a node that comes back carries on where it was.
const LeaseTime = 10 * time.Second

// Slot is the kind of room that a task needs on its agent.
type Slot string

// The slots.
const (
	CopySlot   Slot = "copy"
	LookupSlot Slot = "lookup"
)

// Lease is a node's claim to a task.
type Lease struct {
	Node   Node
	Task   string
	Number int64
}

// Task is a task as it is handed out.
type Task struct {
	Lease   Lease
	Request string // a spec.Task as JSON
	// Job is the same for the copies that share a turn in the queue.
	Job string
	// Losses counts the leases lost since the task last made progress.
	Losses int
}

// Bounds on one agent's tasks that have not ended.
const (
	MaxOpenRuns    = 10_000
	MaxOpenLookups = 1_000
)

func (t *tx) addTask(id, agent string, slot Slot, request spec.Task) error {
	if err := t.checkAgent(agent); err != nil {
		return err
	}
	var open int
	t.one("SELECT count(*) FROM tasks WHERE agent = $1 AND slot = $2 AND status <> 'done'", []any{agent, string(slot)}, &open)
	switch {
	case slot == CopySlot && open >= MaxOpenRuns:
		return fault.New(fault.Busy, "agent %s has %d runs that have not ended, which is the most", agent, open).Fix("Wait for some to end, or cancel them; `outflow runs list` says what they wait for.")
	case slot == LookupSlot && open >= MaxOpenLookups:
		return fault.New(fault.Transient, "agent %s has %d look-ups to answer, which is the most", agent, open).Fix("Ask again in a moment.")
	}
	job, follows := id, false
	if request.Copy != nil {
		job, follows = cmp.Or(request.Copy.Name, id), request.Copy.Follow
	}
	t.exec("INSERT INTO tasks (id, agent, slot, request, status, created_at, job, connection_name, follows) VALUES ($1, $2, $3, $4, 'queued', $5, $6, $7, $8)",
		id, agent, string(slot), t.encode(request), t.now, job, request.Connection(), flag(follows))
	t.topics = append(t.topics, agentTopic(agent))
	return nil
}

// joinParent has a step's copy queue as one job with all else that its outermost pipeline starts.
func (t *tx) joinParent(id, parent string) {
	var job string
	for parent != "" && t.one("SELECT CASE name WHEN '' THEN id ELSE name END, parent FROM runs WHERE id = $1", []any{parent}, &job, &parent) {
		if parent == "" {
			t.exec("UPDATE tasks SET job = $1 WHERE id = $2", job, id)
		}
	}
}

// check fails unless the lease is the task's current one.
func (t *tx) check(lease Lease) error {
	var node, status string
	var number int64
	if !t.one("SELECT node, lease, status FROM tasks WHERE id = $1 AND agent = $2", []any{lease.Task, lease.Node.Agent}, &node, &number, &status) {
		return fault.New(fault.Denied, "agent %s has no task %q", lease.Node.Agent, lease.Task)
	}
	if status != "leased" || node != lease.Node.ID || number != lease.Number {
		return fault.New(fault.Stale, "lease %d on task %s has ended", lease.Number, lease.Task)
	}
	return nil
}

// Request returns what the lease's task asks for.
func (s *Store) Request(ctx context.Context, lease Lease) (request spec.Task, err error) {
	err = s.read(ctx, func(t *tx) error {
		if err := t.check(lease); err != nil {
			return err
		}
		for _, text := range t.strings("SELECT request FROM tasks WHERE id = $1", lease.Task) {
			t.decode(text, &request)
		}
		return nil
	})
	return request, err
}

// Activity is a node's report on one task.
type Activity struct {
	Lease      Lease
	WaitingFor string
	Work       Work
	// Tables updates the reports of the tables in hand.
	Tables map[int]func(*api.Report)
}

// Heartbeat records that the node is alive, extends its leases, and returns those that it no longer holds.
func (s *Store) Heartbeat(ctx context.Context, node Node, about About, activities []Activity) (ended []Lease, err error) {
	err = s.change(ctx, func(t *tx) {
		ended = nil
		t.hear(node, t.encode(about))
		for _, activity := range activities {
			if t.check(activity.Lease) != nil {
				ended = append(ended, activity.Lease)
				continue
			}
			t.exec("UPDATE tasks SET expires_at = $1, waiting_for = $2 WHERE id = $3", t.now+LeaseTime.Microseconds(), activity.WaitingFor, activity.Lease.Task)
			t.noteWork(activity.Lease, activity.Work, false)
			for id, update := range activity.Tables {
				if table, err := t.table(activity.Lease.Task, id); err == nil && !table.Status.Ended() && !table.Committing && !table.Closed {
					update(&table.Report)
					t.saveTable(table)
				}
			}
		}
	})
	return ended, err
}

func (t *tx) hear(node Node, about string) {
	t.exec("UPDATE nodes SET back_at = CASE WHEN last_seen > 0 AND last_seen < $1 THEN $2 ELSE back_at END, last_seen = $2, about = $3 WHERE id = $4",
		t.now-LeaseTime.Microseconds(), t.now, about, node.ID)
}

// Finish ends the lease's task. For a copy it reports true: the run is then ending, and must be settled.
func (s *Store) Finish(ctx context.Context, lease Lease, answer Answer) (isRun bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		if err := t.check(lease); err != nil {
			return err
		}
		if isRun = t.end(lease.Task, api.Failed, answer); isRun {
			t.noteWork(lease, answer.Work, true)
		}
		return nil
	})
	return isRun, err
}

// Stop ends a task whoever holds it, and reports whether a run is now ending. If any of the run's
// tables turns out not to have been copied, the run takes the given status.
func (s *Store) Stop(ctx context.Context, id string, status api.Status, answer Answer) (isRun bool, err error) {
	err = s.change(ctx, func(t *tx) {
		isRun = t.end(id, status, answer)
	})
	return isRun, err
}

func (t *tx) end(id string, status api.Status, answer Answer) bool {
	var agent string
	var slot Slot
	if !t.one("UPDATE tasks SET status = 'done', behind = '', answer = $1 WHERE id = $2 AND status <> 'done' RETURNING agent, slot", []any{t.encode(answer), id}, &agent, &slot) {
		return false
	}
	if t.topics = append(t.topics, taskTopic(id)); slot == CopySlot {
		t.topics = append(t.topics, agentTopic(agent)) // a cap may have held another back
	}
	return t.exec("UPDATE runs SET ending = $1, error = $2 WHERE id = $3", string(status), answer.Failure, id) > 0
}
