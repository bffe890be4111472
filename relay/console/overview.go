package console

import (
	"cmp"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/state"
)

// The overview is for a glance, so its lists are short and lead to the whole.
const (
	glance     = 5
	latestRuns = 48
)

func (c *console) addOverview() { c.handle("GET /{$}", access.View, c.overview) }

func (c *console) overview(r *request) (page, error) {
	now, overviewErr := c.Overview(r.Context())
	latest, err := c.ListRuns(r.Context(), api.RunFilter{Limit: latestRuns})
	if err = cmp.Or(overviewErr, err); err != nil {
		return page{}, err
	}
	now, latest = access.Shown(r.Context(), now), access.Shown(r.Context(), latest)
	p := page{title: "Overview", section: "overview", live: true, actions: newCopyButton(r)}
	if len(latest) == 0 {
		agents, err := c.Agents(r.Context())
		p.lead, p.actions = g.Text("Nothing has run yet."), nil
		p.body = g.Group{offlineCard(now.Offline), firstSteps(r, agents)}
		return p, err
	}
	failed := failuresCard(r, now)
	stale := g.If(now.StaleCount > 0, ui.Card("Stale tables", ui.Link("/lake?stale=1", "See all"), staleTable(firstOf(now.Stale, glance))))
	troubles := g.Group{stale, offlineCard(now.Offline), logsCard(now.Logs)}
	p.lead = g.Text("The last 24 hours, and what needs attention now.")
	p.body = g.Group{
		overviewStats(now),
		g.If(failed == nil && !slices.ContainsFunc(troubles, func(n g.Node) bool { return n != nil }),
			ui.Notice(ui.Good, h.Strong(g.Text("All is well. ")), g.Text("No run has failed, no table is stale, and every agent is connected."))),
		failed,
		g.If(len(now.Open) > 0, ui.Card("Running now", ui.Link("/runs?status=running", "See all"), runTable(firstOf(now.Open, 2*glance)))),
		troubles,
		ui.Card("Latest runs", ui.Row(ui.Legend(api.Succeeded, api.Failed, api.Cancelled), ui.Link("/runs", "See all")),
			durationChart(latest), runTable(firstOf(latest, glance))),
	}
	return p, nil
}

func firstOf[T any](all []T, most int) []T { return all[:min(most, len(all))] }

func newCopyButton(r *request) g.Node {
	return g.If(r.may(access.Compose), ui.AddButton(wizardPath, "New copy"))
}

func overviewStats(now api.Overview) g.Node {
	stat := func(label string, count int64, tone ui.Tone, note, address string) g.Node {
		if count == 0 {
			tone = ""
		}
		return ui.Stat{Label: label, Value: ui.Count(count), Tone: tone, Note: note, Address: address}.Node()
	}
	return ui.Stats(
		stat("Failed", now.Counts[api.Failed], ui.Bad, "in 24 hours", "/runs?status=failed&within=24h"),
		stat("Running", now.Counts[api.Running], ui.Busy, ui.Count(now.Counts[api.Queued])+" queued", "/runs?status=running"),
		stat("Stale tables", int64(now.StaleCount), ui.Warn, "behind their schedule", "/lake?stale=1"),
		stat("Agents offline", int64(len(now.Offline)), ui.Bad, "right now", "/agents?status=offline"),
		stat("Succeeded", now.Counts[api.Succeeded], ui.Good, "in 24 hours", "/runs?status=succeeded&within=24h"),
	)
}

// failuresCard shows each job's latest failure, so that one that fails every minute does not hide the others.
func failuresCard(r *request, now api.Overview) g.Node {
	var entries g.Group
	seen := map[string]bool{}
	for _, run := range now.Failed {
		if name := runName(run); !seen[name] && len(entries) < glance {
			seen[name] = true
			entries = append(entries, h.Li(
				ui.Row(ui.Link(runURL(run.ID), name), ui.Muted(runRoute(run)), ui.Ago(*cmp.Or(run.EndedAt, &run.CreatedAt)),
					g.If(run.RetriedAs != "", ui.Link(runURL(run.RetriedAs), "Retried")), retryButton(r, run)),
				ui.Problem(ui.Shorten(run.Error, 1000))))
		}
	}
	for _, job := range now.Failing {
		if !seen[job.Job] {
			entries = append(entries, h.Li(ui.Row(ui.Link(runURL(job.Run), job.Job), ui.Muted("has not succeeded since it failed"), ui.Ago(job.EndedAt))))
		}
	}
	return g.If(len(entries) > 0, ui.Card("Failures", ui.Link("/runs?status=failed", "See all"), h.Ul(h.Class("entries"), g.Group(firstOf(entries, 4*glance)))))
}

func offlineCard(offline []api.Agent) g.Node {
	return g.If(len(offline) > 0, ui.Card("Agents offline", ui.Link("/agents?status=offline", "See all"),
		ui.Advice("Their runs wait. On the machine, `outflow-agent status` and `outflow-agent doctor` say what is wrong."),
		ui.Table([]string{"Agent", "Machine", "Last seen"}, firstOf(offline, glance), func(a api.Agent) []g.Node {
			return []g.Node{ui.Link(agentURL(a.Name), a.Name), g.Text(cmp.Or(a.Host, a.Node)), lastSeen(a)}
		})))
}

func logsCard(logs []api.RetainedLog) g.Node {
	return g.If(len(logs) > 0, ui.Card("Sources that keep too much log", nil,
		h.P(h.Class("muted"), g.Text("The source's disk fills until the job reads on. Run the job, or delete it if it is no longer wanted.")),
		ui.Table([]string{"Source", "Feed", "#Log kept", "~Seen"}, logs, func(log api.RetainedLog) []g.Node {
			return []g.Node{g.Text(log.From), ui.Mono(log.Feed), g.Text(ui.Bytes(log.Bytes)), ui.Ago(log.SeenAt)}
		})))
}

func firstSteps(r *request, agents []api.Agent) g.Node {
	agents = slices.DeleteFunc(agents, func(a api.Agent) bool { return a.Name == state.BuiltIn.Agent || a.Status == revoked })
	connected := slices.ContainsFunc(agents, func(a api.Agent) bool { return len(a.Connections) > 0 })
	return ui.Card("Three steps to your first copy", nil, ui.Guide(
		ui.GuideStep("Add an agent", len(agents) > 0,
			ui.Advice("It runs beside your databases and shares, and dials out to this relay. No port is opened on site."),
			g.If(len(agents) == 0, ui.Row(cmp.Or(addAgentButton(r), ui.Muted("Ask an admin to add one."))))),
		connectionStep(connected),
		ui.GuideStep("Make a copy", false,
			ui.Advice("Choose tables or files, where they land and how often."),
			ui.Row(cmp.Or(newCopyButton(r), ui.Muted("Ask an operator to make one.")))),
	))
}
