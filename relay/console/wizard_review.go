package console

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/pipeline"
	"outflow/relay/state"
)

func (c *console) saveWizard(r *request) (page, error) {
	w, err := c.resumeWizard(r)
	if err != nil {
		return page{}, err
	}
	name := w.Job().Name
	// The box names the version that its reader was shown, so a third change is not replaced unseen.
	if seen := w.posted("replace"); seen != "" && w.problem == nil {
		if err := w.Opened.UnmarshalText([]byte(seen)); err != nil {
			return page{}, fault.New(fault.Invalid, "the form names no version to replace").Fix("Open the job again.")
		}
	}
	var changes []api.Change
	if w.problem == nil {
		changes, w.problem = c.Pipelines.Apply(r.Context(), w.Saving())
	}
	switch access.NoteAbout(r.Context(), changes); {
	case w.problem != nil:
		access.Note(r.Context(), "%.200s", name)
		w.step, w.reached = reviewStep, reviewStep
		return w.page(), nil
	case w.verb == "run":
		return r.repost(jobURL(name) + "/run"), nil
	}
	return page{redirect: jobURL(name)}, nil
}

func (w *wizard) saveButtons() g.Node {
	if needsParameters(w.Job().Parameters) {
		return ui.Button("Save", ui.Primary, h.FormAction(savePath), does("save"))
	}
	return g.Group{ui.Button("Save", ui.Plain, h.FormAction(savePath), does("save")), ui.Button("Save and run", ui.Primary, h.FormAction(savePath), does("run"))}
}

func (w *wizard) showReview() g.Node {
	job, text := w.Job(), pipeline.YAML(&w.Definition)
	saved, err := w.Service.Definition(w.r.Context(), job.Name)
	exists := err == nil
	if err != nil && fault.KindOf(err) != fault.NotFound {
		return problem(err)
	}
	if w.problem == nil {
		w.problem = w.try(w.Definition)
	}
	overtaken := !saved.AppliedAt.Equal(w.Opened)
	return g.Group{
		g.Iff(overtaken, func() g.Node { return w.conflict(saved, exists) }),
		g.Iff(exists && saved.Definition.Copy != nil, func() g.Node { return w.reloads(&saved.Definition.Copy.Copy) }),
		ui.Card("", nil, ui.Facts(ui.Fact("Name", g.Text(job.Name)), copyFacts(job), ui.Fact("Runs", g.Text(triggersInWords(job.Triggers))))),
		g.Iff(exists, func() g.Node { return differences(pipeline.YAML(&saved.Definition), text) }),
		ui.Card("The job as a file", nil,
			ui.Advice("Keep it in Git as `"+job.Name+".yaml`. `outflow apply -f "+job.Name+".yaml` saves the same job, here or on another relay."), ui.Code(text)),
	}
}

func (w *wizard) conflict(saved api.Definition, exists bool) g.Node {
	seen, _ := saved.AppliedAt.MarshalText() // any time of ours has a text
	what, agreement := "Someone deleted this job after you opened it.", "Create it again"
	if exists {
		what = fmt.Sprintf("Someone else saved version %d of this job while you were in this form. The changes below are from their version to yours, so saving would undo theirs.", saved.Version)
		agreement = "Replace their version with mine"
	}
	if errors.Is(w.problem, state.ErrRedefined) {
		w.problem = fault.New(fault.Invalid, "nothing was saved, since the job is no longer as it was when this form was opened")
	}
	return ui.Notice(ui.Warn, say(what), ui.Row(
		h.Label(h.Class("tick"), h.Input(h.Type("checkbox"), h.Name("replace"), h.Value(string(seen))), h.Span(g.Text(agreement))),
		g.If(exists && saved.Definition.Copy != nil, ui.LinkButton(editURL(saved.Name), "Drop mine, and open theirs"))))
}

func (w *wizard) reloads(saved *spec.Copy) g.Node {
	names := w.Reloads(saved)
	return g.If(len(names) > 0, ui.Notice(ui.Warn,
		h.P(g.Text("If these were copied before, they stop until they are loaded afresh, since their mode, key or columns change: "+ui.Shorten(strings.Join(names, ", "), 400)+".")),
		ui.Row(h.Label(h.Class("tick"), h.Input(h.Type("checkbox"), h.Name("reload"), h.Value(escapedList(names))),
			h.Span(g.Text("With Save and run, replace their rows in the lake with those that the source has now"))))))
}

func differences(saved, next string) g.Node {
	if saved == next {
		return ui.Notice(ui.Neutral, say("Nothing differs from the saved job."))
	}
	var lines g.Group
	for _, line := range strings.SplitAfter(udiff.Unified("", "", saved, next), "\n")[2:] {
		switch {
		case strings.HasPrefix(line, "+"):
			lines = append(lines, h.Ins(g.Text(line)))
		case strings.HasPrefix(line, "-"):
			lines = append(lines, h.Del(g.Text(line)))
		case !strings.HasPrefix(line, "@@"):
			lines = append(lines, g.Text(line))
		case len(lines) > 0:
			lines = append(lines, g.Text("⋯\n"))
		}
	}
	return ui.Card("What saving changes", nil, h.Div(h.Class("code changes"), h.Pre(h.TabIndex("0"), h.Code(lines))))
}

// copyFacts sums a copy up, for the review and for its own page.
func copyFacts(job *spec.SavedCopy) g.Node {
	counts := map[string]int{}
	for entry := range job.Entries() {
		counts[job.Settings(entry).Mode]++
	}
	var modes, sources []string
	for _, mode := range options(spec.CDC, "Change capture", spec.Incremental, "Incremental", spec.Full, "Full") {
		if count := counts[mode.Value]; count == job.Entries() {
			modes = append(modes, mode.Label)
		} else if count > 0 {
			modes = append(modes, mode.Label+" for "+ui.Count(count))
		}
	}
	for _, table := range job.Tables {
		sources = append(sources, cmp.Or(table.Name, "the query "+table.As))
	}
	for _, files := range job.Files {
		sources = append(sources, files.Match)
	}
	if len(sources) > 3 {
		sources = append(sources[:2], "and "+ui.Count(len(sources)-2)+" more")
	}
	return g.Group{
		ui.Fact("From", g.Text(job.From.String())), ui.Fact("Copies", g.Text(strings.Join(sources, ", "))),
		ui.Fact("To", g.Text(placeName(job.To)+", as "+string(cmp.Or(job.To.Format, spec.Delta)))), ui.Fact("Mode", g.Text(strings.Join(modes, "; "))),
	}
}
