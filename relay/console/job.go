package console

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/expression"
	"outflow/relay/pipeline"
)

const chartedRuns, listedRuns = 60, 8

func (c *console) job(r *request) (page, error) {
	ctx, name := r.Context(), r.PathValue("name")
	job, err := c.Definition(ctx, name)
	if err != nil {
		return page{}, err
	}
	runs, runsErr := c.ListRuns(ctx, api.RunFilter{Job: name, Limit: chartedRuns})
	usage, usageErr := c.JobUsage(ctx, name)
	triggers, triggersErr := c.Triggers.List(ctx, name)
	if err := cmp.Or(runsErr, usageErr, triggersErr); err != nil {
		return page{}, err
	}
	job, runs, triggers = access.Shown(ctx, job), access.Shown(ctx, runs), access.Shown(ctx, triggers)
	starting := job.Definition.Starting()
	p := page{
		title: name, section: "jobs", crumbs: []ui.Crumb{{Label: "Jobs", Address: "/jobs"}}, styles: []string{"wizard.css"}, live: true,
		badge: g.If(job.Paused, ui.Badge("paused")), lead: g.If(starting.Description != "", g.Text(starting.Description)),
		actions: g.Group{g.If(job.Definition.Copy != nil && r.may(access.Compose), ui.LinkButton(editURL(name), "Edit")), jobButtons(r, job, "")},
	}
	if r.query("view") == "cursors" {
		p.live = false
	}
	next := nextFiring(job, triggers)
	facts := ui.Card("", nil, ui.Facts(
		g.Iff(job.Definition.Copy != nil, func() g.Node { return copyFacts(job.Definition.Copy) }),
		g.If(job.Definition.Copy == nil, ui.Fact("Kind", g.Text(jobRoute(job)))),
		ui.Fact("Next run", g.Group{next, ui.Below(triggersInWords(starting.Triggers))}),
		ui.Fact("Saved", g.Group{ui.Ago(job.AppliedAt), ui.Below("Version " + ui.Count(job.Version))})))
	var view g.Node
	switch r.query("view") {
	case "cursors":
		view = c.cursors(r, job, runs)
	case "file":
		view = definitionCard(r, job)
	default:
		view = g.Group{
			g.Iff(job.Definition.Pipeline != nil, func() g.Node {
				return ui.Card("Steps", nil, pipelineGraph(api.Outline(job.Definition.Pipeline.Steps), nil))
			}),
			parametersCard(r, job), historyCard(r, name, runs), ui.Columns(usageCard(job, usage), triggersCard(triggers)),
		}
	}
	tab := func(label, view string) ui.Tab {
		return ui.Tab{Label: label, Address: r.with("view", view, "offset", "", "chart", ""), Current: r.query("view") == view}
	}
	tabs := []ui.Tab{tab("History and usage", ""), tab("Tables and cursors", "cursors"), tab("YAML", "file")}
	if job.Definition.Copy == nil {
		tabs = slices.Delete(tabs, 1, 2)
	}
	p.body = g.Group{
		g.Iff(len(runs) > 0 && runs[0].Status == api.Failed, func() g.Node { return ui.Problem("The last run failed: " + runs[0].Error) }),
		facts, ui.Tabs("Views", tabs...), view,
	}
	return p, nil
}

func definitionCard(r *request, job api.Definition) g.Node {
	if !access.SeesRows(r.Context()) { // without its filters' values it would be another job's file
		return ui.Card("", nil, ui.Empty("The file is for operators", "Its filters and parameters may hold values of rows."))
	}
	return ui.Card("", nil, ui.Advice("Keep it in Git. `outflow apply -f "+job.Name+".yaml` saves the same job."), ui.Code(pipeline.YAML(&job.Definition)))
}

func parametersCard(r *request, job api.Definition) g.Node {
	declared := job.Definition.Starting().Parameters
	if len(declared) == 0 || !r.may("run-definition") {
		return nil
	}
	return ui.Card("Run with parameters", nil, form(jobURL(job.Name)+"/run", h.ID("parameters"), h.Class("stack"),
		fields(g.Map(slices.Sorted(maps.Keys(declared)), func(name string) g.Node {
			usual := h.Required()
			if declared[name].Default != nil {
				usual = h.Placeholder(expression.Show(declared[name].Default))
			}
			return ui.Field(name, cmp.Or(declared[name].Description, declared[name].Type), ui.Input(parameterPrefix+name, "", usual))
		})),
		ui.Row(ui.Button("Run with these", ui.Plain))))
}

