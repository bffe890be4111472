package console

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/state"
)

// Each cursor is a read of the lake, which may be far away or down.
const cursorsAtOnce, cursorPatience = 10, 3 * time.Second

// cursors shows the tables of the latest run that named any, since patterns and expressions are worked out only then.
func (c *console) cursors(r *request, job api.Definition, runs []api.Run) g.Node {
	var run api.Run
	var totals state.Totals
	offset := r.number("offset")
	for i := 0; i < min(len(runs), listedRuns) && totals.All == 0; i++ {
		var err error
		if run, totals, err = c.Store.RunTotals(r.Context(), runs[i].ID, state.View{Offset: offset, Limit: cursorsAtOnce}); err != nil {
			return problem(err)
		}
	}
	if totals.All == 0 {
		return ui.Card("", nil, ui.Empty("No table has been copied yet", "After the first run, this shows where each table's next run goes on from."))
	}
	destination, _, _ := strings.Cut(run.To, "/")
	tables := run.Tables
	ctx, cancel := context.WithTimeout(r.Context(), cursorPatience)
	defer cancel()
	cursors, errs := make([]api.Cursor, len(tables)), make([]error, len(tables))
	var reading sync.WaitGroup
	for i, table := range tables {
		reading.Go(func() { cursors[i], errs[i] = c.Cursor(ctx, spec.To{Destination: destination, Path: table.Path}) })
	}
	reading.Wait()
	turn := func(to int, possible bool) string {
		return map[bool]string{true: r.with("offset", strconv.Itoa(max(to, 0)))}[possible]
	}
	return g.Group{
		ui.Card("", nil, ui.Table([]string{"Table", "Its next run reads", "#"}, numbers(0, len(tables)), func(i int) []g.Node {
			table, cursor := tables[i], access.Shown(ctx, cursors[i])
			reload := form(jobURL(job.Name)+"/run", ui.Hidden("reload", escapedList([]string{table.Name})), ui.Button("Reload", ui.Plain),
				h.Data("confirm", "Run the job, and replace the rows of "+table.Name+" in the lake with those that the source has now?"))
			return []g.Node{
				g.Group{ui.Link(tableURL(destination, table.Path), table.Name), ui.Below(destination + "/" + table.Path)},
				cursorInWords(r, cursor, errs[i]), g.If(r.may("run-definition") && errs[i] == nil && !needsParameters(job.Definition.Starting().Parameters), reload),
			}
		})),
		ui.Pager(ui.Count(offset+1)+"–"+ui.Count(offset+len(tables))+" of "+ui.Count(totals.All),
			turn(offset-cursorsAtOnce, offset > 0), turn(offset+len(tables), offset+len(tables) < totals.All)),
	}
}

func cursorInWords(r *request, cursor api.Cursor, err error) g.Node {
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return g.Text("All rows: nothing is committed yet")
	case err != nil:
		return problem(err)
	case cursor.Mode == "files":
		return g.Text("New and changed files")
	case cursor.Mode == spec.CDC:
		return g.Text("The changes in the source's log since its last commit")
	case cursor.Mode != spec.Incremental:
		return g.Text("All rows")
	case !access.SeesRows(r.Context()):
		return g.Group{g.Text("New and changed rows, by "), ui.Mono(cursor.Watermark)}
	case cursor.Value == nil:
		return g.Group{g.Text("All rows, until "), ui.Mono(cursor.Watermark), g.Text(" has a value to go on from")}
	}
	return g.Group{
		g.Text("Rows with "), ui.Mono(cursor.Watermark), g.Text(" from "), ui.Mono(*cursor.Value),
		g.If(cursor.HeldBy != "", ui.Below("Held back by a transaction of "+cursor.HeldBy)),
	}
}
