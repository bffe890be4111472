package console

import (
	"cmp"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
)

func (c *console) addLake() {
	c.handle("GET /lake", access.View, c.lake)
	c.handle("GET /lake/{destination}", access.View, c.tableView("", c.schema))
	c.handle("GET /lake/{destination}/versions", access.View, c.tableView("/versions", c.versions))
	c.handle("GET /lake/{destination}/sample", "sample-table", c.tableView("/sample", c.sample))
	c.handle("GET /lineage", access.View, c.lineage)
}

func (c *console) lake(r *request) (page, error) {
	stale, view := r.query("stale") != "", c.writtenTables
	if stale {
		view = c.staleTables
	}
	list, err := view(r)
	return page{title: "Lake", section: "lake", lead: g.Text("The tables that runs have written."), body: g.Group{
		ui.Tabs("Tables", ui.Tab{Label: "All tables", Address: "/lake", Current: !stale}, ui.Tab{Label: "Stale", Address: "/lake?stale=1", Current: stale}),
		list,
	}}, err
}

func (c *console) writtenTables(r *request) (g.Node, error) {
	found, err := c.Store.WrittenTables(r.Context(), r.query("q"), r.number("offset"), pageSize)
	list := ui.Table([]string{"Table", "~From", "~Job", "Last written"}, found.Tables, func(table api.WrittenTable) []g.Node {
		last := table.Writers[0]
		return []g.Node{c.placeLink(table.Table), ui.Muted(ui.Shorten(strings.Join(last.Inputs, ", "), 80)), g.Text(last.Job), h.A(h.Href(runURL(last.Run)), ui.Ago(last.At))}
	})
	return g.Group{
		ui.Filters(ui.Search("q", r.query("q"), "Find a table")),
		ui.Card("", nil, cmp.Or(noTables(r, found), list), r.pager(len(found.Tables), found.Total)),
	}, err
}

// noTables is nil unless the page is empty.
func noTables(r *request, found api.LakePage) g.Node {
	switch {
	case len(found.Tables) > 0:
		return nil
	case r.query("q") != "" || found.Total > 0:
		return ui.Empty("No table matches", "Try a shorter part of its name.", ui.LinkButton(r.URL.Path, "Show all tables"))
	}
	return ui.Empty("No table has been written yet", "A table appears here once a copy has committed it.", newCopyButton(r))
}

func (c *console) staleTables(r *request) (g.Node, error) {
	stale, err := c.StaleTables(r.Context(), "", r.query("after"), pageSize+1)
	var next string
	if len(stale) > pageSize {
		stale = stale[:pageSize]
		next = r.with("after", stale[pageSize-1].Table)
	}
	if len(stale) == 0 {
		return ui.Card("", nil, ui.Empty("No table is stale", "A table is stale once its job's schedule, or its `stale_after`, says that it should have been written again.")), err
	}
	return ui.Card("", nil, staleTable(stale), r.cursorPager("after", next)), err
}

func staleTable(stale []api.StaleTable) g.Node {
	return ui.Table([]string{"Table", "Job", "Up to date", "~Went stale", "~Last try"}, stale, func(table api.StaleTable) []g.Node {
		destination, path, _ := strings.Cut(table.Table, "/")
		name, fresh := ui.Link(tableURL(destination, path), table.Table), ui.Ago(table.FreshAt)
		if table.FreshAt.IsZero() {
			name, fresh = h.Strong(g.Text(table.Table)), ui.Muted("Never")
		}
		return []g.Node{name, ui.Link(jobURL(table.Job), table.Job), fresh, ui.Ago(table.StaleAt), ui.Link(runURL(table.Run), "Open the run")}
	})
}

// placeURL returns the page of DESTINATION/PATH, or "" if that is in no destination.
func (c *console) placeURL(name string) string {
	destination, path, _ := strings.Cut(name, "/")
	if c.Runs.Destinations.Check(destination) != nil {
		return ""
	}
	return tableURL(destination, path)
}

func (c *console) placeLink(name string) g.Node {
	return ui.Link(cmp.Or(c.placeURL(name), lineageURL(name)), name)
}
