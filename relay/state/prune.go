package state

import (
	"context"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
)

const (
	// KeptRuns is how many of a saved definition's latest runs stay, however old.
	KeptRuns = 10
	// pruneBatch is how many runs one transaction looks at or removes, so that no other writer waits long.
	pruneBatch = 10
	// usageKept outlasts a year, so that months can be compared.
	usageKept = 400
	// AlertPatience is how long an alert waits for its webhook.
	AlertPatience = 72 * time.Hour
)

// PruneRuns removes the runs that ended more than keep ago, with all that their steps started, unless something needs them.
// Rest is called between transactions, and stops it by failing. Several relays may prune at once.
func (s *Store) PruneRuns(ctx context.Context, keep time.Duration, rest func() error) (removed int, err error) {
	before := s.Now().Add(-keep).UnixMicro()
	for _, status := range endings {
		var at int64
		var after string
		for more := true; more; {
			var old []oldRun
			var unfinished []string
			var gone int
			err := s.look(ctx, func(t *tx) { old = t.oldRuns(status, at, after, before) })
			if err == nil && len(old) > 0 {
				at, after = old[len(old)-1].ended, old[len(old)-1].id
				err = s.change(ctx, func(t *tx) { gone, unfinished = t.pruneSome(old) })
			}
			for ; err == nil && len(unfinished) > 0; err = rest() {
				var done bool
				if err := s.change(ctx, func(t *tx) { done = t.removeTree(unfinished[0]) }); err != nil {
					return removed, err
				}
				if done {
					unfinished = unfinished[1:]
				}
			}
			if more = len(old) == pruneBatch; err == nil && more {
				err = rest()
			}
			if err != nil {
				return removed, err
			}
			removed += gone
		}
	}
	return removed, nil
}

type oldRun struct {
	id    string
	ended int64
}

func (t *tx) oldRuns(status api.Status, at int64, after string, before int64) (old []oldRun) {
	var run oldRun
	t.each("SELECT id, ended_at FROM runs WHERE "+endedOnTop+" AND status = $1 AND (ended_at, id) > ($2, $3) AND ended_at < $4 ORDER BY ended_at, id LIMIT $5",
		[]any{string(status), at, after, before, pruneBatch}, []any{&run.id, &run.ended}, func() { old = append(old, run) })
	return old
}

// pruneSome removes those that nothing needs. One with steps' runs is only marked, after which it cannot be retried, and returned.
func (t *tx) pruneSome(old []oldRun) (gone int, unfinished []string) {
	for _, run := range old {
		var name string
		var created, pruned int64
		if !t.one("SELECT name, created_at, pruned FROM runs WHERE id = $1 AND ended_at = $2 AND pruned < 2", []any{run.id, run.ended}, &name, &created, &pruned) {
			continue // it has been retried, or another relay was quicker
		}
		if pruned == 0 && (t.isLatest(run.id, name, created) || t.isNeeded(run.id)) {
			continue
		}
		if gone++; len(t.children(run.id, 1)) == 0 {
			t.removeRun(run.id)
		} else {
			t.exec("UPDATE runs SET pruned = 1 WHERE id = $1", run.id)
			unfinished = append(unfinished, run.id)
		}
	}
	return gone, unfinished
}

func (t *tx) children(run string, limit int) []string {
	return t.strings("SELECT id FROM runs WHERE parent = $1 AND parent <> '' LIMIT $2", run, limit)
}

func (t *tx) isLatest(run, name string, created int64) bool {
	return t.count("definitions WHERE name = $1", name) > 0 &&
		(t.count("(SELECT 1 FROM runs WHERE name = $1 AND created_at > $2 LIMIT $3) AS later", name, created, KeptRuns) < KeptRuns ||
			t.count("job_outcomes WHERE name = $1 AND run = $2", name, run) > 0)
}

