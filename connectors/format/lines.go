package format

import (
	"outflow/connectors/format/delimited"
	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// addLines adds a run of plain lines of delimited text, and reports whether there was one.
func (l *loader) addLines() (added bool, err error) {
	table := l.file.table
	if table == nil || !table.Steady() || !l.runs.Due() {
		return false, nil
	}
	lines, rows := l.file.scanner.Lines(len(l.file.Columns), l.into.Room(0)), 0
	for _, first := range lines.Fields(0) {
		if !table.Ordinary(lines.Text[first.Start:][:first.Size]) {
			break
		}
		rows++
	}
	lines.Count = rows
	size := lines.Size() + rows*len(l.fileName)
	if size > l.into.MaxRowBytes() {
		rows = 0
	}
	// What the columns learn from these lines must not bear on the first of them, if they are read again.
	l.styles = l.styles[:0]
	added, err = l.runs.Add(l.into, rows, size, func(i int, column *batch.Column) bool {
		if i < len(l.places) {
			l.styles = append(l.styles, l.converters[i].style)
			return l.converters[i].appendFields(column, lines, l.places[i])
		}
		l.addOrigin(i, lines.First, rows)
		return true
	})
	if added {
		l.file.scanner.Skip(lines)
		return true, err
	}
	for i, style := range l.styles {
		l.converters[i].style = style
	}
	return false, nil
}

// appendFields adds each line's field at the place, or NULL for -1, and reports whether all fit.
func (c *converter) appendFields(column *batch.Column, lines *delimited.Lines, place int) bool {
	if place < 0 {
		for range lines.Count {
			column.AppendNull()
		}
		return true
	}
	for fields, many := lines.Fields(place), c.many; len(fields) > 0; {
		if many != nil && fields[0].Size > 0 {
			if added := many(column, lines.Text, fields); added > 0 {
				fields = fields[added:]
				continue
			}
			many = nil
		}
		text := lines.Text[fields[0].Start:][:fields[0].Size]
		if (c.quick == nil || len(text) == 0 || !c.quick(column, text)) && c.appendCell(column, &record.Value{Kind: lines.Kind(fields[0]), Text: text}) != nil {
			return false
		}
		fields = fields[1:]
	}
	return true
}
