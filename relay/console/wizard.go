package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
)

// The wizard is one form, which is posted whole at every turn. What shows rows or saves is posted to a route of its own, to be audited as such.
const (
	wizardPath  = "/wizard"
	previewPath = "/wizard/preview"
	savePath    = "/wizard/save"
)

const (
	nameStep = iota
	sourceStep
	dataStep
	destinationStep
	mappingStep
	modeStep
	scheduleStep
	reviewStep
)

type wizardStep struct {
	label, title string
	show         func() g.Node
	// check says why the step is not done.
	check func() error
}

// wizard is one turn of the form.
type wizard struct {
	*console
	*draft.Draft
	r             *request
	step, reached int
	// verb and argument are those of the button that was pressed.
	verb, argument string
	// offset is the place in the step's list, and entry the one whose columns are shown.
	offset, entry int
	problem       error

	advice    map[string]api.TableAdvice
	noAdvice  error
	noCapture *api.Obstacle
}

func (w *wizard) steps() []wizardStep {
	return []wizardStep{
		{"Name", "Name the job", w.showName, w.checkName},
		{"Connection", "Choose where the data is", w.showConnection, w.checkConnection},
		{"Data", "Choose what to copy", w.showData, w.checkData},
		{"Destination", "Choose where it lands", w.showDestination, w.checkLanding},
		{"Mapping", "Map tables and columns", w.showMapping, w.checkMapping},
		{"Mode", "Choose what each run copies", w.showMode, w.checkMode},
		{"Schedule", "Choose when it runs", w.showSchedule, w.checkSchedule},
		{"Review", "Review and save", w.showReview, nil},
	}
}

func (c *console) addWizard() {
	c.handle("GET "+wizardPath, access.Compose, c.openWizard)
	c.handle("POST "+wizardPath, access.Compose, c.turnWizard)
	c.handle("POST "+previewPath, "preview-table", c.turnWizard)
	c.handle("POST "+savePath, "apply-definitions", c.saveWizard)
}

func (c *console) openWizard(r *request) (page, error) {
	w := &wizard{console: c, r: r, Draft: draft.New()}
	if name := r.query("job"); name != "" {
		saved, err := c.Definition(r.Context(), name)
		if err != nil {
			return page{}, err
		}
		if w.Draft, err = draft.Open(saved); err != nil {
			return page{}, err
		}
		w.reached = reviewStep
	} else {
		from := &w.Job().From
		from.Agent, from.Connection, _ = strings.Cut(r.query("from"), "/")
	}
	return w.page(), nil
}

// resumeWizard takes what was typed into the draft that came with it.
func (c *console) resumeWizard(r *request) (_ *wizard, err error) {
	if err := r.ParseForm(); err != nil {
		return nil, fault.New(fault.Invalid, "the form cannot be read: %w", err).Fix("A job this large is for `outflow apply`; or use patterns in place of names.")
	}
	w := &wizard{console: c, r: r}
	if w.Draft, err = draft.Decode(r.PostForm.Get("draft")); err != nil {
		return nil, err
	}
	w.reached = min(whole(w.posted("reached")), reviewStep)
	w.step, w.offset, w.entry = min(whole(w.posted("step")), w.reached), whole(w.posted("offset")), whole(w.posted("entry"))
	w.verb, w.argument, _ = strings.Cut(w.posted("do"), ":")
	w.problem = w.Apply(r.PostForm)
	return w, nil
}

func (w *wizard) posted(name string) string { return w.r.PostForm.Get(name) }

func (c *console) turnWizard(r *request) (page, error) {
	w, err := c.resumeWizard(r)
	if err != nil {
		return page{}, err
	}
	switch w.step {
	case dataStep:
		w.problem = cmp.Or(w.problem, w.takeChoices())
	case modeStep:
		w.takeModes()
	}
	switch {
	case w.verb == "page":
		w.offset = whole(w.argument)
	case w.verb == "step" && (w.problem == nil || whole(w.argument) < w.step):
		w.goTo(min(whole(w.argument), w.reached+1, reviewStep))
	}
	w.entry = max(min(w.entry, w.Job().Entries()-1), 0)
	if w.showsRows() && r.URL.Path != previewPath {
		return r.repost(previewPath), nil
	}
	return w.page(), nil
}

// repost has the browser send the same form to another route.
func (r *request) repost(address string) page {
	r.w.Header().Set("Location", address)
	return page{status: http.StatusTemporaryRedirect, fragment: true}
}

// A file's columns are known only from its rows.
func (w *wizard) showsRows() bool {
	return w.verb == "preview" || w.step == mappingStep && w.Share() && w.Format() != spec.Raw
}

// goTo stops at the first step on the way that is not done.
func (w *wizard) goTo(target int) {
	from := w.step
	for w.step = min(w.step, target); w.step < target; w.step++ {
		if w.problem = w.steps()[w.step].check(); w.problem != nil {
			break
		}
	}
	if w.reached = max(w.reached, w.step); w.step != from && w.problem == nil {
		w.offset = 0
	}
}

// try asks the relay whether it would save a definition.
func (w *wizard) try(definition spec.Definition) error {
	_, err := w.Pipelines.Apply(w.r.Context(), api.Apply{Definitions: []spec.Definition{definition}, DryRun: true})
	return err
}

func (w *wizard) page() page {
	step := w.steps()[w.step]
	content := step.show() // first, since it may add suggestions to the draft
	p := page{
		title: "New copy", section: "jobs", crumbs: []ui.Crumb{{Label: "Jobs", Address: "/jobs"}},
		styles: []string{"wizard.css"}, scripts: []string{"wizard.js"},
	}
	leave := "/jobs"
	if name := w.Job().Name; w.Editing() {
		leave = jobURL(name)
		p.title, p.crumbs = "Edit "+name, append(p.crumbs, ui.Crumb{Label: name, Address: leave})
	}
	if w.problem != nil {
		p.status = api.HTTPStatus(w.problem)
	}
	// Enter presses a form's first button.
	onEnter := "stay"
	if !slices.Contains([]int{dataStep, mappingStep, reviewStep}, w.step) {
		onEnter = "step:" + strconv.Itoa(w.step+1)
	}
	p.body = form(wizardPath, h.ID("wizard"), g.Attr("novalidate"),
		h.Button(h.Class("unseen"), h.TabIndex("-1"), h.Aria("hidden", "true"), does(onEnter)),
		ui.Hidden("draft", w.Encode()), ui.Hidden("step", strconv.Itoa(w.step)), ui.Hidden("reached", strconv.Itoa(w.reached)), ui.Hidden("offset", strconv.Itoa(w.offset)),
		w.progress(),
		h.H2(h.ID("step-title"), h.TabIndex("-1"), g.Text(step.title)),
		problem(w.problem),
		content,
		h.Div(h.Class("row moves"),
			h.A(h.Class(string(ui.Quiet)), h.Href(leave), g.Text("Cancel")),
			g.If(w.step > nameStep, ui.Button("Back", ui.Plain, toStep(w.step-1))),
			g.If(w.step < reviewStep, ui.Button("Next", ui.Primary, toStep(w.step+1))),
			g.Iff(w.step == reviewStep, w.saveButtons)),
	)
	return p
}

func (w *wizard) progress() g.Node {
	var items g.Group
	for i, step := range w.steps() {
		items = append(items, h.Li(h.Button(toStep(i), g.If(i > w.reached, h.Disabled()), g.If(i == w.step, h.Aria("current", "step")), h.Span(g.Text(step.label)))))
	}
	return h.Nav(h.Aria("label", "Steps"), h.Ol(h.Class("wizard-steps"), items))
}
