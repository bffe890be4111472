package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/state"
)

// bottlenecks say, for each phase, what was slow and what helps.
var bottlenecks = map[api.Phase][2]string{
	api.PhaseQueued:     {"the queue", "The run waited for its agent, a free slot or another run. Add a machine to the agent, or spread the schedules."},
	api.PhaseListing:    {"listing", "Connecting and finding the tables or files took longest. Narrow the patterns."},
	api.PhaseReading:    {"reading the source", "The link had room to spare. Look at the load on the source and the agent, or copy incrementally."},
	api.PhaseSending:    {"sending", "The link or the lake set the pace. Look at `limits.bandwidth` in agent.yaml, and at the relay's distance from the lake."},
	api.PhaseCommitting: {"committing", "The lake's side took longest, as it does for a merge or for many small tables."},
}

func (c *console) copyDetails(r *request, run api.Run, totals state.Totals) (g.Node, error) {
	samples, err := c.Store.Throughput(r.Context(), run.ID)
	return g.Group{
		runStats(run, "Tables", totals.Tables[api.Succeeded], totals.Tables[api.Failed], totals.All),
		g.If(totals.Timing.Bottleneck != "" || !run.Status.Ended(), ui.Columns(throughputCard(r, run, samples), timingCard(totals.Timing))),
		tablesCard(r, run, totals),
	}, err
}

func throughputCard(r *request, run api.Run, samples []api.Sample) g.Node {
	inBytes := r.query("chart") == "bytes"
	label, unit := "Rows read each second", ui.InNumbers
	if inBytes {
		label, unit = "Bytes sent each second", ui.InBytes
	}
	points := make([]ui.Point, len(samples))
	for i, sample := range samples {
		if points[i] = (ui.Point{At: sample.At, Value: sample.RowsPerSecond}); inBytes {
			points[i].Value = sample.BytesPerSecond
		}
	}
	chart := ui.Area(label, unit, points)
	switch {
	case chart != nil:
	case run.Status.Ended():
		chart = ui.Empty("Too short to chart", "The run ended before its speed was measured twice.")
	default:
		chart = ui.Empty("No figures yet", "The chart starts once the agent is reading.")
	}
	return ui.Card("Throughput", ui.Tabs("Unit",
		ui.Tab{Label: "Rows/s", Address: r.with("chart", ""), Current: !inBytes},
		ui.Tab{Label: "Bytes/s", Address: r.with("chart", "bytes"), Current: inBytes}), chart)
}

func timingCard(timing api.Timing) g.Node {
	longest := 1e-9
	for _, seconds := range timing.Seconds {
		longest = max(longest, seconds)
	}
	verdict := bottlenecks[timing.Bottleneck]
	return ui.Card("Where the time went", g.If(timing.Bottleneck != "", ui.Tag(ui.Warn, "Bottleneck: "+verdict[0])),
		h.Div(h.Class("phases"), g.Map(api.Phases(), func(phase api.Phase) g.Node {
			tone, name, seconds := ui.Neutral, ui.Capital(string(phase)), timing.Seconds[phase]
			if phase == timing.Bottleneck {
				tone = ui.Warn
			}
			return g.Group{h.Span(g.Text(name)), ui.Progress(name, tone, seconds/longest), h.Span(h.Class("figure"), g.Text(ui.Seconds(seconds)))}
		})),
		ui.Advice(verdict[1]), ui.Below("Summed over tables. Sending overlaps with reading."))
}

func tablesCard(r *request, run api.Run, totals state.Totals) g.Node {
	if totals.All == 0 {
		return g.If(!run.Status.Ended(), ui.Card("Tables", nil, ui.Empty("No tables yet", "They appear once the agent has listed them.")))
	}
	shown, pager := run.Tables, r.pager(len(run.Tables), totals.Matching)
	destination, _, _ := strings.Cut(run.To, "/")
	list := ui.Table([]string{"Table", "Status", "~Progress", "#Rows", "~#Sent", "~#Queued", "~#Listing", "~#Reading", "~#Sending", "~#Committing"},
		shown, func(table api.Table) []g.Node {
			name := h.Strong(g.Text(table.Name))
			if table.Status == api.Succeeded || table.Commits > 0 {
				name = ui.Link(tableURL(destination, table.Path), table.Name)
			}
			cells := []g.Node{name, ui.Badge(table.Status), tableProgress(table), tableRows(r, run, table), g.Text(ui.Bytes(table.BytesSent))}
			for _, seconds := range []float64{table.QueuedSeconds, table.ListingSeconds, table.ReadingSeconds, table.SendingSeconds, table.CommittingSeconds} {
				cells = append(cells, ui.Muted(ui.Seconds(seconds)))
			}
			return append(cells, tableRemarks(run, table))
		})
	if len(shown) == 0 {
		list = ui.Empty("No table matches", "Try a part of the name, or another status.")
	}
	return ui.Card("Tables", g.If(totals.All > 10, ui.Filters(ui.Search("q", r.query("q"), "Find a table"),
		r.statusFilter("failed", "running", "queued", "succeeded", "cancelled"))), list, pager)
}

