package state_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// viewed returns the names that a view shows, and how many it chooses in all.
func (f *fixture) viewed(view state.View) string {
	f.Helper()
	run, totals, err := f.RunTotals(f.Context(), "run", view)
	f.want("", err)
	var names []string
	for _, table := range run.Tables {
		names = append(names, table.Name)
	}
	for _, step := range run.Steps {
		names = append(names, step.Name)
	}
	return fmt.Sprint(strings.Join(names, " "), " of ", totals.Matching)
}

func (f *fixture) exec(statement string) {
	f.Helper()
	db := f.Database()
	_, err := db.Exec(statement)
	f.want("", err)
}

func TestARunsTablesArePagedSearchedAndSummedWithoutReadingAll(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		node := f.enrol("plant", "k")
		f.add("run")
		f.declare(f.take(node), "a_1", "ab1", "Émile", "d", "e")
		for id, status := range []api.Status{api.Succeeded, api.Succeeded, api.Failed, api.Succeeded} {
			f.want("", f.SettleTable(f.Context(), "run", id, func(t *state.Table) {
				t.Status, t.Attempts, t.RowsRead, t.RowsWritten, t.RowsRejected, t.BytesSent = status, 1, 10, 9, int64(id/3), 100
				t.QueuedSeconds, t.ListingSeconds, t.ReadingSeconds, t.SendingSeconds, t.CommittingSeconds = float64(9-id), float64(1+id/2), 1.5, 0.25, 7
			}))
		}
		whole := f.run("run")
		check := func() {
			f.equal("page", f.viewed(state.View{Offset: 1, Limit: 2}), "ab1 Émile of 5")
			f.equal("urgent", f.viewed(state.View{UrgentFirst: true, Limit: 4}), "Émile e d a_1 of 5")
			f.equal("status", f.viewed(state.View{Status: api.Succeeded, Offset: 2}), "d of 3")
			f.equal("wildcard", f.viewed(state.View{Search: "A_"}), "a_1 of 1")
			f.equal("letter case", f.viewed(state.View{Search: "éM"}), "Émile of 1")
			f.equal("bad text", f.viewed(state.View{Search: "\x00\xff"}), " of 0")
			f.equal("path", f.viewed(state.View{Path: "d"}), "d of 1")
			run, totals, err := f.RunTotals(f.Context(), "run", state.View{Limit: 1})
			f.want("", err)
			f.equal("usage", run.Usage, whole.Usage)
			f.equal("timing", totals.Timing, whole.Timing(f.Now()))
			f.equal("counts", totals.Tables, "map[failed:1 queued:1 succeeded:3]")
		}
		check()
		f.exec("UPDATE run_tables SET status = '', lower_name = '', path = '', urgency = 0, rows_read = 0 WHERE id > 0") // as an earlier release left them
		check()
		f.exec("UPDATE run_tables SET body = 'not read' WHERE id <> 1")
		f.equal("alone", f.viewed(state.View{Offset: 1, Limit: 1}), "ab1 of 5")
	})
}

type idleQueue struct{}

func (idleQueue) Enqueue(context.Context, *sql.Tx, string) error { return nil }
func (idleQueue) Wake()                                          {}

func TestARunsStepsArePagedInOrderAndCountedWithoutReadingAll(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		f.Queue = idleQueue{}
		_, err := f.Launch(f.Context(), &state.Launch{Run: "run", Origin: state.Origin{Definition: spec.Definition{Pipeline: &spec.Pipeline{}}}})
		f.want("", err)
		driven, err := f.TakeDrive(f.Context(), "run")
		f.want("", err)
		save := func(path string, status api.Status, order ...int) {
			step := state.Step{Step: api.Step{Name: path, Status: status, Run: "of " + path, Outputs: map[string]any{"n": 1}}, Order: order}
			f.want("", f.SaveSteps(f.Context(), driven.Drive, state.StepChange{Steps: []state.Step{step}}))
		}
		save("after", api.Queued, 1)
		save("each", api.Running, 0)
		for item := range 12 {
			save(fmt.Sprintf("each[%d].Copy", item), api.Succeeded, 0, item, 0)
		}
		save("each[10].Copy", api.Failed, 0, 10, 0)
		save("each[2].Copy", api.Failed, 0, 2, 0)
		for _, path := range []string{"each[10].Copy", "each[2].Copy"} {
			f.want("", f.SaveLog(f.Context(), driven.Drive, path, "said"))
		}
		check := func() {
			f.equal("first", f.viewed(state.View{Limit: 2}), "each each[0].Copy of 14")
			f.equal("last", f.viewed(state.View{Offset: 10, Limit: 9}), "each[9].Copy each[10].Copy each[11].Copy after of 14")
			f.equal("failed", f.viewed(state.View{Status: api.Failed, Search: "].cOPY"}), "each[2].Copy each[10].Copy of 2")
			run, totals, err := f.RunTotals(f.Context(), "run", state.View{Path: "after"})
			f.want("", err)
			logs, err := f.Logs(f.Context(), "run", "")
			f.want("", err)
			f.equal("logs", logs, "[{each[2].Copy said} {each[10].Copy said}]")
			f.equal("outputs", run.Steps[0].Outputs, "map[n:1]")
			f.equal("states", totals.Steps["each.Copy"], "[{succeeded 10 of each[0].Copy} {failed 2 of each[2].Copy}]")
		}
		check()
		f.exec("UPDATE steps SET status = '', place = '', defined_as = ''") // as an earlier release left them
		check()
		f.exec("UPDATE steps SET body = 'not read' WHERE path = 'each[5].Copy'")
		check()
	})
}
