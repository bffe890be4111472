package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/access"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
)

const listedAtOnce, previewRows = 15, 8

// Names travel escaped, since a browser would respell a line end in one.
func unescaped(values ...string) (names []string) {
	for _, value := range values {
		if name, err := url.QueryUnescape(value); err == nil {
			names = append(names, name)
		}
	}
	return names
}

func withName(verb, name string) g.Node { return does(verb + ":" + url.QueryEscape(name)) }

// search takes a pattern too, and on a share a folder.
func (w *wizard) search(offset, limit int) (api.Listing, error) {
	request := spec.Browse{Tables: spec.Tables{From: w.Job().From}, Search: strings.TrimSpace(w.posted("search")), Offset: offset, Limit: limit}
	if share := w.posted("share") != ""; strings.ContainsAny(request.Search, "*?") && !share {
		request.Pattern, request.Search = request.Search, ""
	} else if share && (strings.ContainsAny(request.Search, "*?") || strings.HasSuffix(request.Search, "/")) {
		request.Pattern, request.Search = spec.Quoted(request.Search), ""
	}
	return w.Browse(w.r.Context(), request)
}

func (w *wizard) takeChoices() error {
	if w.posted("search") != w.posted("searched") {
		w.offset = 0
	}
	picked := unescaped(w.r.PostForm["pick"]...)
	w.Remove(slices.DeleteFunc(unescaped(w.r.PostForm["listed"]...), func(name string) bool { return slices.Contains(picked, name) })...)
	if pattern := strings.TrimSpace(w.posted("pattern")); pattern != "" && (w.verb == "pattern" || w.verb == "step" || w.verb == "stay") {
		picked = append(picked, pattern)
	}
	switch w.verb {
	case "add":
		picked = append(picked, unescaped(w.argument)...)
	case "all":
		listing, err := w.search(0, spec.MaxTables)
		if err != nil {
			return err
		}
		for _, table := range listing.Tables {
			if table.Kind != string(source.Partition) { // its rows come with its parent
				picked = append(picked, entryName(table))
			}
		}
	}
	err := w.Add(w.posted("share") != "", picked...)
	switch w.verb {
	case "remove":
		w.Remove(unescaped(w.argument)...)
	case "clear":
		w.Job().Tables, w.Job().Files = nil, nil
	}
	return err
}

func entryName(table api.SourceTable) string {
	if table.Kind == string(source.File) {
		return string(spec.Exactly(table.Name))
	}
	return table.Name
}

func (w *wizard) checkData() error {
	if w.Job().Entries() == 0 {
		return fault.New(fault.Invalid, "nothing is chosen").Fix("Tick at least one line of the list, or add a pattern.")
	}
	return w.Add(w.posted("share") != "" || w.posted("searchable") == "" && w.Share(), w.Label(0)) // which fails for entries of the other kind
}

func (w *wizard) showData() g.Node {
	listing, err := w.search(w.offset, listedAtOnce)
	if err != nil {
		listing.Share = w.posted("share") != "" || w.Share()
	}
	noun, hint, example := "table", "Every table that matches, now or later.", "sales.*"
	if listing.Share {
		noun, hint, example = "file", "Every file that matches, now or later, becomes part of one table.", "exports/**/*.csv"
	}
	search := w.posted("search")
	return g.Group{
		g.If(listing.Share, ui.Hidden("share", draft.On)), g.If(err == nil, ui.Hidden("searchable", draft.On)), ui.Hidden("searched", search),
		g.Iff(w.verb == "preview", func() g.Node { return w.previewOfListed(listing.Share) }),
		h.Div(h.Class("picker"),
			ui.Card("", nil,
				ui.Row(ui.Input("search", search, h.Type("search"), h.Placeholder("Search "+noun+"s"), h.Aria("label", "Search "+noun+"s"), h.Data("typed", "")),
					g.If(listing.Total > 1 && !listing.Share, ui.Button("Choose all "+ui.Count(listing.Total), ui.Plain, does("all")))),
				problem(err), g.If(err != nil, ui.Row(ui.Button("Try again", ui.Plain, does("stay")))),
				g.If(listing.Partial, ui.Notice(ui.Warn, say("The share has more files than were searched. Type a folder, such as `exports/`, to look only there."))),
				g.If(err == nil, w.listed(listing, noun, search)),
				turner(w.offset, listedAtOnce, listing.Total)),
			ui.Card("Chosen: "+ui.Count(w.Job().Entries()), g.If(w.Job().Entries() > 1, ui.Button("Remove all", ui.Quiet, does("clear"))),
				w.chosen(),
				ui.Field("Or by a pattern", hint, ui.Row(ui.Input("pattern", w.untakenPattern(), h.Placeholder(example)), ui.Button("Add", ui.Plain, does("pattern")))))),
	}
}