func tableProgress(table api.Table) g.Node {
	share, words := 0.0, ""
	switch {
	case table.Status == api.Succeeded:
		share = 1
	case table.Commits > 0:
		share, words = 1, "Following changes"
	case table.RowsEstimated > 0:
		share = min(float64(table.RowsRead)/float64(table.RowsEstimated), 0.99) // the estimate may be low
		words = fmt.Sprintf("%.0f%% of about %s", 100*share, ui.Rough(float64(table.RowsEstimated)))
	case table.Status == api.Running:
		words = "Size unknown"
	}
	return g.Group{ui.Progress(cmp.Or(words, string(table.Status)), ui.ToneOf(table.Status), share), g.If(table.Status == api.Running, ui.Below(words))}
}

func tableRows(r *request, run api.Run, table api.Table) g.Node {
	rows := table.RowsWritten
	if !table.Status.Ended() {
		rows = table.RowsRead
	}
	rejected := g.Text(ui.Count(table.RowsRejected) + " rejected")
	if r.may("get-run-rejects") && (table.Status == api.Succeeded || table.Commits > 0) {
		rejected = h.A(h.Href(runURL(run.ID)+"/rejects?path="+url.QueryEscape(table.Path)), rejected)
	}
	return g.Group{g.Text(ui.Count(rows)), g.If(table.RowsRejected > 0, h.Small(h.Class("below"), rejected))}
}

// tableRemarks is all that a table has to say beyond its figures, or nil.
func tableRemarks(run api.Run, table api.Table) g.Node {
	var remarks g.Group
	if table.Error != "" && run.Error != table.Name+": "+table.Error && run.Error != access.Withheld {
		remarks = append(remarks, ui.Problem(table.Error))
	}
	note := func(applies bool, text string) {
		if applies {
			remarks = append(remarks, ui.Below(text))
		}
	}
	note(table.WaitingFor != "", "Waiting for "+table.WaitingFor+".")
	note(table.Attempts > 1 && table.Commits == 0, "Attempt "+ui.Count(table.Attempts)+".")
	note(table.FilesRead+table.FilesUnchanged+table.FilesLeft > 0,
		fmt.Sprintf("%s read, %s unchanged, %s still being written.", ui.Counted(table.FilesRead, "file"), ui.Count(table.FilesUnchanged), ui.Count(table.FilesLeft)))
	note(table.ValuesUnfit > table.RowsRejected, ui.Counted(table.ValuesUnfit, "value")+" did not fit.")
	note(table.ValuesCut > 0, ui.Counted(table.ValuesCut, "timestamp")+" lost digits below a microsecond.")
	note(table.Commits > 0, ui.Counted(table.Commits, "commit")+". The source keeps "+ui.Bytes(table.LogRetained)+" of log.")
	for _, text := range table.Notes {
		note(true, text)
	}
	if v := table.Verification; v != nil {
		remarks = append(remarks, h.Div(ui.Badge(v.Outcome)))
		note(true, ui.Counted(v.SourceRows, "row")+" in the source, and "+ui.Count(v.TableRows)+" in the table.")
		note(v.Damaged.Total() > 0, "Damaged: "+v.Damaged.String()+".")
		note(v.CannotTell.Total() > 0, "Damaged or changed since: "+v.CannotTell.String()+".")
		note(v.Repaired.Total() > 0, "Repaired: "+v.Repaired.String()+".")
	}
	return g.If(remarks != nil, remarks)
}

func (c *console) rejects(r *request) (page, error) {
	id, path := r.PathValue("id"), r.query("path")
	rejected, err := c.Rejects(r.Context(), id, path, 4*pageSize)
	list := ui.Rows(rejected.Columns, rejected.Rows)
	if len(rejected.Rows) == 0 {
		list = ui.Empty("No rejected rows are stored", "The run rejected none for this table, or their files have been deleted since.")
	}
	return page{
		title: "Rejected rows", section: "runs", crumbs: runCrumbs(id),
		lead: g.Group{g.Text("They did not fit, and were set aside in "), ui.Mono(path + "/_rejects"), g.Text(". Mend them in the source, or give the column another type.")},
		body: ui.Card("", nil, list, g.If(rejected.More, ui.Muted("These are the first "+ui.Count(len(rejected.Rows))+". The folder has all."))),
	}, err
}

func runCrumbs(id string) []ui.Crumb {
	return []ui.Crumb{{Label: "Runs", Address: "/runs"}, {Label: id, Address: runURL(id)}}
}
