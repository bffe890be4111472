package batch

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Unfit is a value that its column's type cannot hold unchanged.
type Unfit struct {
	Value  string // the source's text for it
	Reason string // follows the value in a sentence: "is not a date"
}

func (u *Unfit) Error() string {
	const shown = 80
	if len(u.Value) > shown {
		return strconv.Quote(u.Value[:shown]) + "... " + u.Reason
	}
	return strconv.Quote(u.Value) + " " + u.Reason
}

// Misfit returns the Unfit for a value that is not of type t.
func Misfit(value string, t Type) *Unfit {
	switch t.Kind {
	case Date:
		return &Unfit{value, "is not a date"}
	case Text:
		return &Unfit{value, "is not UTF-8 text"}
	}
	return &Unfit{value, "does not fit " + t.String()}
}

// ErrCut says that a timestamp was added without its digits below a microsecond.
var ErrCut = errors.New("digits below a microsecond were cut")

// AppendParsed converts a source's text for a value to the column's type, and adds it.
// It returns nil, ErrCut, or an *Unfit, in which case nothing was added.
func (c *Column) AppendParsed(text []byte) error {
	var ok bool
	switch c.Type.Kind {
	case Text, Binary:
		if ok = c.Type.Kind == Binary || utf8.Valid(text); ok {
			c.AppendBytes(text)
		}
	case Decimal:
		m, negative, exact := parseScaled(text, c.Type.Scale)
		ok = exact && c.AppendDecimal(m, negative)
	case Date, Timestamp, TimestampNTZ:
		moment, cut, valid := parseMoment(text, c.Type.Kind)
		if ok = valid; ok {
			if c.AppendNumber(moment); cut {
				return ErrCut
			}
		}
	case Float32, Float64:
		ok = c.appendFloatText(string(text))
	case Boolean:
		var truth int64
		if truth, ok = parseBoolean(text); ok {
			c.AppendNumber(truth)
		}
	case Int8, Int16, Int32, Int64:
		ok = c.appendIntegerText(text)
	}
	if !ok {
		return Misfit(string(text), c.Type)
	}
	return nil
}

// Fits reports whether AppendParsed would take the text for a column of type t.
func (t Type) Fits(text []byte) bool {
	_, unfit := errors.AsType[*Unfit]((&Column{Type: t}).AppendParsed(text))
	return !unfit
}

func parseBoolean(text []byte) (int64, bool) {
	switch string(bytes.ToLower(text)) {
	case "1", "t", "true":
		return 1, true
	case "0", "f", "false":
		return 0, true
	}
	return 0, false
}

func (c *Column) appendIntegerText(text []byte) bool {
	m, negative, ok := parseScaled(text, 0)
	limit := uint64(1) << (c.Type.Bits() - 1)
	if !ok || m.overflow || m.high != 0 || m.low > limit || m.low == limit && !negative {
		return false
	}
	if negative {
		m.low = -m.low
	}
	c.AppendNumber(int64(m.low))
	return true
}

// appendFloatText takes a number only if the float reads back as that number, or is that number.
func (c *Column) appendFloatText(text string) bool {
	size := 64
	if c.Type.Kind == Float32 {
		size = 32
	}
	v, err := strconv.ParseFloat(text, size)
	if err != nil || strings.ContainsAny(text, "xX_") {
		return false
	}
	shortest := strconv.FormatFloat(v, 'f', -1, size)
	if shortest != text && !math.IsNaN(v) && !math.IsInf(v, 0) {
		written, ok := new(big.Rat).SetString(text)
		readBack, _ := new(big.Rat).SetString(shortest)
		if !ok || written.Cmp(readBack) != 0 && written.Cmp(new(big.Rat).SetFloat64(v)) != 0 {
			return false
		}
	}
	if size == 32 {
		c.AppendFloat32(float32(v))
	} else {
		c.AppendFloat64(v)
	}
	return true
}
