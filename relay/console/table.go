package console

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/console/ui"
)

// tableView puts one of a table's views under its heading and tabs. They stay in place if the view fails.
func (c *console) tableView(current string, view func(*request, spec.To, *int64) (g.Node, error)) func(*request) (page, error) {
	return func(r *request) (page, error) {
		place := spec.To{Destination: r.PathValue("destination"), Path: r.query("path")}
		if err := cmp.Or(place.ValidatePlace(), c.Runs.Destinations.Check(place.Destination)); err != nil {
			return page{}, err
		}
		name := place.Destination + "/" + place.Path
		p := page{title: name, section: "lake", crumbs: []ui.Crumb{{Label: "Lake", Address: "/lake"}}, actions: ui.LinkButton(lineageURL(name), "Lineage")}
		var version *int64
		if r.query("version") != "" {
			number, err := strconv.ParseUint(r.query("version"), 10, 63)
			if err != nil {
				return page{}, fault.New(fault.Invalid, "%.40q is not a table's version", r.query("version")).Fix("Choose one from the table's versions.")
			}
			version = new(int64(number))
			p.badge = g.Group{ui.Tag(ui.Neutral, "Version "+ui.Count(*version)), ui.Link(r.with("version", ""), "Show the latest")}
		}
		tab := func(label, suffix string) ui.Tab {
			return ui.Tab{Label: label, Address: viewURL(place, suffix, version), Current: suffix == current}
		}
		tabs := []ui.Tab{tab("Schema", ""), tab("Versions", "/versions")}
		if r.may("sample-table") {
			tabs = append(tabs, tab("Sample", "/sample"))
		}
		content, err := view(r, place, version)
		if err != nil {
			content, p.status = ui.Problem(err.Error()), api.HTTPStatus(err)
		}
		p.body = g.Group{ui.Tabs("Views", tabs...), content}
		return p, nil
	}
}

func viewURL(place spec.To, suffix string, version *int64) string {
	query := url.Values{"path": {place.Path}}
	if version != nil {
		query.Set("version", strconv.FormatInt(*version, 10))
	}
	return "/lake/" + url.PathEscape(place.Destination) + suffix + "?" + query.Encode()
}

// otherFormat reports whether Delta's error comes of a table that is there, but in another format.
func (c *console) otherFormat(r *request, place spec.To, err error) (columns []api.LakeColumn, is bool) {
	if kind := fault.KindOf(err); kind != fault.NotFound && kind != fault.Invalid {
		return nil, false
	}
	if _, err := c.ShowTable(r.Context(), place, api.Moment{}); err == nil {
		return nil, false
	}
	columns, err = c.Columns(r.Context(), place)
	return columns, err == nil
}

func (c *console) schema(r *request, place spec.To, version *int64) (g.Node, error) {
	table, err := c.ShowTable(r.Context(), place, api.Moment{Version: version})
	if columns, is := c.otherFormat(r, place, err); is {
		return columnsCard(columns), nil
	}
	rows := ui.None
	if table.Rows != nil {
		rows = ui.Count(*table.Rows)
	}
	return g.Group{
		ui.Stats(
			ui.Stat{Label: "Rows", Value: rows}.Node(),
			ui.Stat{Label: "Size", Value: ui.Bytes(table.Bytes)}.Node(),
			ui.Stat{Label: "Files", Value: ui.Count(table.Files)}.Node(),
			ui.Stat{Label: "Version", Value: ui.Count(table.Version)}.Node()),
		ui.Card("", nil, ui.Facts(
			ui.Fact("Written", ui.Time(table.At)),
			ui.Fact("Fed by", g.If(table.Source != "", g.Text(table.Source))),
			ui.Fact("Partitioned by", g.Text(cmp.Or(strings.Join(table.PartitionBy, ", "), ui.None))),
			ui.Fact("Format", g.Text("Delta, protocol "+table.Protocol)),
			ui.Fact("Features", g.If(len(table.Features) > 0, g.Text(strings.Join(table.Features, ", ")))))),
		columnsCard(table.Columns),
	}, err
}

func columnsCard(columns []api.LakeColumn) g.Node {
	if len(columns) == 0 {
		return ui.Card("", nil, ui.Empty("No columns", "This folder holds files as they were on the share."))
	}
	return ui.Card("Columns", ui.Muted(ui.Count(len(columns))), ui.Table([]string{"Name", "Type"}, columns, func(column api.LakeColumn) []g.Node {
		return []g.Node{g.Group{g.Text(column.Name), g.If(column.Original != "", ui.Below("In the source: "+column.Original))}, ui.Mono(column.Type)}
	}))
}

func (c *console) versions(r *request, place spec.To, _ *int64) (g.Node, error) {
	versions, err := c.TableHistory(r.Context(), place, cmp.Or(int64(r.number("before")), math.MaxInt64), pageSize+1)
	if _, is := c.otherFormat(r, place, err); is {
		return ui.Card("", nil, ui.Empty("No versions are kept here", "Only a Delta table keeps them. Copy with `format: delta` to be able to go back.")), nil
	}
	var older string
	if len(versions) > pageSize {
		versions = versions[:pageSize]
		older = r.with("before", strconv.FormatInt(versions[pageSize-1].Version, 10))
	}
	return ui.Card("", nil, ui.Table([]string{"Version", "Written", "Operation", "~By", "~#Files added", "~#Files removed"}, versions, func(v api.TableVersion) []g.Node {
		by := ui.Muted(v.Engine)
		if id := runOfCommit(v.Commit); id != "" {
			by = ui.Link(runURL(id), "Run "+id)
		}
		return []g.Node{
			ui.Link(viewURL(place, "", &v.Version), "Version "+ui.Count(v.Version)), ui.Time(v.At), g.Text(ui.Capital(strings.ToLower(v.Operation))), by,
			g.Text(ui.Count(v.FilesAdded)), g.Text(ui.Count(v.FilesRemoved)),
		}
	}), r.cursorPager("before", older)), err
}

// runOfCommit returns the id that a commit's starts with, or "" if no run made it.
func runOfCommit(commit string) string {
	if id, _, _ := strings.Cut(commit, "_"); runID.MatchString(id) {
		return id
	}
	return ""
}

var runID = regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]+$`)

func (c *console) sample(r *request, place spec.To, version *int64) (g.Node, error) {
	sample, err := c.Sample(r.Context(), spec.Place{Store: place.Destination, Path: place.Path, Version: version}, pageSize)
	if _, is := c.otherFormat(r, place, err); is && version == nil && slices.Contains(c.Readable, place.Destination) {
		return ui.Card("", nil, ui.Empty("Only Delta and Parquet tables have a sample", "To look into one of this table's files, use `outflow preview relay/"+place.Destination+" PATH`.")), nil
	}
	if err == nil && len(sample.Rows) == 0 {
		return ui.Card("", nil, ui.Empty("The table is empty", "This version has its columns, and no rows.")), nil
	}
	extent := "All " + ui.Counted(len(sample.Rows), "row")
	if sample.More {
		extent = "The first " + ui.Counted(len(sample.Rows), "row") + ", in the order of the table's files"
	}
	return ui.Card("", ui.Muted(extent), ui.Rows(sample.Columns, sample.Rows)), err
}
