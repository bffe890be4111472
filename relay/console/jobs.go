package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
)

func (c *console) addJobs() {
	c.handle("GET /jobs", access.View, c.jobs)
	c.handle("GET /jobs/{name}", access.View, c.job)
	c.handle("POST /jobs/{name}/run", "run-definition", c.runJob)
	c.handle("POST /jobs/{name}/pause", "pause-definition", func(r *request) (page, error) { return c.pauseJob(r, true) })
	c.handle("POST /jobs/{name}/resume", "resume-definition", func(r *request) (page, error) { return c.pauseJob(r, false) })
	c.handle("POST /jobs/{name}/delete", "delete-definitions", func(r *request) (page, error) {
		_, err := c.Pipelines.Delete(r.Context(), api.Deletion{Names: []string{r.PathValue("name")}})
		return page{redirect: "/jobs"}, err
	})
	c.addWizard()
}

func editURL(name string) string { return wizardPath + "?job=" + url.QueryEscape(name) }

const parameterPrefix = "parameter/"

// escapedList puts names into one value of a form.
func escapedList(names []string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.QueryEscape(name)
	}
	return strings.Join(escaped, " ")
}

func (c *console) runJob(r *request) (page, error) {
	start := api.Start{Reload: unescaped(strings.Fields(r.PostFormValue("reload"))...), Parameters: map[string]any{}}
	for field := range r.PostForm {
		if name, is := strings.CutPrefix(field, parameterPrefix); is && r.PostForm.Get(field) != "" {
			start.Parameters[name] = r.PostForm.Get(field)
		}
	}
	access.NoteAbout(r.Context(), start)
	run, err := c.Pipelines.Run(r.Context(), r.PathValue("name"), "", start)
	if err != nil {
		return page{}, err
	}
	access.NoteAbout(r.Context(), run)
	return page{redirect: runURL(run.ID)}, nil
}

func (c *console) pauseJob(r *request, paused bool) (page, error) {
	_, err := c.Pause(r.Context(), r.PathValue("name"), paused)
	if r.URL.Query().Has("list") {
		return page{redirect: "/jobs?" + r.query("list")}, err
	}
	return page{redirect: jobURL(r.PathValue("name"))}, err
}

func needsParameters(declared map[string]spec.Parameter) bool {
	for _, parameter := range declared {
		if parameter.Default == nil {
			return true
		}
	}
	return false
}

// jobButtons takes what to add to the addresses, so that a pause leads back to where it was pressed.
func jobButtons(r *request, job api.Definition, back string) g.Node {
	address, starting := jobURL(job.Name), job.Definition.Starting()
	run := r.button("run-definition", address+"/run", "Run now", "")
	if run != nil && needsParameters(starting.Parameters) {
		run = ui.LinkButton(address+"#parameters", "Run…")
	}
	return g.Group{
		run,
		g.If(job.Paused, r.button("resume-definition", address+"/resume"+back, "Resume", "")),
		g.If(!job.Paused && len(starting.Triggers) > 0, r.button("pause-definition", address+"/pause"+back, "Pause", "")),
		r.button("delete-definitions", address+"/delete", "Delete",
			"Delete "+job.Name+"? Its tables and its runs stay. If it captures changes, that ends, and its source lets go of the log."),
	}
}

func (c *console) jobs(r *request) (page, error) {
	ctx := r.Context()
	all, err := c.Definitions(ctx)
	if err != nil {
		return page{}, err
	}
	create := newCopyButton(r)
	p := page{title: "Jobs", section: "jobs", styles: []string{"wizard.css"}, lead: g.Text("Saved copies and pipelines."), live: true}
	if len(all) == 0 {
		p.body = ui.Card("", nil, ui.Empty("No job is saved yet", "A copy brings tables or files into the lake, on a schedule. Make one step by step, or save files with `outflow apply -f jobs/`.", create))
		return p, nil
	}
	wants := (&spec.Browse{Search: r.query("search")}).Finder()
	shown, pager := pageOf(r, slices.DeleteFunc(all, func(job api.Definition) bool {
		return !wants(job.Name+" "+job.Definition.Starting().Description+" "+jobRoute(job)) || cmp.Or(r.query("kind"), job.Kind) != job.Kind
	}))
	var names []string
	for _, job := range shown {
		names = append(names, job.Name)
	}
	latest, err := c.Store.LatestRuns(ctx, names)
	if err != nil {
		return page{}, err
	}
	triggers := map[string][]api.Trigger{}
	for _, name := range names {
		if triggers[name], err = c.Triggers.List(ctx, name); err != nil {
			return page{}, err
		}
	}
	list := ui.Table([]string{"Job", "~Schedule", "Last run", "~Next run", "#"}, access.Shown(ctx, shown), func(job api.Definition) []g.Node {
		last := ui.Muted("Never")
		if run, ran := latest[job.Name]; ran {
			last = h.A(h.Href(runURL(run.ID)), ui.Badge(run.Status), h.Small(h.Class("below"), ui.Ago(run.CreatedAt)))
		}
		return []g.Node{
			g.Group{ui.Link(jobURL(job.Name), job.Name), ui.Below(jobRoute(job))}, g.Text(triggersInWords(job.Definition.Starting().Triggers)), last,
			nextFiring(job, triggers[job.Name]), h.Div(h.Class("verbs"), jobButtons(r, job, "?list="+url.QueryEscape(r.URL.Query().Encode()))),
		}
	})
	if len(shown) == 0 {
		list = ui.Empty("No job matches", "Try fewer letters.", ui.LinkButton("/jobs", "Show all"))
	}
	p.actions, p.body = create, g.Group{
		ui.Filters(ui.Search("search", r.query("search"), "Search jobs"),
			ui.Select("kind", r.query("kind"), options("", "All kinds", spec.KindCopy, "Copies", spec.KindPipeline, "Pipelines"), h.Aria("label", "Kind"), redraws())),
		ui.Card("", nil, list), pager,
	}
	return p, nil
}

func jobRoute(job api.Definition) string {
	if copied := job.Definition.Copy; copied != nil {
		return copied.From.String() + " → " + placeName(copied.To)
	}
	return "Pipeline of " + ui.Counted(len(job.Definition.Pipeline.Steps), "step")
}

func nextFiring(job api.Definition, triggers []api.Trigger) g.Node {
	var next time.Time
	for _, trigger := range triggers {
		if trigger.Status == "failing" {
			return ui.Badge(trigger.Status)
		}
		if trigger.Next != nil && (next.IsZero() || trigger.Next.Before(next)) {
			next = *trigger.Next
		}
	}
	if job.Paused {
		return ui.Badge("paused")
	}
	return ui.Ago(next)
}

func triggersInWords(triggers []spec.Trigger) string {
	var words []string
	for _, trigger := range triggers {
		words = append(words, triggerInWords(trigger))
	}
	return cmp.Or(strings.Join(words, "; "), "By hand")
}

func triggerInWords(trigger spec.Trigger) string {
	when := draft.WhenOf(trigger)
	at := " at " + when.Time + " " + cmp.Or(when.Zone, "UTC")
	switch when.Kind {
	case draft.Daily:
		return "Every day" + at
	case draft.Weekly:
		return "Every " + time.Weekday(whole(when.Day)).String() + at
	}
	return ui.Capital(trigger.Rule())
}