// isNeeded reports whether a window may continue the run, or it or a run below it is open,
// has parts to clean up, or is the last that used a feed which its source still has.
func (t *tx) isNeeded(run string) bool {
	if t.count("launches l JOIN trigger_windows w ON w.idempotency = l.idempotency WHERE l.run = $1 AND l.idempotency <> '' AND w.status <> 'succeeded'", run) > 0 {
		return true
	}
	const mostChildren = 1 << 30
	for tree := []string{run}; len(tree) > 0 && t.err == nil; tree = append(tree[1:], t.children(tree[0], mostChildren)...) {
		id := tree[0]
		// A run from before feeds were recorded may be all that knows of one.
		for _, table := range t.tables(`run = $1 AND body LIKE '%"feed":%'`, id) {
			if feed := table.Shown().Feed; feed != "" {
				t.exec(`INSERT INTO feeds (source, feed, run, retained, seen_at, asked_at) VALUES ((SELECT source FROM runs WHERE id = $1), $2, $1, 0, 0, 0)
					ON CONFLICT DO NOTHING`, id, feed)
			}
		}
		if t.count(`runs WHERE id = $1 AND (ended_at = 0 OR EXISTS (SELECT 1 FROM run_tables WHERE run = $1 AND staged = 1)
			OR EXISTS (SELECT 1 FROM feeds WHERE run = $1 AND retained >= 0))`, id) > 0 {
			return true
		}
	}
	return false
}

// removeTree removes some of the runs below one, from the bottom, and then that one. It reports whether it got so far.
func (t *tx) removeTree(run string) (done bool) {
	left := pruneBatch
	var remove func(string) bool
	remove = func(run string) bool {
		for _, child := range t.children(run, pruneBatch) {
			if !remove(child) {
				return false
			}
		}
		if left--; left < 0 || len(t.children(run, 1)) > 0 {
			return false
		}
		t.removeRun(run)
		return true
	}
	return remove(run)
}

// removeRun leaves the summary of a run that has a caller's idempotency key, so that the key never starts another.
func (t *tx) removeRun(run string) {
	for _, table := range []string{"run_tables", "run_samples", "steps", "step_logs"} {
		t.exec("DELETE FROM "+table+" WHERE run = $1", run)
	}
	t.exec("DELETE FROM tasks WHERE id = $1", run)
	if t.exec("UPDATE launches SET body = '{}', outputs = '{}' WHERE run = $1 AND idempotency <> '' AND idempotency NOT LIKE 'window %'", run) > 0 {
		t.exec("UPDATE runs SET pruned = 2, error = CASE error WHEN '' THEN '' ELSE 'the details of this run are no longer kept' END WHERE id = $1", run)
		return
	}
	t.exec("DELETE FROM launches WHERE run = $1", run)
	t.exec("DELETE FROM runs WHERE id = $1", run)
}

// checkKept refuses to take up a run that no longer says what it got done.
func (t *tx) checkKept(run string) error {
	if t.count("runs WHERE id = $1 AND pruned > 0", run) > 0 {
		return fault.New(fault.Invalid, "run %s is older than the history that this relay keeps", run).Fix("Start a new run.")
	}
	return nil
}

// PruneAudit removes the audit entries older than keep.
func (s *Store) PruneAudit(ctx context.Context, keep time.Duration, rest func() error) (removed int, err error) {
	const batch = 1000
	for gone := int64(batch); gone == batch && err == nil; {
		err = s.change(ctx, func(t *tx) {
			gone = t.exec("DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE id < $1 ORDER BY id LIMIT $2)", auditID(t.now-keep.Microseconds()), batch)
		})
		if err == nil {
			removed, err = removed+int(gone), rest()
		}
	}
	return removed, err
}

// PruneLeftovers removes the small records that have outlived what they were about.
func (s *Store) PruneLeftovers(ctx context.Context) error {
	return s.change(ctx, func(t *tx) {
		t.exec("DELETE FROM join_tokens WHERE expires_at < $1", t.now-30*dayMicros)
		t.exec("DELETE FROM daily_usage WHERE day < $1", t.now/dayMicros-usageKept)
		t.exec("DELETE FROM alert_events WHERE created_at < $1", t.now-AlertPatience.Microseconds())
		t.exec("DELETE FROM alerts WHERE kind = $1 AND since < $2", string(api.RunFailed), t.now-usageKept*dayMicros)
		t.exec("DELETE FROM feeds WHERE retained < 0 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run AND pruned < 2)")
	})
}

// forgetJob removes what the monitor knows of a definition that is deleted.
func (t *tx) forgetJob(name string) {
	t.exec("DELETE FROM job_outcomes WHERE name = $1", name)
	t.exec("DELETE FROM kept_tables WHERE job = $1", name)
}
