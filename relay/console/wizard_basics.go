package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
	"outflow/relay/state"
)

func (w *wizard) showName() g.Node {
	hint, description := "Letters, digits, dots, dashes and underscores.", w.Field("description")
	if w.Editing() {
		hint = "A saved job keeps its name."
	}
	return ui.Card("", nil,
		ui.Field("Name", hint, input(w.Field("name"), h.Placeholder("erp-orders"), g.If(w.Editing(), h.ReadOnly()), g.If(!w.Editing(), h.AutoFocus()))),
		ui.Field("Description", "Optional: what the job is for, and whom to ask.", h.Textarea(h.Name(description.Name), h.Rows("3"), g.Text(description.Value))),
	)
}

func (w *wizard) checkName() error {
	name := w.Job().Name
	if name == "" {
		return fault.New(fault.Invalid, "the job has no name").Fix("Give it one, such as erp-orders.")
	}
	if err := spec.CheckIdentifier("job", name); err != nil || w.Editing() {
		return err
	}
	if _, err := w.Service.Definition(w.r.Context(), name); fault.KindOf(err) != fault.NotFound {
		return cmp.Or[error](err, fault.New(fault.Invalid, "there is a job named %s already", name).Fix("Choose another name, or edit that job from the list of jobs."))
	}
	return nil
}

// connections offers each agent's once, as online if any of its machines is.
func connections(agents []api.Agent) (offered []choice) {
	online, seen := map[string]bool{}, map[string]bool{}
	for _, agent := range agents {
		online[agent.Name] = online[agent.Name] || agent.Status == "online"
	}
	for _, agent := range agents {
		for _, name := range agent.Connections {
			c := choice{value: agent.Name + "/" + name, label: name, detail: "Through the agent " + agent.Name, mark: g.If(!online[agent.Name], ui.Badge("offline"))}
			if agent.Name == state.BuiltIn.Agent {
				c.detail = "A store that the relay reads itself"
			}
			if agent.Status != "revoked" && !seen[c.value] {
				offered, seen[c.value] = append(offered, c), true
			}
		}
	}
	return offered
}

const exampleConnections = `connections:
  erp:
    url: postgres://reader@db1/erp    # or mysql://, sqlserver://, sqlite://
    password: {env: ERP_PASSWORD}
  drop:
    url: file:///srv/exports          # or smb://, sftp://`

func (w *wizard) showConnection() g.Node {
	const mostCards = 24
	agents, err := w.Agents(w.r.Context())
	offered, from := connections(agents), w.Field("from")
	enrolled := slices.ContainsFunc(agents, func(a api.Agent) bool { return a.Name != state.BuiltIn.Agent && a.Status != "revoked" })
	onSite := slices.ContainsFunc(offered, func(c choice) bool { return !strings.HasPrefix(c.value, state.BuiltIn.Agent+"/") })
	again, picker := ui.Button("Look again", ui.Plain, does("stay")), choices(from, "Connection", offered)
	if len(offered) > mostCards {
		listed := options("", "Choose…")
		for _, c := range offered {
			listed = append(listed, ui.Option{Value: c.value, Label: c.value})
		}
		picker = ui.Field("Connection", "", selection(from, listed))
	}
	advice := "An agent runs beside your databases and shares, and dials out to this relay. Add one in another tab, and come back: this form stays as it is."
	if !w.r.may("create-join-token") {
		advice = "An agent runs beside your databases and shares, and dials out to this relay. Ask an admin to add one."
	}
	return g.Group{
		problem(err),
		g.If(!enrolled, ui.Card("", nil, ui.Empty("No agent has joined yet", advice,
			g.If(w.r.may("create-join-token"), h.A(h.Class(string(ui.Plain)), h.Href(addAgentPath), h.Target("_blank"), g.Text("Add an agent"))), again))),
		ui.Card("", nil, picker,
			g.If(enrolled, h.Details(h.ID("more-connections"), g.If(!onSite, g.Attr("open")), h.Summary(g.Text("Is your database or share missing?")), h.Div(h.Class("stack"),
				say("Addresses and passwords stay on site, so a connection is added on the agent's machine, in `agent.yaml` in its data folder. The agent notices without a restart."),
				ui.Code(exampleConnections), ui.Row(again))))),
	}
}

