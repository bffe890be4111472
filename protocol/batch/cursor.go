package batch

import (
	"encoding/hex"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// cursor walks a column's cells in order, to show them or to cut the column short.
type cursor struct {
	column               *Column
	cell, number, offset int
	variable, wide       bool
	children             []cursor
}

func newCursor(c *Column) cursor {
	at := cursor{column: c, variable: c.Type.variable(), wide: c.Type.Wide(), children: make([]cursor, len(c.Children))}
	for i := range c.Children {
		at.children[i] = newCursor(&c.Children[i])
	}
	return at
}

func (at cursor) clone() cursor {
	children := make([]cursor, len(at.children))
	for i, child := range at.children {
		children[i] = child.clone()
	}
	at.children = children
	return at
}

// step moves past one cell, but not past its children.
func (at *cursor) step() (number int64, bytes []byte, present bool) {
	c := at.column
	at.cell++
	switch {
	case c.States[at.cell-1] != Present:
		return 0, nil, false
	case at.variable:
		bytes, _ = NextBytes(c.Bytes[at.offset:])
		at.offset += 4 + len(bytes)
	case at.wide:
		bytes = c.Bytes[at.offset:][:WideSize]
		at.offset += WideSize
	default:
		number = c.Numbers[at.number]
		at.number++
	}
	return number, bytes, true
}

func (at *cursor) skip() {
	count, _, _ := at.step()
	for i := range at.children {
		for range count {
			at.children[i].skip()
		}
	}
}

// cut drops every cell from the cursor on.
func (at *cursor) cut() {
	at.column.Rewind(Mark{at.cell, at.number, at.offset})
	for i := range at.children {
		at.children[i].cut()
	}
}

// text moves past one cell and returns it as exact text, or nil for NULL. Nested values are JSON.
func (at *cursor) text() *string {
	number, bytes, present := at.step()
	if !present {
		return nil
	}
	if !at.column.Type.Nested() {
		return new(at.column.Type.Format(number, bytes))
	}
	members := []*string{}
	for range number {
		for i := range at.children {
			members = append(members, at.children[i].text())
		}
	}
	encoded, _ := json.Marshal(members) // strings always encode
	return new(string(encoded))
}

// Texts returns the batch's rows as exact text, with nil for NULL.
func (b *Batch) Texts() [][]*string {
	rows := make([][]*string, b.Rows)
	for i := range b.Columns {
		at := newCursor(&b.Columns[i])
		for r := range rows {
			rows[r] = append(rows[r], at.text())
		}
	}
	return rows
}

const secondsPerDay = 86400

// Format writes one value, held as in Column.Numbers or without its length as in Column.Bytes, as exact text.
func (t Type) Format(number int64, bytes []byte) string {
	switch t.Kind {
	case Boolean:
		return strconv.FormatBool(number != 0)
	case Float32:
		return strconv.FormatFloat(t.Float(number), 'g', -1, 32)
	case Float64:
		return strconv.FormatFloat(t.Float(number), 'g', -1, 64)
	case Decimal:
		unscaled := big.NewInt(number)
		if t.Wide() {
			if unscaled.SetBytes(bytes); bytes[0] >= 0x80 {
				unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 8*WideSize))
			}
		}
		return FormatDecimal(unscaled, t.Scale)
	case Text:
		return string(bytes)
	case Binary:
		return `\x` + hex.EncodeToString(bytes)
	case Date:
		return time.Unix(number*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case Timestamp:
		return time.UnixMicro(number).UTC().Format("2006-01-02 15:04:05.999999Z")
	case TimestampNTZ:
		return time.UnixMicro(number).UTC().Format("2006-01-02 15:04:05.999999")
	}
	return strconv.FormatInt(number, 10)
}

// FormatDecimal writes unscaled / 10^scale with scale digits after the point.
func FormatDecimal(unscaled *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
