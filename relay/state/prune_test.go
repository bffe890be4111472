package state_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

const day = 24 * time.Hour

func noRest() error { return nil }

func (f *fixture) prune() int {
	f.Helper()
	removed, err := f.PruneRuns(f.Context(), 30*day, noRest)
	f.want("", errors.Join(err, f.PruneLeftovers(f.Context())))
	return removed
}

func (f *fixture) rowsIn(tables ...string) (counts []int) {
	db := f.Database()
	counts = make([]int, len(tables))
	for i, table := range tables {
		f.want("", db.QueryRow("SELECT count(*) FROM "+table).Scan(&counts[i]))
	}
	return counts
}

func TestPruningKeepsWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		ctx, node := f.Context(), f.enrol("plant", "k")
		f.saveJob("a", spec.Starting{Triggering: spec.Triggering{Triggers: []spec.Trigger{{Window: "1d", Start: "2020-01-01", Concurrency: 2}}}})
		f.saveJob("rare", spec.Starting{})
		f.copyTables(f.startJob(node, "rare", "rare", ""), "t")
		f.copyTables(f.startJob(node, "a", "plain", ""), "!t")
		f.copyTables(f.startJob(node, "a", "keyed", "api january"), "t", "!u")
		for id, table := range map[string]string{"window-failed": "!t", "window-done": "t"} {
			triggers, _ := f.Triggers(ctx, "a")
			turn, err := f.WindowTurn(ctx, triggers[0])
			f.want("", err)
			saved, _ := f.Definition(ctx, "a")
			f.want("", f.StartWindow(ctx, triggers[0], turn, &state.Launch{
				Run: id, Name: "a", Version: 1, Key: turn.Key(triggers[0]), Origin: state.Origin{Definition: saved.Definition}, Copy: &spec.Copy{From: spec.From{Agent: "plant"}},
			}))
			f.copyTables(f.take(node), table)
		}
		f.copyTables(f.startJob(node, "a", "staged", ""), "!t")
		f.want("", f.SettleTable(ctx, "staged", 0, func(t *state.Table) { t.Staged = true }))
		lease := f.startJob(node, "a", "feed", "")
		f.capture(lease, 1)
		f.copyTables(lease, "t")
		for i := range state.KeptRuns {
			f.copyTables(f.startJob(node, "a", fmt.Sprint(i), ""), "t")
		}
		f.startJob(node, "rare", "open", "")
		f.equal("too soon", f.prune(), 0)

		f.pass(31 * day)
		f.prune()
		f.equal("runs", f.listed(api.RunFilter{}), "open 9 8 7 6 5 4 3 2 1 0 feed staged window-failed keyed rare")
		repeated, err := f.Launch(ctx, &state.Launch{Run: "again", Name: "a", Version: 1, Key: "api january"})
		f.want("", err)
		summary := f.run(repeated.Run)
		f.equal("the key's run", []any{repeated.Repeated, summary.ID, summary.Status, summary.Tables}, "[true keyed failed []]")
		_, err = f.Retry(ctx, "keyed", "twice")
		f.want(fault.Invalid, err)

		f.want("", f.SettleTable(ctx, "staged", 0, func(t *state.Table) { t.Staged = false }))
		f.want("", f.NoteFeeds(ctx, spec.From{Agent: "plant", Connection: "erp"}, f.Now(), nil))
		f.equal("once they are not needed", []int{f.prune(), f.prune()}, "[2 0]")
		f.equal("rows", f.rowsIn("runs", "tasks", "launches", "run_tables", "run_samples", "feeds", "join_tokens"), "[14 13 14 12 12 0 0]")
	})
}

func TestAPipelinesRunGoesWholeEvenIfPruningIsCutOff(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		db := f.Database()
		add := func(id, parent string, ended int) {
			_, err := db.Exec(fmt.Sprintf(`INSERT INTO runs (id, name, kind, parent, source, destination, status, created_at, ended_at) VALUES ('%s', '', 'pipeline', '%s', '', '', 'failed', 1, %d);
				INSERT INTO steps (run, path, tick, body, outputs, note) VALUES ('%[1]s', 's', 1, '{}', '{}', ''); INSERT INTO step_logs VALUES ('%[1]s', 's', 'said')`, id, parent, ended))
			f.want("", err)
		}
		add("top", "", 2)
		add("inner", "top", 2)
		for i := range 120 {
			add(fmt.Sprint(i), []string{"top", "inner"}[i%2], 2)
		}
		add("waiting", "", 2)
		add("unended", "waiting", 0)
		_, err := f.PruneRuns(f.Context(), day, func() error { return fault.New(fault.Transient, "stopped") })
		f.want(fault.Transient, err)
		_, err = f.Retry(f.Context(), "top", "")
		f.want(fault.Invalid, err)
		f.prune()
		f.equal("rows", f.rowsIn("runs", "steps", "step_logs"), "[2 2 2]")
	})
}

func TestOldAuditEntriesArePruned(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		for _, actor := range []string{"old", "new"} {
			f.pass(20 * day)
			_, err := f.Audit(f.Context(), api.AuditEntry{Actor: actor})
			f.want("", err)
		}
		removed, err := f.PruneAudit(f.Context(), 10*day, noRest)
		f.want("", err)
		entries, _ := f.AuditEntries(f.Context(), api.AuditFilter{Limit: 5})
		f.equal("entries", []any{removed, len(entries), entries[0].Actor}, "[1 1 new]")
	})
}
