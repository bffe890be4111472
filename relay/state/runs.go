package state

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// AddRun stores a request as a queued run with its task.
func (s *Store) AddRun(ctx context.Context, id string, request *spec.Copy) error {
	return s.write(ctx, func(t *tx) error {
		t.exec("INSERT INTO runs (id, name, source, destination, status, created_at, agent) VALUES ($1, $2, $3, $4, $5, $6, $7)",
			id, request.Name, request.From.String(), path.Join(request.To.Destination, request.To.Path), string(api.Queued), t.now, request.From.Agent)
		return t.addTask(id, request.From.Agent, CopySlot, spec.Task{Copy: request})
	})
}

// runs returns the runs that a clause selects, without their tables.
func (t *tx) runs(clause string, args ...any) []api.Run {
	runs := []api.Run{}
	var run api.Run
	var created, ended int64
	t.each("SELECT id, name, source, destination, status, error, created_at, ended_at, kind, parent, retried_as, "+usageColumns+" FROM runs "+clause, args,
		append([]any{&run.ID, &run.Name, &run.From, &run.To, &run.Status, &run.Error, &created, &ended, &run.Kind, &run.Parent, &run.RetriedAs}, usageFields(&run.Usage)...), func() {
			run.CreatedAt, run.EndedAt, run.Tables = moment(created), nil, []api.Table{}
			if ended != 0 {
				run.EndedAt = new(moment(ended))
			}
			runs = append(runs, run)
		})
	for i := range runs {
		if !runs[i].Status.Ended() {
			runs[i].WaitingFor = t.waitingFor(runs[i].ID)
		}
	}
	return runs
}

func (t *tx) waitingFor(id string) string {
	var agent, status, behind, reason string
	var expires int64
	if !t.one("SELECT agent, status, behind, waiting_for, expires_at FROM tasks WHERE id = $1", []any{id}, &agent, &status, &behind, &reason, &expires) {
		return t.heldFor(id)
	}
	switch {
	case status == "done":
		return ""
	case behind != "":
		return reason
	case status == "leased" && expires < t.now:
		return "agent " + agent + " to come back"
	case status == "leased":
		return reason
	}
	return t.queuedFor(agent, id)
}

func unknownRun(id string) error {
	return fault.New(fault.NotFound, "there is no run %q", id).Fix("`outflow runs list` shows the runs.")
}

// Run returns a run with its tables, after waiting up to patience for it to end.
func (s *Store) Run(ctx context.Context, id string, patience time.Duration) (api.Run, error) {
	return s.ViewRun(ctx, id, patience, View{})
}

// ViewRun is Run for a part of its tables or steps.
func (s *Store) ViewRun(ctx context.Context, id string, patience time.Duration, view View) (run api.Run, err error) {
	err = s.signals.await(ctx, taskTopic(id), patience, func() (bool, error) {
		err := s.read(ctx, func(t *tx) error {
			if !t.one("SELECT status FROM runs WHERE id = $1", []any{id}, &run.Status) {
				return unknownRun(id)
			}
			return nil
		})
		return run.Status.Ended(), err
	})
	if err != nil {
		return run, err
	}
	err = s.readRun(ctx, id, view, func(_ *tx, found api.Run) { run = found })
	return run, err
}

func (s *Store) readRun(ctx context.Context, id string, view View, use func(*tx, api.Run)) error {
	if id = storable(id); view != (View{}) {
		if err := s.fillColumns(ctx, id); err != nil {
			return err
		}
	}
	return s.read(ctx, func(t *tx) error {
		for _, run := range t.runs("WHERE id = $1", id) {
			t.viewTables(&run, view)
			t.addLaunch(&run, view)
			use(t, run)
			return nil
		}
		return unknownRun(id)
	})
}

// showTables gives a run its tables, and makes its usage their sum.
func showTables(run *api.Run, tables []*Table) {
	if len(tables) > 0 {
		run.Usage = api.Usage{CPUSeconds: run.Usage.CPUSeconds}
	}
	for _, table := range tables {
		shown := table.Shown()
		run.Tables = append(run.Tables, shown)
		run.Usage.Add(shown.Usage())
	}
}

// EndingRuns returns the runs whose task has ended but which have not been closed.
func (s *Store) EndingRuns(ctx context.Context) (ids []string, err error) {
	err = s.look(ctx, func(t *tx) {
		ids = t.strings("SELECT id FROM runs WHERE ending <> ''")
	})
	return ids, err
}

// succeedLate corrects a closed run whose tables all turn out to have been committed. It has nothing left to retry,
// so its window or step could otherwise never succeed.
func (t *tx) succeedLate(run string) {
	if slices.ContainsFunc(t.tables("run = $1", run), func(table *Table) bool { return table.Shown().Status != api.Succeeded }) {
		return
	}
	if t.exec("UPDATE runs SET status = $1, error = '' WHERE id = $2 AND ended_at > 0 AND retried_as = ''", string(api.Succeeded), run) > 0 {
		t.ended(run, api.Succeeded)
	}
}

// CloseRun gives an ending run its final status and frees its tables for other runs.
// It succeeds only if every table did.
func (s *Store) CloseRun(ctx context.Context, id string) error {
	return s.write(ctx, func(t *tx) error {
		var status api.Status
		var failure string
		if !t.one("SELECT ending, error FROM runs WHERE id = $1 AND ending <> ''", []any{id}, &status, &failure) {
			return nil
		}
		tables := t.tables("run = $1", id)
		line := t.forebears(id)
		var unfinished []*Table
		for _, table := range tables {
			if !table.Status.Ended() {
				before := table.Shown()
				table.Status, table.WaitingFor, table.RowsWritten = status, "", 0
				if status == api.Failed {
					table.Error = "the run ended before this table was copied"
				}
				t.tableChanged(before, table)
				t.noteFreshness(before, table, line)
				t.saveTable(table)
			}
			if table.Table = table.Judged(); table.Status != api.Succeeded {
				unfinished = append(unfinished, table)
			}
		}
		switch {
		case len(unfinished) == 0 && len(tables) > 0:
			status, failure = api.Succeeded, ""
		case failure != "" || status == api.Cancelled:
		case len(unfinished) == 1:
			failure = unfinished[0].Name + ": " + unfinished[0].Error
		case len(unfinished) > 1:
			failure = fmt.Sprintf("%d of %d tables failed. The first was %s: %s", len(unfinished), len(tables), unfinished[0].Name, unfinished[0].Error)
		}
		t.exec("UPDATE runs SET status = $1, error = $2, ending = '', ended_at = $3 WHERE id = $4", string(status), failure, t.now, id)
		t.exec("DELETE FROM parts WHERE run = $1", id)
		t.exec("DELETE FROM table_locks WHERE run = $1", id)
		for _, agent := range t.strings("UPDATE tasks SET behind = '', waiting_for = '' WHERE behind = $1 AND behind <> '' RETURNING agent", id) {
			t.topics = append(t.topics, agentTopic(agent))
		}
		t.noteFeeds(id, tables)
		t.account(line, tables)
		t.ended(id, status)
		t.topics = append(t.topics, taskTopic(id))
		return nil
	})
}
