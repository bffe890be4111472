package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
	"outflow/relay/expression"
)

// Each column has four values in the form, and the server reads a form of at most 10,000.
const columnsAtOnce = 200

func (w *wizard) showMapping() g.Node {
	if w.Job().Entries() == 0 {
		return ui.Advice("Nothing is chosen yet.")
	}
	if w.posted("entry") != w.posted("mapped") {
		w.offset = 0
	}
	var entries []ui.Option
	for entry := range w.Job().Entries() {
		entries = append(entries, ui.Option{Value: strconv.Itoa(entry), Label: w.Label(entry)})
	}
	source, hint := "Table", "Inside "+placeName(w.Job().To)+". `{schema}` and `{table}` stand for the source's names."
	if w.Share() {
		source, hint = "Files", "Inside "+placeName(w.Job().To)+"."
	}
	parsed := w.Format() != spec.Raw
	landing := ui.Card("", nil, ui.Hidden("mapped", strconv.Itoa(w.entry)), fields(
		ui.Field(fmt.Sprintf("%s (%s of %s)", source, ui.Count(w.entry+1), ui.Count(len(entries))), "", ui.Select("entry", strconv.Itoa(w.entry), entries, redraws())),
		ui.Field("Lands in the folder", hint, input(w.EntryField(w.entry, "as"))),
		g.If(parsed, ui.Field("If a value does not fit its type", "", selection(w.EntryField(w.entry, "on_unfit"),
			options("fail", "Fail, and name the row", "reject", "Set the row aside, and go on", "set_null", "Store NULL", "text", "Land such columns as text"))))))
	switch {
	case !parsed:
		return g.Group{landing, ui.Advice("The files are kept as they are, so there are no columns to map.")}
	case w.Share():
		return g.Group{landing, w.fileMapping()}
	case !w.Single(w.entry):
		var named []api.PreviewColumn
		for _, name := range slices.Sorted(maps.Keys(w.Job().Settings(w.entry).Columns)) {
			named = append(named, api.PreviewColumn{Name: name})
		}
		return g.Group{landing, ui.Card("Columns", nil,
			ui.Advice("This entry's columns are known only when it runs. To map those of one table that a pattern matches, tick that table under Data too."), w.columns(named, nil))}
	}
	advice := w.advise(false, w.entry)(w.entry)
	return g.Group{
		landing,
		g.Iff(w.verb == "preview", func() g.Node {
			preview, err := w.preview(w.Table(w.entry), false, nil)
			return previewCard(w.Table(w.entry), preview, err, ui.Button("Close", ui.Quiet, does("close")))
		}),
		ui.Card("Columns", ui.Button("Preview", ui.Plain, does("preview")), problem(cmp.Or(w.noAdvice, advice.Unreadable.Err())), w.columns(advice.Columns, nil)),
	}
}

func placeName(to spec.To) string {
	if to.Path == "" {
		return to.Destination
	}
	return to.Destination + "/" + to.Path
}

func (w *wizard) fileMapping() g.Node {
	files := w.Job().Files[w.entry]
	preview, err := w.preview(files.Match, true, &files.Read)
	proposals := draft.Proposals(preview.Proposal)
	if w.verb == "accept" {
		w.Accept(w.entry, proposals)
	}
	open := 0
	for name, proposed := range proposals {
		if proposed.Needs == "" && w.Column(w.entry, name).Type == "" {
			open++
		}
	}
	return g.Group{
		w.readSettings(files.Read),
		previewCard(files.Match, preview, err, nil),
		g.If(len(preview.Columns) > 0, ui.Card("Columns", g.If(open > 0, ui.Button("Use the proposed types", ui.Plain, does("accept"))),
			g.If(open > 0, ui.Advice("A column of a text file lands as text unless it is given a type. The proposals come from the first rows of one file, and leave codes such as 00450 as they are.")),
			w.columns(preview.Columns, proposals))),
	}
}

