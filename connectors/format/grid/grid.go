// Package grid finds the table in rows of cells, as people lay it out in text files and on sheets:
// under a title, between empty rows and columns, and above a footer.
package grid

import (
	"errors"
	"io"
	"slices"

	"outflow/connectors/format/record"
	"outflow/protocol/spec"
)

// The sample in which the header is sought.
const (
	sampledRows  = 200
	sampledBytes = 2 << 20
	cellBytes    = 100 // what a cell takes beside its text
)

// Options say how to find the table.
type Options struct {
	Settings spec.Read
	// Expected has names that the header probably holds.
	Expected []string
	// Sheet says that rows end with their last value, and that empty ones may be absent.
	Sheet bool
	// Overflow is the remedy for a row of text with too many fields.
	Overflow string
}

type row struct {
	cells []record.Value
	line  int64
	sheet bool
}

// Table is a record.Reader of the rows under the header.
type Table struct {
	Options
	rows    record.Reader
	ahead   []row // read, and not yet returned
	pending error // what follows them
	line    int64 // of the last row, if it came from ahead

	header      []record.Value
	left, right int // the table's cells
	most        int // the fields that a row may have
	footer      int
	units       int64 // the line of a row that looks like a second header
	// totalsAreData says that a row labelled as a total has had others after it.
	totalsAreData bool
	padded        []record.Value
}

// Open finds the header. It returns io.EOF if there are no rows at all.
func Open(rows record.Reader, options Options) (*Table, *record.Source, error) {
	t := &Table{Options: options, rows: rows}
	if t.Settings.SkipFooter != nil {
		t.footer = *t.Settings.SkipFooter
	}
	for size := 0; t.pending == nil && len(t.ahead) < sampledRows && (size < sampledBytes || len(t.ahead) < 2); {
		size += t.readAhead(len(t.ahead) > 0 || t.Settings.KeepEmptyRows && !t.headed())
	}
	if len(t.ahead) == 0 {
		if errors.Is(t.pending, io.EOF) {
			return nil, nil, io.EOF
		}
		return nil, nil, &record.LineError{Line: rows.Line(), Err: t.pending}
	}
	source := &record.Source{Reader: t, Unit: "line"}
	names, err := t.takeHeader(source)
	if err != nil {
		return nil, nil, err
	}
	if source.Columns, err = name(names); err != nil {
		return nil, nil, err
	}
	for _, r := range t.ahead {
		if cells, err := t.shape(r.cells); err == nil {
			source.Sample = append(source.Sample, slices.Clone(cells))
		}
	}
	return t, source, nil
}

func (t *Table) headed() bool {
	return len(t.Settings.Names) == 0 && (t.Settings.Header == nil || *t.Settings.Header)
}

// readAhead adds a row to ahead, and returns its size.
func (t *Table) readAhead(keepEmpty bool) (size int) {
	cells, err := t.rows.Next()
	if t.pending = err; err != nil || !keepEmpty && empty(cells) {
		return 0
	}
	t.ahead = append(t.ahead, row{record.Clone(cells), t.rows.Line(), t.Sheet})
	for i := range cells {
		size += cellBytes + len(cells[i].Text)
	}
	return size
}

func count(cells []record.Value) int { return len(cells) }

// takeHeader removes the header and all above it from ahead, and returns the names of the columns.
func (t *Table) takeHeader(source *record.Source) (names []string, err error) {
	if !t.headed() {
		if names = t.Settings.Names; len(names) == 0 {
			width := usual(t.ahead, count)
			for _, r := range t.ahead {
				if t.Sheet || t.Settings.PadShortRows {
					width = max(width, len(r.cells))
				}
			}
			names = make([]string, max(width, 1))
		}
		t.right, t.most = len(names), max(len(names), usual(t.ahead, count))
		return names, nil
	}
	at := 0
	if t.Settings.SkipRows == nil && t.Settings.Range == "" {
		if at, err = findHeader(t.ahead, t.Expected); err != nil {
			return nil, err
		}
	}
	header := t.ahead[at]
	if t.Settings.Header == nil {
		if err := checkHeader(header, t.Expected); err != nil {
			return nil, err
		}
	}
	if at > 0 {
		source.Note = "What stands above the header was left out as a title."
	}
	t.header, t.ahead = header.cells, t.ahead[at+1:]
	if skip := t.Settings.SkipUnderHeader; skip == nil {
		t.units = unitsLine(header, t.ahead, t.Settings.NullValues)
	} else if err := t.skip(*skip); err != nil {
		return nil, err
	}
	t.left, t.right, _ = span(t.header)
	t.right = max(t.right, 1)
	for _, r := range t.ahead {
		if first, _, filled := span(r.cells); filled > 0 {
			t.left = min(t.left, first)
		}
	}
	t.most = max(len(t.header), usual(t.ahead, count))
	for _, cell := range t.header[t.left:t.right] {
		names = append(names, string(cell.Text))
	}
	return names, nil
}

// skip drops that many rows that are not empty.
func (t *Table) skip(rows int) error {
	for rows > 0 {
		cells, err := t.take()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return &record.LineError{Line: t.Line(), Err: err}
		}
		if !empty(cells) {
			rows--
		}
	}
	return nil
}

// Continue makes the table go on with rows from further down the same file.
func (t *Table) Continue(rows record.Reader) { t.rows, t.ahead, t.pending = rows, nil, nil }

// Line implements record.Reader.
func (t *Table) Line() int64 {
	if t.line > 0 {
		return t.line
	}
	return t.rows.Line()
}

// Next implements record.Reader.
func (t *Table) Next() ([]record.Value, error) {
	for {
		cells, err := t.take()
		switch {
		case err != nil:
			return nil, err
		case !empty(cells):
			return t.accept(cells)
		case t.Settings.KeepEmptyRows && len(cells) >= t.right:
			return cells[t.left:t.right], nil
		case t.Settings.KeepEmptyRows:
			return t.pad(nil), nil
		}
	}
}

func (t *Table) accept(row []record.Value) ([]record.Value, error) {
	if t.units > 0 && t.line == t.units {
		return nil, &record.BadRow{Reason: "the row looks like units or a second header, with words above numbers", Fields: row,
			Remedy: "Set `read.skip_under_header: 1` to leave it out, or `read.skip_under_header: 0` to keep it. If it is the header, set `read.skip_rows`."}
	}
	cells, err := t.shape(row)
	if err == nil && t.Settings.SkipFooter == nil && !t.totalsAreData && isTotalLabel(&cells[0]) {
		return t.checkTotal(cells)
	}
	return cells, err
}

// take returns the next row that is not part of the footer.
func (t *Table) take() ([]record.Value, error) {
	t.line = 0
	for t.footer > 0 && !t.hasRows(t.footer) {
		if t.pending != nil {
			return nil, t.pending
		}
		t.readAhead(t.Settings.KeepEmptyRows && len(t.ahead) < sampledRows)
	}
	if len(t.ahead) > 0 {
		first := t.ahead[0]
		t.ahead[0], t.ahead, t.line = row{}, t.ahead[1:], first.line
		return first.cells, nil
	}
	if t.pending != nil {
		return nil, t.pending
	}
	return t.rows.Next()
}

// hasRows reports whether ahead has more than that many rows that are not empty.
func (t *Table) hasRows(beyond int) bool {
	filled := 0
	for _, r := range t.ahead {
		if !empty(r.cells) {
			if filled++; filled > beyond {
				return true
			}
		}
	}
	return false
}

func empty(cells []record.Value) bool {
	for i := range cells {
		if !cells[i].Blank() {
			return false
		}
	}
	return true
}
