package state

import (
	"context"
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Retry takes up a run that failed or was cancelled, and returns the run that goes on: the same one for
// a pipeline, and for a copy a new one, with the id next, of the tables that are left.
func (s *Store) Retry(ctx context.Context, id, next string) (run string, err error) {
	err = s.write(ctx, func(t *tx) error {
		run, err = t.retry(id, next)
		return err
	})
	return run, err
}

// retry writes nothing when it fails.
func (t *tx) retry(id, next string) (run string, err error) {
	found := t.runs("WHERE id = $1", id)
	if len(found) == 0 {
		return "", unknownRun(id)
	}
	if err := t.checkKept(id); err != nil {
		return "", err
	}
	switch old := found[0]; {
	case old.Parent != "":
		return "", fault.New(fault.Invalid, "run %s is a step of run %s", id, old.Parent).Fix("Retry that one.")
	case old.RetriedAs != "":
		return "", fault.New(fault.Invalid, "run %s has been retried already, as run %s", id, old.RetriedAs).Fix("Look at that one.")
	case old.Status != api.Failed && old.Status != api.Cancelled:
		return "", fault.New(fault.Invalid, "run %s is %s", id, old.Status).Fix("Only a run that failed or was cancelled can be retried.")
	case old.Kind == spec.KindPipeline:
		t.reopen(id)
		return id, nil
	}
	return next, t.retryCopy(id, next)
}

// reopen leaves a copy's run as it ended, since no agent would take its task again.
func (t *tx) reopen(run string) {
	var name string
	var concurrency int
	if !t.one(`UPDATE launches SET phase = 'held', cancelled = 0, lease = lease + 1, retried = 1 + (SELECT coalesce(max(tick), 0) FROM steps WHERE run = $1)
			WHERE run = $1 AND phase = 'ended' AND EXISTS (SELECT 1 FROM runs WHERE id = $1 AND kind = 'pipeline') RETURNING name, concurrency`, []any{run}, &name, &concurrency) {
		return
	}
	t.exec("UPDATE runs SET status = $1, error = '', ended_at = 0 WHERE id = $2", string(api.Queued), run)
	t.admit(run, name, concurrency)
}

func (t *tx) retryCopy(id, next string) error {
	if err := t.checkSettled(id); err != nil {
		return err
	}
	request := t.remainder(id)
	if request == nil {
		return fault.New(fault.Invalid, "run %s has no table left to copy", id).Fix("Start a new run.")
	}
	if err := t.checkAgent(request.From.Agent); err != nil {
		return err
	}
	launch := &Launch{Run: next, Copy: request, retries: true}
	launch.Origin.Definition.Copy = &spec.SavedCopy{Copy: spec.Copy{Name: request.Name}}
	var body string
	if t.one("SELECT name, idempotency, body FROM launches WHERE run = $1", []any{id}, &launch.Name, &launch.Key, &body) {
		t.decodeExact(body, &launch.Origin)
	}
	t.exec("UPDATE launches SET idempotency = '' WHERE run = $1", id) // the key goes with the work
	t.exec("UPDATE runs SET retried_as = $1 WHERE id = $2", next, id)
	_, err := t.launch(launch)
	return err
}

// Remainder returns the request for what an ended copy left undone, or nil if that is nothing.
func (s *Store) Remainder(ctx context.Context, run string) (request *spec.Copy, err error) {
	err = s.read(ctx, func(t *tx) error { request = t.remainder(run); return t.checkSettled(run) })
	return request, err
}

// checkSettled refuses to repeat an append that may have landed, or may yet.
func (t *tx) checkSettled(run string) error {
	for _, table := range t.tables("run = $1", run) {
		if table.Staged && table.Committing && table.Status != api.Succeeded && table.Commit.Write == spec.Append && !table.Incremental {
			return fault.New(fault.Failed, "the destination has not yet said whether run %s appended to %s", run, table.Path).
				Fix("Retry when the destination can be reached again; the relay keeps asking it.")
		}
	}
	return nil
}

// remainder leaves out the tables that were committed, which an append would otherwise get twice.
// Those that capture changes stay together, since they share a feed.
func (t *tx) remainder(run string) *spec.Copy {
	var task spec.Task
	for _, text := range t.strings("SELECT request FROM tasks WHERE id = $1", run) {
		t.decode(text, &task)
	}
	tables := t.tables("run = $1", run)
	if task.Copy == nil || len(tables) == 0 {
		return task.Copy
	}
	rest := *task.Copy
	rest.Tables, rest.Files, rest.Reload = nil, nil, nil
	for _, table := range tables {
		if table.Shown().Status == api.Succeeded && !table.Captures() {
			continue
		}
		if len(task.Copy.Files) > 0 {
			rest.Files = append(rest.Files, task.Copy.Files[table.Entry])
		} else {
			entry := task.Copy.Tables[table.Entry]
			if pattern, err := spec.ParsePattern(entry.Name); err == nil && pattern.Wild() {
				entry.Name, entry.Matched = table.Source.String(), len(entry.Columns) > 0
			}
			rest.Tables = append(rest.Tables, entry)
		}
		if table.Reload && table.Status != api.Succeeded && !slices.Contains(rest.Reload, table.Name) {
			rest.Reload = append(rest.Reload, table.Name)
		}
	}
	if rest.Entries() == 0 {
		return nil
	}
	return &rest
}