func (w *wizard) readSettings(read spec.Read) g.Node {
	text := func(kind, label, placeholder string) g.Node {
		return ui.Field(label, "", input(w.EntryField(w.entry, kind), h.Placeholder(placeholder), redraws()))
	}
	pick := func(kind, label string, pairs ...string) g.Node {
		return ui.Field(label, "", selection(w.EntryField(w.entry, kind), options(pairs...), redraws()))
	}
	box := func(kind, label string) g.Node { return tick(w.EntryField(w.entry, kind), label, redraws()) }
	return ui.Card("How the files are read", nil,
		h.Div(h.Class("fields small"),
			pick("read_format", "Format", "", "By the extension", "csv", "CSV", "tsv", "TSV", "fixed", "Fixed width", "json", "JSON", "jsonl", "JSON Lines", "xml", "XML", "xlsx", "Excel", "avro", "Avro", "parquet", "Parquet"),
			pick("encoding", "Encoding", "", "UTF-8", "windows-1252", "Windows-1252", "windows-1250", "Windows-1250", "windows-1251", "Windows-1251", "iso-8859-15", "ISO 8859-15",
				"utf-16le", "UTF-16", "ibm850", "DOS 850", "ibm037", "EBCDIC 037", "shift_jis", "Shift JIS", "gb18030", "GB 18030", "big5", "Big5", "euc-kr", "EUC-KR"),
			pick("delimiter", "Delimiter", "", "Detect it", "comma", "Comma", "semicolon", "Semicolon", "tab", "Tab", "bar", "Bar", "space", "Space"),
			pick("header", "Header row", "", "As is usual", "true", "Yes", "false", "No"),
			pick("decimal_mark", "Decimal mark", "", "Detect it", "point", "Point: 1,234.5", "comma", "Comma: 1.234,5"),
			pick("date_order", "Date order", "", "Detect it", "dmy", "Day, month, year", "mdy", "Month, day, year", "ymd", "Year, month, day")),
		g.If(read.Format == "fixed" || len(read.Fields) > 0, text("widths", "Columns and their widths", "id:6, city:20")),
		h.Details(h.ID("more-reading"), h.Summary(g.Text("More settings: sheets, records, lines to skip, missing columns")), h.Div(h.Class("stack"),
			h.Div(h.Class("fields small"),
				text("sheet", "Excel sheet", "The only one"), text("range", "Excel cells", "B3:F"), text("record", "JSON or XML records", "orders/order"),
				text("skip_rows", "Lines above the header", "Detect them"), text("skip_footer", "Rows to drop at the end", "0"), text("quote", "Quote", `"`),
				text("null_values", "Texts that mean NULL", "NA, -"), text("years_from", "Two-digit years start at", "1950"),
				text("file_column", "Column for the file's name", "None"), text("marker", "Wait for a marker file", "{name}.done")),
			ui.Row(box("trim", "Trim spaces"), box("allow_missing_columns", "Allow missing columns"), box("ignore_extra_columns", "Ignore extra columns")))),
	)
}

func (w *wizard) columns(columns []api.PreviewColumn, proposals map[string]draft.Proposed) g.Node {
	if len(columns) == 0 {
		return nil
	}
	types := []string{"text", "int32", "int64", "decimal(18,2)", "float64", "boolean", "date", "timestamp", "timestamp_ntz", "binary"}
	w.offset = min(w.offset, len(columns)-1)
	return g.Group{
		h.DataList(h.ID("types"), g.Map(types, func(name string) g.Node { return h.Option(h.Value(name)) })),
		ui.Table([]string{"Copy", "Name in the lake", "Type"}, columns[w.offset:min(w.offset+columnsAtOnce, len(columns))], func(c api.PreviewColumn) []g.Node {
			field := func(kind string) draft.Field { return w.ColumnField(w.entry, c.Name, kind) }
			var proposal string
			if proposed, has := proposals[c.Name]; has && proposed.Needs != "" {
				proposal = "Proposed: " + proposed.Type + ", once you set " + proposed.Needs
			} else if has && field("type").Value != proposed.Type {
				proposal = "Proposed: " + proposed.Type
			}
			return []g.Node{
				h.Label(h.Class("tick"), tickBox(field("copied")), h.Span(g.Text(c.Name), ui.Below(c.SourceType))),
				input(field("rename"), h.Placeholder(c.Name), h.Aria("label", "Name for "+c.Name)),
				g.Group{input(field("type"), h.Placeholder(c.Type), h.List("types"), h.Aria("label", "Type for "+c.Name)), ui.Below(proposal)},
			}
		}),
		turner(w.offset, columnsAtOnce, len(columns)),
	}
}

func (w *wizard) checkMapping() error {
	if err := w.try(w.AsFullCopy()); err != nil {
		return err
	}
	job, users := w.Job(), map[string]int{}
	for entry := range job.Entries() {
		var name spec.Name
		if pattern, err := spec.ParsePattern(w.Table(entry)); w.Single(entry) && err == nil && pattern.Schema != nil {
			name = spec.Name{Schema: pattern.Schema.Text, Table: pattern.Table.Text}
		} else if !w.Share() {
			continue
		}
		folder, err := job.Folder(entry, name)
		if other, taken := users[folder]; taken && err == nil && w.Format() != spec.Raw && !expression.In(folder) {
			w.entry = entry
			return fault.New(fault.Invalid, "%s and %s would both land in %s", w.Label(other), w.Label(entry), folder).Fix("Give one of them another folder.")
		}
		users[folder] = entry
	}
	return nil
}