type measure struct {
	name, label string
	unit        ui.Unit
	of          func(api.Run) float64
}

func historyCard(r *request, name string, runs []api.Run) g.Node {
	if len(runs) == 0 {
		return ui.Card("History", nil, ui.Empty("It has not run yet", "Its runs will show here, with their rows, bytes and time."))
	}
	measures := []measure{
		{"", "Duration", ui.InSeconds, func(run api.Run) float64 { return cmp.Or(run.EndedAt, new(time.Now())).Sub(run.CreatedAt).Seconds() }},
		{"rows", "Rows", ui.InNumbers, func(run api.Run) float64 { return float64(run.Usage.RowsWritten) }},
		{"bytes", "Bytes", ui.InBytes, func(run api.Run) float64 { return float64(run.Usage.BytesSent) }},
		{"cpu", "CPU", ui.InSeconds, func(run api.Run) float64 { return run.Usage.CPUSeconds }},
	}
	chosen := measures[max(slices.IndexFunc(measures, func(m measure) bool { return m.name == r.query("chart") }), 0)]
	var tabs []ui.Tab
	for _, m := range measures {
		tabs = append(tabs, ui.Tab{Label: m.label, Address: r.with("chart", m.name), Current: m.name == chosen.name})
	}
	var bars []ui.Bar
	for _, run := range slices.Backward(runs) {
		bars = append(bars, ui.Bar{
			At: run.CreatedAt, Address: runURL(run.ID), Title: ui.Capital(string(run.Status)) + ": " + chosen.unit.Format(chosen.of(run)),
			Parts: []ui.Part{{Tone: ui.ToneOf(run.Status), Value: max(chosen.of(run), 1e-9)}}, // so that a run of no rows still shows
		})
	}
	return g.Group{
		ui.Card("History", ui.Tabs("Measure", tabs...), ui.Bars(chosen.label+" of the latest runs", chosen.unit, bars), ui.Legend(api.Succeeded, api.Failed, api.Running, api.Cancelled)),
		ui.Card("Latest runs", ui.Link("/runs?job="+url.QueryEscape(name), "All its runs"), runTable(runs[:min(len(runs), listedRuns)])),
	}
}

func usageCard(job api.Definition, usage api.JobUsage) g.Node {
	figures := func(runs int64, u api.Usage) []string {
		return []string{ui.Count(runs), ui.Count(u.RowsWritten), ui.Bytes(u.BytesSent), ui.Seconds(u.CPUSeconds)}
	}
	past, coming := figures(usage.Runs, usage.Usage), slices.Repeat([]string{ui.None}, 4)
	basis := "A monthly estimate needs a schedule, and a run that has succeeded."
	switch {
	case usage.Monthly != nil && usage.Succeeded == 1:
		coming, basis = figures(usage.Monthly.Runs, usage.Monthly.Usage), "The estimate is its schedule times its one run so far. Later runs that copy only changes will use less."
	case usage.Monthly != nil:
		coming, basis = figures(usage.Monthly.Runs, usage.Monthly.Usage), "The estimate is its schedule times the mean of its latest runs."
	case job.Paused:
		basis = "It is paused, so there is no estimate."
	}
	labels := []string{"Runs", "Rows written", "Bytes sent", "Agent's CPU"}
	return ui.Card("Usage", nil,
		ui.Table([]string{"Measure", "#Last 30 days", "#Monthly estimate"}, numbers(0, len(labels)), func(i int) []g.Node {
			return []g.Node{g.Text(labels[i]), g.Text(past[i]), g.Text(coming[i])}
		}), ui.Advice(basis))
}

func triggersCard(triggers []api.Trigger) g.Node {
	if len(triggers) == 0 {
		return ui.Card("Triggers", nil, ui.Empty("It has no schedule", "It runs when someone, or a pipeline, starts it."))
	}
	return ui.Card("Triggers", nil,
		g.Map(triggers, func(t api.Trigger) g.Node { return ui.Problem(t.Error) }),
		ui.Table([]string{"Rule", "Status", "Next firing"}, triggers, func(t api.Trigger) []g.Node {
			next := *cmp.Or(t.Next, new(time.Time))
			return []g.Node{g.Text(ui.Capital(t.Rule)), g.Group{ui.Badge(t.Status), ui.Below(t.WaitingFor)}, g.Group{ui.Ago(next), g.If(t.Next != nil, h.Small(h.Class("below"), ui.Time(next)))}}
		}))
}
