package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// noteFreshness follows a table that has been settled into kept_tables, for each saved definition that led to it.
// A copy that finds nothing new has brought its table up to date as well.
func (t *tx) noteFreshness(before api.Table, table *Table, line []forebear) {
	following := table.Captures() && !table.Status.Ended() && table.Closed && table.Shown().Position != ""
	if table.Verify != nil || before.Status.Ended() && before.Status == table.Status || !following && !table.Status.Ended() {
		return
	}
	fresh := following || table.Status == api.Succeeded
	for _, job := range line {
		if !job.saved {
			continue
		}
		took := (t.now - job.created) * int64(flag(table.Status == api.Succeeded))
		t.exec(`INSERT INTO kept_tables AS k (place, job, name, run, tried_at, fresh_at, copied, took, following) VALUES ($1, $2, $3, $4, $5, $5, 0, $6, $7)
			ON CONFLICT (place, job) DO UPDATE SET name = $3, run = $4, tried_at = $5, took = CASE WHEN $6 > 0 THEN $6 ELSE k.took END, following = $7`,
			table.Place(), job.name, table.Destination+"/"+table.Path, table.Run, t.now, took, flag(following))
	}
	if fresh {
		t.exec("UPDATE kept_tables SET fresh_at = $1, copied = 1 WHERE place = $2", t.now, table.Place())
	}
}

// forgetOtherTables expects no more of the tables that a job's whole and successful run did not write:
// they have left its definition or its source, or their paths hold a date.
func (t *tx) forgetOtherTables(run api.Run, created int64) {
	if t.count("runs WHERE retried_as = $1 AND retried_as <> ''", run.ID) > 0 || run.Kind == spec.KindPipeline && t.passedOverFailure(run.ID) {
		return
	}
	if run.Parent != "" { // a step's later try copies only what was left
		t.one("SELECT created_at FROM runs WHERE id = $1", []any{run.Parent}, &created)
	}
	t.exec("DELETE FROM kept_tables WHERE job = $1 AND tried_at < $2", run.Name, created)
}

// passedOverFailure reports whether a step failed in or below a pipeline's run, which may then not have come to all its tables.
func (t *tx) passedOverFailure(run string) bool {
	return len(t.strings(`WITH RECURSIVE tree(run) AS (SELECT CAST($1 AS TEXT) UNION ALL SELECT id FROM tree JOIN runs ON parent = tree.run WHERE parent <> '' AND kind = 'pipeline')
		SELECT path FROM steps WHERE run IN (SELECT run FROM tree) AND body LIKE '%"status":"failed"%' LIMIT 1`, run)) > 0
}

// followed is SQL for the kept tables whose changes are being captured without trouble, at the time $1.
const followed = "following = 1 AND run IN (SELECT id FROM tasks WHERE status <> 'done' AND status = 'leased' AND waiting_for = '' AND expires_at > $1)"

// RefreshFollowed records that followed tables are up to date, since an idle source gives them nothing to commit.
func (s *Store) RefreshFollowed(ctx context.Context) error {
	var some bool
	if err := s.look(ctx, func(t *tx) { some = t.count("kept_tables WHERE "+followed, t.now) > 0 }); !some {
		return err
	}
	return s.change(ctx, func(t *tx) {
		t.exec("UPDATE kept_tables SET fresh_at = $1 WHERE "+followed, t.now)
	})
}

// staleTables returns those of a job, or for "" of all, the longest overdue first.
func (t *tx) staleTables(only string) []api.StaleTable {
	type expecting struct {
		name, body string
		oldest     int64
	}
	var jobs []expecting
	var job expecting
	t.each(`SELECT name, body, coalesce((SELECT min(fresh_at) FROM kept_tables WHERE job = definitions.name), 0)
		FROM definitions WHERE paused = 0 AND $1 IN ('', name)`, []any{storable(only)}, []any{&job.name, &job.body, &job.oldest}, func() {
		if job.oldest > 0 {
			jobs = append(jobs, job)
		}
	})
	stale := []api.StaleTable{}
	overdue := func(at time.Time) bool { return !at.IsZero() && at.UnixMicro() <= t.now }
	for _, job := range jobs {
		var definition struct{ Copy, Pipeline *spec.Starting }
		if t.decode(job.body, &definition); t.err != nil {
			break
		}
		staleAt := cmp.Or(definition.Copy, definition.Pipeline).Staleness()
		if !overdue(staleAt(moment(job.oldest), 0)) {
			continue
		}
		table := api.StaleTable{Job: job.name}
		var fresh, copied, took int64
		t.each("SELECT name, run, fresh_at, copied, took FROM kept_tables WHERE job = $2 AND NOT ("+followed+") ORDER BY fresh_at",
			[]any{t.now, job.name}, []any{&table.Table, &table.Run, &fresh, &copied, &took}, func() {
				if table.FreshAt, table.StaleAt = moment(fresh*copied), staleAt(moment(fresh), time.Duration(took)*time.Microsecond); overdue(table.StaleAt) {
					stale = append(stale, table)
				}
			})
	}
	slices.SortFunc(stale, func(a, b api.StaleTable) int {
		return cmp.Or(a.StaleAt.Compare(b.StaleAt), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Job, b.Job))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(stale, func(table api.StaleTable) (twice bool) {
		twice, seen[table.Table] = seen[table.Table], true
		return twice
	})
}

// StaleTables returns up to limit stale tables, of a job or for "" of all, by name from the one past after.
func (s *Store) StaleTables(ctx context.Context, job, after string, limit int) (stale []api.StaleTable, err error) {
	err = s.look(ctx, func(t *tx) { stale = t.staleTables(job) })
	stale = slices.DeleteFunc(stale, func(table api.StaleTable) bool { return table.Table <= after })
	slices.SortFunc(stale, func(a, b api.StaleTable) int { return cmp.Compare(a.Table, b.Table) })
	return stale[:min(len(stale), limit)], err
}
