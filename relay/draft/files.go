package draft

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"outflow/internal/fault"
	"outflow/internal/yamlfile"
	"outflow/protocol/spec"
)

func readField(files *spec.Files, kind string) Field {
	read := &files.Read
	if at := map[string]*string{
		"match": &files.Match, "read_format": &read.Format, "encoding": &read.Encoding, "sheet": &read.Sheet, "range": &read.Range, "record": &read.Record,
		"decimal_mark": &read.DecimalMark, "date_order": &read.DateOrder, "file_column": &read.FileColumn, "quote": &read.Quote, "marker": &files.Marker,
	}[kind]; at != nil {
		return trimmed(at)
	}
	switch kind {
	case "delimiter":
		return exact(&read.Delimiter)
	case "header":
		value := ""
		if read.Header != nil {
			value = strconv.FormatBool(*read.Header)
		}
		return setter(value, func(v string) { read.Header = map[string]*bool{"true": new(true), "false": new(false)}[v] })
	case "skip_rows":
		return number(read.SkipRows, func(n *int) { read.SkipRows = n })
	case "skip_footer":
		return number(read.SkipFooter, func(n *int) { read.SkipFooter = n })
	case "years_from":
		var year *int
		if read.YearsFrom != 0 {
			year = &read.YearsFrom
		}
		return number(year, func(n *int) { read.YearsFrom = *cmp.Or(n, new(0)) })
	case "null_values":
		return list(&read.NullValues, read.NullValues)
	case "widths":
		return widthsField(read)
	case "trim":
		return flag(&read.Trim)
	case "allow_missing_columns":
		return flag(&read.AllowMissingColumns)
	case "ignore_extra_columns":
		return flag(&read.IgnoreExtraColumns)
	}
	return Field{}
}

// widthsField has a fixed-width file's columns as NAME:WIDTH or NAME:WIDTH@START, between commas.
func widthsField(read *spec.Read) Field {
	var shown []string
	for _, field := range read.Fields {
		shown = append(shown, strings.TrimSuffix(fmt.Sprint(field.Name, ":", field.Width, "@", field.Start), "@0"))
	}
	return Field{Value: strings.Join(shown, ", "), set: func(typed string) error {
		var fields []spec.FixedField
		for item := range strings.FieldsFuncSeq(strings.TrimSpace(typed), func(r rune) bool { return r == ',' }) {
			name, place, _ := strings.Cut(strings.TrimSpace(item), ":")
			width, start, _ := strings.Cut(place, "@")
			field := spec.FixedField{Name: name}
			var widthErr, startErr error
			field.Width, widthErr = strconv.Atoi(strings.TrimSpace(width))
			if field.Start, startErr = strconv.Atoi(cmp.Or(start, "0")); cmp.Or(widthErr, startErr) != nil {
				return fault.New(fault.Invalid, "%.60q is not a column with its width", item).Fix("Write them like id:6, city:20.")
			}
			fields = append(fields, field)
		}
		read.Fields = fields
		return nil
	}}
}

// Proposed is a type that a file's first rows suggest for a column.
type Proposed struct {
	Type string
	// Needs is what the values do not tell, such as "a decimal mark". Until that is set, the type would fail.
	Needs string
}

// Proposals reads the proposal of a preview, which has one line for each column.
func Proposals(block string) map[string]Proposed {
	proposals := map[string]Proposed{}
	for line := range strings.Lines(strings.TrimPrefix(block, "columns:\n")) {
		var columns map[string]spec.Column
		if yamlfile.Decode("proposal", []byte(line), &columns) != nil {
			continue
		}
		var needs string
		switch comment := line[strings.LastIndexByte(line, '}')+1:]; {
		case strings.Contains(comment, "decimal_mark"):
			needs = "a decimal mark"
		case strings.Contains(comment, "date_order"):
			needs = "a date order, and for years of two digits their first"
		}
		for name, column := range columns {
			proposals[name] = Proposed{column.Type, needs}
		}
	}
	return proposals
}

// Accept gives the proposed types to the columns that have none, but for those that could be read in two ways.
func (d *Draft) Accept(entry int, proposals map[string]Proposed) {
	for name, proposed := range proposals {
		if proposed.Needs == "" {
			d.changeColumn(entry, name, func(c *spec.Column) { c.Type = cmp.Or(c.Type, proposed.Type) })
		}
	}
}
