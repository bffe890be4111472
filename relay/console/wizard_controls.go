package console

import (
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/relay/console/ui"
	"outflow/relay/draft"
)

// does says what a button of the wizard does: a verb, or a verb, a colon and an argument.
func does(action string) g.Node { return g.Group{h.Name("do"), h.Value(action)} }

func toStep(step int) g.Node { return does("step:" + strconv.Itoa(step)) }

// redraws marks a control that the rest of the step depends on.
func redraws() g.Node { return h.Data("submit", "") }

func problem(err error) g.Node {
	if err == nil {
		return nil
	}
	return ui.Problem(err.Error())
}

func say(text string) g.Node { return h.P(ui.Prose(text)) }

func fields(children ...g.Node) g.Node { return h.Div(h.Class("fields"), g.Group(children)) }

func input(f draft.Field, attributes ...g.Node) g.Node {
	return ui.Input(f.Name, f.Value, attributes...)
}

// options takes each value with its label.
func options(pairs ...string) (all []ui.Option) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, ui.Option{Value: pair[0], Label: pair[1]})
	}
	return all
}

// selection always offers the field's own value, or the browser would send another back.
func selection(f draft.Field, offered []ui.Option, attributes ...g.Node) g.Node {
	if !slices.ContainsFunc(offered, func(o ui.Option) bool { return o.Value == f.Value }) {
		offered = append(offered, ui.Option{Value: f.Value, Label: f.Value})
	}
	return ui.Select(f.Name, f.Value, offered, attributes...)
}

// tickBox has a hidden twin, since a box that is not ticked sends nothing.
func tickBox(f draft.Field, attributes ...g.Node) g.Node {
	return g.Group{ui.Hidden(f.Name, ""), h.Input(h.Type("checkbox"), h.Name(f.Name), h.Value(draft.On), g.If(f.Value == draft.On, h.Checked()), g.Group(attributes))}
}

func tick(f draft.Field, label string, attributes ...g.Node) g.Node {
	return h.Label(h.Class("tick"), tickBox(f, attributes...), h.Span(g.Text(label)))
}

// choice is one of a few alternatives that each need a sentence.
type choice struct {
	value, label, detail string
	mark                 g.Node
}

func choices(f draft.Field, legend string, all []choice, attributes ...g.Node) g.Node {
	if f.Value != "" && !slices.ContainsFunc(all, func(c choice) bool { return c.value == f.Value }) {
		all = append(all, choice{value: f.Value, label: f.Value, detail: "As the job has it now."})
	}
	return h.FieldSet(h.Class("choices"), h.Legend(g.Text(legend)), g.Map(all, func(c choice) g.Node {
		return h.Label(
			h.Input(h.Type("radio"), h.Name(f.Name), h.Value(c.value), g.If(c.value == f.Value, h.Checked()), g.Group(attributes)),
			h.Span(h.Strong(g.Text(c.label)), c.mark, ui.Below(c.detail)))
	}))
}

// turner leads through a list inside the form, which a link would leave.
func turner(offset, size, total int) g.Node {
	end := min(offset+size, total)
	turn := func(label string, to int, possible bool) g.Node {
		return ui.Button(label, ui.Plain, does("page:"+strconv.Itoa(max(to, 0))), g.If(!possible, h.Disabled()))
	}
	return g.If(offset > 0 || total > size, h.Nav(h.Class("pager"), h.Aria("label", "Pages"),
		ui.Muted(ui.Count(min(offset+1, end))+"–"+ui.Count(end)+" of "+ui.Count(total)),
		turn("Previous page", offset-size, offset > 0), turn("Next page", end, end < total)))
}

// numbers returns those from one up to another.
func numbers(from, below int) (all []int) {
	for n := from; n < below; n++ {
		all = append(all, n)
	}
	return all
}
