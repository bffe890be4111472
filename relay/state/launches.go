package state

import (
	"context"
	"path"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Launch is a run that has been checked and can be stored. pipeline.Engine.Prepare makes it.
type Launch struct {
	Run string
	// Name and Version are those of the saved definition, if it is one.
	Name    string
	Version int64
	// Key makes the start happen once: a definition has at most one run for each key that is not empty.
	Key string
	// Alone makes no run while another of the definition has not ended. Its own concurrency holds either way.
	Alone bool
	// Parent is the run whose step this is. Such a run uses its parent's version, whatever has been applied since.
	Parent string
	Origin Origin
	// Copy is the request, unless the definition is a pipeline.
	Copy *spec.Copy

	// retries says that it continues an earlier run, whose version it keeps.
	retries bool
}

// Origin is all that a run keeps of its start.
type Origin struct {
	Definition spec.Definition `json:"definition"`
	Version    int64           `json:"version,omitempty"`
	// Used are the definitions that its steps name, and theirs, as they were then.
	Used map[string]*Saved `json:"used,omitempty"`
	// Parameters are JSON values, with a time as RFC 3339 text.
	Parameters map[string]any `json:"parameters,omitempty"`
	Trigger    map[string]any `json:"trigger,omitempty"`
	// Times names those of Trigger's values that are times, which JSON holds as text.
	Times     []string `json:"times,omitempty"`
	StartedBy string   `json:"started_by,omitempty"`
	// Occasions are what a trigger started it for. See Store.Occasions.
	Occasions []string `json:"occasions,omitempty"`
	// Depth counts the pipelines above this run.
	Depth int `json:"depth,omitempty"`
}

// Launched is what became of a Launch.
type Launched struct {
	// Run is the new run; the earlier one with that key, if Repeated; or the one in the way, if Skipped.
	Run               string
	Repeated, Skipped bool
}

// Launch stores a run in a transaction of its own.
func (s *Store) Launch(ctx context.Context, l *Launch) (launched Launched, err error) {
	err = s.write(ctx, func(t *tx) error {
		launched, err = t.launch(l)
		return err
	})
	return launched, err
}

// launch stores a run, which starts once the transaction is committed. So a trigger that moves its own state
// in the same transaction fires exactly once. It does not look at Saved.Paused, which is the trigger's to heed.
//
// It writes nothing when it fails, so the transaction can go on and record the failure. The error is of the kind
// Stale if the definition has changed since Prepare, which is then to be called again.
func (t *tx) launch(l *Launch) (Launched, error) {
	var other string
	if l.Key != "" && t.one("SELECT run FROM launches WHERE name = $1 AND idempotency = $2 AND idempotency <> ''", []any{l.Name, l.Key}, &other) {
		return Launched{Run: other, Repeated: true}, nil
	}
	if l.Name != "" && l.Parent == "" && !l.retries && len(t.strings("SELECT name FROM definitions WHERE name = $1 AND version = $2", l.Name, l.Version)) == 0 {
		return Launched{}, fault.New(fault.Stale, "%s was changed as its run was starting", l.Name).Fix("Start it again.")
	}
	if l.Alone && t.one("SELECT run FROM launches WHERE name = $1 AND phase <> 'ended' LIMIT 1", []any{l.Name}, &other) {
		return Launched{Run: other, Skipped: true}, nil
	}
	var source, destination, agent string
	if l.Copy != nil {
		source, destination, agent = l.Copy.From.String(), path.Join(l.Copy.To.Destination, l.Copy.To.Path), l.Copy.From.Agent
		if err := t.addTask(l.Run, l.Copy.From.Agent, CopySlot, spec.Task{Copy: l.Copy}); err != nil {
			return Launched{}, err
		}
		t.joinParent(l.Run, l.Parent)
	}
	definition := &l.Origin.Definition
	concurrency := definition.Starting().Concurrency
	t.exec("INSERT INTO runs (id, name, kind, parent, source, destination, status, created_at, agent) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		l.Run, definition.Name(), definition.Kind(), l.Parent, source, destination, string(api.Queued), t.now, agent)
	t.exec("INSERT INTO launches (run, name, idempotency, phase, concurrency, body) VALUES ($1, $2, $3, 'held', $4, $5)",
		l.Run, l.Name, l.Key, concurrency, t.encode(l.Origin))
	t.admit(l.Run, l.Name, concurrency)
	return Launched{Run: l.Run}, nil
}

// heldBack stands in a task's column "behind" while its run is held.
const heldBack = "-"

// admit opens a held run if there is room for it, and otherwise keeps its task from agents.
func (t *tx) admit(run, name string, concurrency int) {
	if name == "" || concurrency == 0 {
		t.open(run)
		return
	}
	t.exec("UPDATE tasks SET behind = $1, waiting_for = $2 WHERE id = $3", heldBack, earlierRuns(name), run)
	t.release(name)
}

func earlierRuns(name string) string { return "earlier runs of " + name }

// release opens a definition's held runs, oldest first, while there is room.
func (t *tx) release(name string) {
	for t.err == nil {
		var run string
		var concurrency, open int
		if !t.one(`SELECT run, concurrency FROM launches JOIN runs ON id = run WHERE launches.name = $1 AND phase <> 'ended' AND phase = 'held'
				ORDER BY created_at, id LIMIT 1`, []any{name}, &run, &concurrency) {
			return
		}
		if t.one("SELECT count(*) FROM launches WHERE name = $1 AND phase <> 'ended' AND phase = 'open'", []any{name}, &open); concurrency > 0 && open >= concurrency {
			return
		}
		for _, agent := range t.strings("UPDATE tasks SET behind = '', waiting_for = '' WHERE id = $1 RETURNING agent", run) {
			t.topics = append(t.topics, agentTopic(agent))
		}
		t.open(run)
	}
}

func (t *tx) open(run string) {
	t.exec("UPDATE launches SET phase = 'open', opened_at = $1, expires_at = 0 WHERE run = $2", t.now, run)
	if len(t.strings("SELECT id FROM runs WHERE id = $1 AND kind = $2", run, spec.KindPipeline)) > 0 {
		t.enqueue(run)
	}
}

// ended is called by whatever gives a run its final status.
func (t *tx) ended(run string, status api.Status) {
	var name, key string
	if t.one("UPDATE launches SET phase = 'ended' WHERE run = $1 RETURNING name, idempotency", []any{run}, &name, &key) && name != "" {
		t.release(name)
		t.launchEnded(name, key, run, status)
		t.topics = append(t.topics, definitionsTopic)
	}
}
