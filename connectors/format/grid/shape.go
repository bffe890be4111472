package grid

import (
	"bytes"
	"fmt"
	"slices"

	"outflow/connectors/format/record"
)

func shown(cell record.Value) bool { return len(bytes.TrimSpace(cell.Text)) > 0 }

// Steady reports whether the next row is the reader's next, and is returned whole if it is Ordinary and as wide as the table.
func (t *Table) Steady() bool {
	return len(t.ahead) == 0 && t.pending == nil && t.footer == 0 && t.left == 0
}

// Ordinary reports whether a row that starts with this cell is sure to be neither empty, nor the header, nor a total.
func (t *Table) Ordinary(first []byte) bool {
	if len(first) == 0 || len(t.header) > 0 && bytes.Equal(first, t.header[0].Text) {
		return false
	} else if first[0]-'0' <= 9 {
		return true
	}
	cell := record.Value{Text: first}
	return shown(cell) && !isTotalLabel(&cell) && !bytes.HasPrefix(first, []byte("\ufeff"))
}

// shape returns the table's part of a row.
func (t *Table) shape(cells []record.Value) ([]record.Value, error) {
	if t.repeatsHeader(cells) {
		return nil, &record.BadRow{Reason: "the row repeats the header", Remedy: "Remove it, or deliver the files that were joined here one by one.", Fields: cells}
	}
	if t.left == 0 && len(cells) == t.right {
		return cells, nil
	}
	outside := slices.ContainsFunc(cells[:min(t.left, len(cells))], shown) || slices.ContainsFunc(cells[min(t.right, len(cells)):], shown)
	switch {
	case outside && t.Sheet:
		return nil, &record.BadRow{Reason: "the row has a value in a column without a header", Fields: cells,
			Remedy: "Give the column a header, or say where the table is with `read.range`."}
	case outside || !t.Sheet && len(cells) > t.most:
		return nil, &record.BadRow{Reason: t.miscount(cells), Fields: cells, Remedy: t.Overflow}
	case len(cells) >= t.right:
		return cells[t.left:t.right], nil
	case t.Sheet || t.Settings.PadShortRows:
		return t.pad(cells[min(t.left, len(cells)):]), nil
	}
	return nil, &record.BadRow{Reason: t.miscount(cells), Fields: cells,
		Remedy: "The file may be cut short. For a footer set `read.skip_footer`, and for rows that omit their last fields `read.pad_short_rows: true`."}
}

func (t *Table) miscount(cells []record.Value) string {
	return fmt.Sprintf("the table has %d columns, and the row has %d", t.right, len(cells))
}

func (t *Table) pad(cells []record.Value) []record.Value {
	t.padded = append(t.padded[:0], cells...)
	for len(t.padded) < t.right-t.left {
		t.padded = append(t.padded, record.Value{})
	}
	return t.padded
}

func (t *Table) repeatsHeader(cells []record.Value) bool {
	if t.right-t.left < 2 || len(t.header) < t.right || len(cells) < t.right {
		return false
	}
	for i := t.right - 1; i >= t.left; i-- {
		if !bytes.Equal(cells[i].Text, t.header[i].Text) && (i > 0 || !bytes.HasPrefix(cells[0].Text, []byte("\ufeff"))) {
			return false
		}
	}
	return true
}
