// Package render writes cells as exact text and as JSON, for the formats that are made of text.
package render

import (
	"encoding/base64"
	"math"
	"strconv"

	"outflow/protocol/batch"
)

// Func appends a cell that Next has found present.
type Func func(out []byte, c *batch.Cells, number int64, bytes []byte) []byte

// Text returns what writes values of the type as text. Nested ones become JSON.
func Text(t batch.Type) Func {
	switch {
	case t.Kind == batch.Text:
		return func(out []byte, _ *batch.Cells, _ int64, text []byte) []byte { return append(out, text...) }
	case t.Kind == batch.Boolean:
		return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte { return strconv.AppendBool(out, n != 0) }
	case t.Integer():
		return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte { return strconv.AppendInt(out, n, 10) }
	case t.Kind == batch.Decimal && !t.Wide():
		return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte { return batch.AppendScaled(out, n, t.Scale) }
	case t.Kind == batch.Float32:
		return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte { return float(out, t.Float(n), 32) }
	case t.Kind == batch.Float64:
		return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte {
			return float(out, math.Float64frombits(uint64(n)), 64)
		}
	case t.Kind == batch.Date || t.Kind == batch.Timestamp || t.Kind == batch.TimestampNTZ:
		return moment(t, ' ')
	case t.Nested():
		return nested(t)
	}
	return func(out []byte, _ *batch.Cells, n int64, bytes []byte) []byte {
		return append(out, t.Format(n, bytes)...)
	}
}

func moment(t batch.Type, separator byte) Func {
	return func(out []byte, _ *batch.Cells, n int64, _ []byte) []byte {
		return batch.AppendMoment(out, t.Kind, n, separator)
	}
}

// float writes the fewest digits that read back the same. A whole number keeps a .0, so that a reader
// which guesses types takes the column for floats in every file.
func float(out []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(out, "Infinity"...)
	case math.IsInf(f, -1):
		return append(out, "-Infinity"...)
	case size != 0 && size < 1e-6 || size >= 1e16:
		return strconv.AppendFloat(out, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return strconv.AppendFloat(out, f, 'f', 1, bits)
	}
	return strconv.AppendFloat(out, f, 'f', -1, bits)
}

// Cell appends a column's next cell.
type Cell func(out []byte, c *batch.Cells) []byte

// JSON returns what writes cells of the type as JSON.
func JSON(t batch.Type) Cell {
	write := Text(t)
	quoted := func(inner Func) Func {
		return func(out []byte, c *batch.Cells, n int64, bytes []byte) []byte {
			return append(inner(append(out, '"'), c, n, bytes), '"')
		}
	}
	switch t.Kind {
	case batch.Text:
		write = func(out []byte, _ *batch.Cells, _ int64, text []byte) []byte { return String(out, text) }
	case batch.Binary:
		write = quoted(func(out []byte, _ *batch.Cells, _ int64, bytes []byte) []byte {
			return base64.StdEncoding.AppendEncode(out, bytes)
		})
	case batch.Date, batch.Timestamp, batch.TimestampNTZ:
		write = quoted(moment(t, 'T'))
	case batch.Float32, batch.Float64:
		number, word := write, quoted(write)
		write = func(out []byte, c *batch.Cells, n int64, _ []byte) []byte {
			if f := t.Float(n); math.IsNaN(f) || math.IsInf(f, 0) {
				return word(out, c, n, nil)
			}
			return number(out, c, n, nil)
		}
	}
	return func(out []byte, c *batch.Cells) []byte {
		if number, bytes, present := c.Next(); present {
			return write(out, c, number, bytes)
		}
		return append(out, "null"...)
	}
}

// Object returns what writes the next cell of each field's column as one JSON object.
func Object(fields []batch.Field) func(out []byte, column func(int) *batch.Cells) []byte {
	keys, members := make([][]byte, len(fields)), make([]Cell, len(fields))
	for i, field := range fields {
		keys[i], members[i] = append(String([]byte{','}, []byte(field.Name)), ':'), JSON(field.Type)
	}
	keys[0][0] = '{'
	return func(out []byte, column func(int) *batch.Cells) []byte {
		for i, member := range members {
			out = member(append(out, keys[i]...), column(i))
		}
		return append(out, '}')
	}
}

func nested(t batch.Type) Func {
	if t.Kind == batch.Struct {
		object := Object(t.Fields)
		return func(out []byte, c *batch.Cells, _ int64, _ []byte) []byte { return object(out, c.Child) }
	}
	brackets, first, value := "[]", JSON(t.Fields[0].Type), Cell(nil)
	if t.Kind == batch.Map {
		brackets, value = "{}", JSON(t.Fields[1].Type)
	}
	return func(out []byte, c *batch.Cells, count int64, _ []byte) []byte {
		out = append(out, brackets[0])
		for i := range count {
			if i > 0 {
				out = append(out, ',')
			}
			start := len(out)
			if out = first(out, c.Child(0)); value == nil {
				continue
			}
			if out[start] != '"' {
				out = String(out[:start], append([]byte(nil), out[start:]...))
			}
			out = value(append(out, ':'), c.Child(1))
		}
		return append(out, brackets[1])
	}
}

// escaped marks the bytes that start what String may have to escape.
var escaped = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c == '"' || c == '\\' || c == 0xC2 || c == 0xE2
	}
	return marks
}()

// String appends UTF-8 text as a JSON string. It also escapes the characters that some readers take for line ends.
func String(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	plain := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if !escaped[c] {
			continue
		}
		var escape string
		length := 1
		switch rest := text[i:]; {
		case c == '"':
			escape = `\"`
		case c == '\\':
			escape = `\\`
		case c == '\n':
			escape = `\n`
		case c == '\r':
			escape = `\r`
		case c == '\t':
			escape = `\t`
		case c < ' ':
			escape = `\u00` + string(hex[c>>4]) + string(hex[c&15])
		case c == 0xC2 && len(rest) > 1 && rest[1] == 0x85:
			escape, length = `\u0085`, 2
		case c == 0xE2 && len(rest) > 2 && rest[1] == 0x80 && rest[2]&^1 == 0xA8:
			escape, length = `\u202`+string(hex[rest[2]&15]), 3
		default:
			continue
		}
		out = append(append(out, text[plain:i]...), escape...)
		i += length - 1
		plain = i + 1
	}
	return append(append(out, text[plain:]...), '"')
}
