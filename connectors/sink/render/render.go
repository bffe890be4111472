// Package render writes cells as exact text and as JSON, for the formats that are made of text.
package render

import (
	"encoding/base64"
	"math"
	"strconv"

	"outflow/protocol/batch"
)

// Text appends a cell that Next has found present. Nested cells become JSON.
func Text(out []byte, c *batch.Cells, number int64, bytes []byte) []byte {
	switch t := c.Type(); {
	case t.Kind == batch.Text:
		return append(out, bytes...)
	case t.Integer():
		return strconv.AppendInt(out, number, 10)
	case t.Kind == batch.Decimal && !t.Wide():
		return decimal(out, number, t.Scale)
	case t.Kind == batch.Float32:
		return float(out, t.Float(number), 32)
	case t.Kind == batch.Float64:
		return float(out, t.Float(number), 64)
	case t.Nested():
		return nested(out, c, number)
	default:
		return append(out, t.Format(number, bytes)...)
	}
}

// decimal is batch.FormatDecimal without a big.Int for each value.
func decimal(out []byte, unscaled int64, scale int) []byte {
	magnitude := uint64(unscaled)
	if unscaled < 0 {
		out, magnitude = append(out, '-'), -magnitude
	}
	var digits [24]byte
	at := len(digits)
	for place := 0; magnitude > 0 || place <= scale; place, magnitude = place+1, magnitude/10 {
		if place == scale && scale > 0 {
			at--
			digits[at] = '.'
		}
		at--
		digits[at] = '0' + byte(magnitude%10)
	}
	return append(out, digits[at:]...)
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

// JSON appends a column's next cell.
func JSON(out []byte, c *batch.Cells) []byte {
	number, bytes, present := c.Next()
	if !present {
		return append(out, "null"...)
	}
	switch t := c.Type(); t.Kind {
	case batch.Text:
		return String(out, bytes)
	case batch.Binary:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), bytes), '"')
	case batch.Date, batch.Timestamp, batch.TimestampNTZ:
		start := len(out)
		out = Text(append(out, '"'), c, number, bytes)
		for i := start; i < len(out); i++ {
			if out[i] == ' ' {
				out[i] = 'T'
			}
		}
		return append(out, '"')
	case batch.Float32, batch.Float64:
		if f := t.Float(number); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(Text(append(out, '"'), c, number, bytes), '"')
		}
	}
	return Text(out, c, number, bytes)
}

func nested(out []byte, c *batch.Cells, count int64) []byte {
	t := c.Type()
	brackets := "{}"
	switch t.Kind {
	case batch.List:
		brackets = "[]"
	case batch.Struct:
		count = int64(len(t.Fields))
	}
	out = append(out, brackets[0])
	for i := range int(count) {
		if i > 0 {
			out = append(out, ',')
		}
		member := 0
		switch t.Kind {
		case batch.Struct:
			out, member = append(String(out, []byte(t.Fields[i].Name)), ':'), i
		case batch.Map:
			start := len(out)
			if out = JSON(out, c.Child(0)); out[start] != '"' {
				out = String(out[:start], append([]byte(nil), out[start:]...))
			}
			out, member = append(out, ':'), 1
		}
		out = JSON(out, c.Child(member))
	}
	return append(out, brackets[1])
}

// String appends UTF-8 text as a JSON string. It also escapes the characters that some readers take for line ends.
func String(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	plain := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' && c != 0xC2 && c != 0xE2 {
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
