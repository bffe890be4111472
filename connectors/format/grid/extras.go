package grid

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"outflow/connectors/format/record"
)

// Rows of units and of totals have the shape of data, and in text columns nothing else would refuse them.

var totalLabels = []string{"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totaal", "totale"}

func isTotalLabel(cell *record.Value) bool {
	text := cell.Text
	if len(text) < 3 || len(text) > 16 || text[0]|0x20 != 't' && text[0]|0x20 != 's' && text[0]|0x20 != 'g' {
		return false
	}
	var folded [16]byte
	letters := folded[:0]
	for _, c := range text {
		if c != ' ' && c != ':' {
			letters = append(letters, c|0x20)
		}
	}
	return slices.Contains(totalLabels, string(letters))
}

// checkTotal refuses a row that starts with a label such as Total if only numbers follow, and it is the last and the only such row.
func (t *Table) checkTotal(cells []record.Value) ([]record.Value, error) {
	rest := cells[1:]
	if !slices.ContainsFunc(rest, shown) || slices.ContainsFunc(rest, func(v record.Value) bool { return shown(v) && v.Kind != record.Broken && !hasDigit(v) }) {
		return cells, nil
	}
	cells, t.line = record.Clone(cells), t.Line()
	for t.pending == nil && !t.hasRows(0) {
		t.readAhead(t.Settings.KeepEmptyRows && len(t.ahead) < sampledRows)
	}
	if t.hasRows(0) || !errors.Is(t.pending, io.EOF) {
		t.totalsAreData = true
		return cells, nil
	}
	return nil, &record.BadRow{Reason: "the last row looks like a total of the others", Fields: cells,
		Remedy: "Set `read.skip_footer: 1` to leave it out, or `read.skip_footer: 0` to keep it."}
}

func hasDigit(cell record.Value) bool { return bytes.ContainsAny(cell.Text, "0123456789") }

// unitsLine returns the line of the first row under the header if it has only words where the rows below have only numbers, or 0.
func unitsLine(header row, rows []row, nulls []string) int64 {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return empty(r.cells) })
	if len(rows) < 3 || slices.ContainsFunc(rows[0].cells, hasDigit) {
		return 0
	}
	words, over := 0, 0
	for i, cell := range rows[0].cells {
		if !shown(cell) || slices.Contains(nulls, string(cell.Text)) {
			continue
		}
		if words++; !slices.ContainsFunc(rows[1:], func(r row) bool { return i >= len(r.cells) || !looksLikeValue(r.cells[i]) }) {
			over++
		}
	}
	// After a gap, one such word suggests that this is the header, under a title as wide as the table.
	if over == 0 || over < words && over < 2 && rows[0].line == header.line+1 || len(rows[0].cells) < 2 {
		return 0
	}
	return rows[0].line
}