func (w *wizard) untakenPattern() string {
	if pattern := w.posted("pattern"); !w.Chosen()[strings.TrimSpace(pattern)] {
		return pattern
	}
	return ""
}

func (w *wizard) listed(listing api.Listing, noun, search string) g.Node {
	switch {
	case listing.Total == 0 && search != "":
		return ui.Empty("No "+noun+" matches", "Try fewer letters.")
	case listing.Total == 0:
		return ui.Empty("The connection offers no "+noun+"s", "Its login may lack the right to read them, or `allow` in the agent's `agent.yaml` may leave them out.")
	}
	headings, chosen := []string{"Name", "~Kind", "~#Rows, about", "#"}, w.Chosen()
	if listing.Share {
		headings = []string{"Name", "~#Size", "~Changed", "#"}
	}
	return ui.Table(headings, listing.Tables, func(table api.SourceTable) []g.Node {
		name := entryName(table)
		box := h.Label(h.Class("tick"), ui.Hidden("listed", url.QueryEscape(name)),
			h.Input(h.Type("checkbox"), h.Name("pick"), h.Value(url.QueryEscape(name)), g.If(chosen[name], h.Checked()), redraws()), h.Span(g.Text(table.Name)))
		preview := ui.Button("Preview", ui.Quiet, withName("preview", name), h.Aria("label", "Preview "+table.Name))
		if siblings := draft.Siblings(table.Name); listing.Share {
			alike := ui.Button("All like it", ui.Quiet, withName("add", siblings), h.Title("Choose "+siblings+", which takes later files too"))
			return []g.Node{box, g.Text(ui.Bytes(table.Size)), ui.Ago(table.Modified), h.Div(h.Class("verbs"), alike, preview)}
		}
		return []g.Node{box, g.Text(ui.Capital(table.Kind)), g.If(table.RowsEstimated > 0, g.Text(ui.Count(table.RowsEstimated))), preview}
	})
}

func (w *wizard) chosen() g.Node {
	const most = 12
	entries := w.Job().Entries()
	if entries == 0 {
		return ui.Advice("Tick what the job should copy.")
	}
	// The latest, so that a tick is seen to arrive.
	return h.Ul(h.Class("chosen"),
		g.If(entries > most, h.Li(ui.Muted(ui.Count(entries-most)+" others, and:"))),
		g.Map(numbers(max(entries-most, 0), entries), func(entry int) g.Node {
			return h.Li(h.Span(g.Text(w.Label(entry))), ui.Button("Remove", ui.Quiet, withName("remove", w.Label(entry)), h.Aria("label", "Remove "+w.Label(entry))))
		}))
}

func (w *wizard) previewOfListed(share bool) g.Node {
	name := cmp.Or(unescaped(w.argument)...)
	preview, err := w.preview(name, share, nil)
	if err != nil && share {
		err = fault.New(fault.KindOf(err), "%w", err).Fix("You can still choose it: how files are read is set under Mapping.")
	}
	return previewCard(name, preview, err, ui.Button("Close", ui.Quiet, does("close")))
}

func (w *wizard) preview(name string, share bool, read *spec.Read) (api.Preview, error) {
	request := spec.Preview{From: w.Job().From, Table: name, Rows: previewRows, Read: read}
	if share {
		request.Table = spec.Quoted(name)
	}
	access.Note(w.r.Context(), "%s of %s", name, request.From)
	return w.Preview(w.r.Context(), request)
}

func previewCard(name string, preview api.Preview, err error, closer g.Node) g.Node {
	return h.Div(h.ID("preview"), h.TabIndex("-1"), ui.Card("First rows of "+cmp.Or(preview.File, name), closer,
		problem(err),
		g.If(err == nil && len(preview.Rows) == 0, ui.Advice("It has no rows.")),
		g.If(len(preview.Columns) > 0, ui.Rows(preview.Columns, preview.Rows))))
}