func (w *wizard) checkConnection() error {
	if w.Job().From.Connection == "" {
		return fault.New(fault.Invalid, "no connection is chosen").Fix("Choose one of those below.")
	}
	return nil
}

// proposeLanding gives a new job a folder of its own name, in which it meets no other job's tables.
func (w *wizard) proposeLanding() {
	if all, to := w.Runs.Destinations.List(), &w.Job().To; to.Destination == "" && len(all) > 0 {
		to.Destination, to.Path = all[0].Name, w.Job().Name
	}
}

func (w *wizard) showDestination() g.Node {
	w.proposeLanding()
	var destinations []choice
	for _, d := range w.Runs.Destinations.List() {
		destinations = append(destinations, choice{value: d.Name, label: d.Name, detail: d.URL})
	}
	formats := []choice{
		{value: "delta", label: "Delta", detail: "Tables that take updates and deletes, and keep their versions.", mark: ui.Tag(ui.Good, "Recommended")},
		{value: "parquet", label: "Parquet", detail: "A plain folder of typed files, for any engine."},
		{value: "csv", label: "CSV", detail: "Text, for spreadsheets and older tools."},
		{value: "jsonl", label: "JSON Lines", detail: "One object for each row."},
		{value: "avro", label: "Avro", detail: "Rows, with their schema."},
	}
	if w.Share() {
		formats = append(formats, choice{value: "raw", label: "Files as they are", detail: "Byte for byte, with their names and folders."})
	}
	return g.Group{
		ui.Card("", nil,
			choices(w.Field("destination"), "Destination", destinations),
			ui.Field("Folder", "Each table gets a folder inside this one. Other destinations are added in `relay.yaml`.", input(w.Field("path")))),
		ui.Card("", nil, choices(w.Field("format"), "Format", formats)),
	}
}

func (w *wizard) checkLanding() error {
	w.proposeLanding()
	return w.try(w.Landing())
}

func (w *wizard) showSchedule() g.Node {
	when := w.When()
	days := options("1", "Monday", "2", "Tuesday", "3", "Wednesday", "4", "Thursday", "5", "Friday", "6", "Saturday", "0", "Sunday")
	firings, err := w.Firings(time.Now(), 3)
	var others []string
	for i, trigger := range w.Job().Triggers {
		if i != w.Schedule() {
			others = append(others, trigger.Rule())
		}
	}
	return ui.Card("", nil,
		choices(w.Field("when"), "Run it", []choice{
			{value: draft.Daily, label: "Every day"}, {value: draft.Weekly, label: "Every week"}, {value: draft.Every, label: "At an interval"},
			{value: draft.Cron, label: "By a cron line"}, {value: draft.ByHand, label: "No schedule"},
		}, redraws()),
		g.If(when.Kind == draft.ByHand, ui.Advice("It runs when someone presses Run now, or when a pipeline or the API starts it.")),
		g.If(when.Kind != draft.ByHand, fields(
			g.If(when.Kind == draft.Weekly, ui.Field("On", "", selection(w.Field("day"), days, redraws()))),
			g.If(when.Kind == draft.Daily || when.Kind == draft.Weekly, ui.Field("At", "", input(w.Field("time"), h.Type("time"), h.Data("typed", "")))),
			g.If(when.Kind == draft.Every, ui.Field("Every", "Such as `15m`, `6h`, `1d` or `1mo`.", input(w.Field("every"), h.Data("typed", "")))),
			g.If(when.Kind == draft.Cron, ui.Field("Cron line", "Minute, hour, day, month and weekday.", input(w.Field("cron"), h.Data("typed", "")))),
			ui.Field("Time zone", "", g.Group{input(w.Field("zone"), h.Placeholder("UTC"), h.List("zones"), redraws()), h.DataList(h.ID("zones"))}))),
		g.If(w.problem == nil, problem(err)),
		g.If(len(firings) > 0, ui.Facts(g.Map(numbers(0, len(firings)), func(i int) g.Node {
			return ui.Fact([]string{"Next run", "Then", "And then"}[i], g.Text(firings[i].Format("Mon 2 Jan, 15:04 MST")))
		}))),
		g.If(len(others) > 0, ui.Notice(ui.Neutral, g.Text("Its other triggers stay as they are: "+strings.Join(others, "; ")+"."))),
	)
}

func (w *wizard) checkSchedule() error {
	_, err := w.Firings(time.Now(), 1)
	return err
}
