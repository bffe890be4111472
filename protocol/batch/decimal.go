package batch

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
)

// Magnitude is an unsigned 128-bit integer that is built up digit by digit. Overflow sticks.
type Magnitude struct {
	high, low uint64
	overflow  bool
}

// MulAdd returns m*factor + addend.
func (m Magnitude) MulAdd(factor, addend uint64) Magnitude {
	carry, low := bits.Mul64(m.low, factor)
	over, high := bits.Mul64(m.high, factor)
	low, one := bits.Add64(low, addend, 0)
	high, one = bits.Add64(high, carry, one)
	return Magnitude{high, low, m.overflow || over|one != 0}
}

// Shift returns m*10^places.
func (m Magnitude) Shift(places int) Magnitude {
	for ; places > 0 && !m.overflow && m.high|m.low != 0; places-- {
		m = m.MulAdd(10, 0)
	}
	return m
}

var powersOfTen = func() (powers [MaxPrecision + 1]Magnitude) {
	for i := range powers {
		powers[i] = Magnitude{low: 1}.Shift(i)
	}
	return powers
}()

// AppendDecimal adds an unscaled value to a Decimal column, and reports whether it fits the precision.
func (c *Column) AppendDecimal(m Magnitude, negative bool) bool {
	if !m.overflow && m.high == 0 && c.AppendSmallDecimal(m.low, negative) {
		return true
	}
	limit := &powersOfTen[c.Type.Precision]
	if m.overflow || m.high > limit.high || m.high == limit.high && m.low >= limit.low {
		return false
	}
	if negative {
		var borrow uint64
		m.low, borrow = bits.Sub64(0, m.low, 0)
		m.high = -m.high - borrow
	}
	c.States = append(c.States, Present)
	c.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(c.Bytes, m.high), m.low)
	return true
}

// AppendSmallDecimal is a quicker AppendDecimal that also declines any value for a wide column.
func (c *Column) AppendSmallDecimal(magnitude uint64, negative bool) bool {
	if c.Type.Precision > narrowPrecision || magnitude >= powersOfTen[c.Type.Precision].low {
		return false
	}
	if negative {
		magnitude = -magnitude
	}
	c.AppendNumber(int64(magnitude))
	return true
}

// parseScaled reads a number, with or without an exponent, as a count of 10^-scale.
// It fails where that would round.
func parseScaled(text []byte, scale int) (m Magnitude, negative, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		negative, text = text[0] == '-', text[1:]
	}
	if m, ok = parseShort(text, scale); ok {
		return m, negative, true
	}
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		exponent, err := strconv.ParseInt(string(text[e+1:]), 10, 16)
		if err != nil {
			return m, false, false
		}
		text, scale = text[:e], scale+int(exponent)
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	kept := len(whole) + scale // how many leading digits are at or above the unit
	for _, digits := range [2][]byte{whole, fraction} {
		for _, digit := range digits {
			if digit-'0' > 9 || kept <= 0 && digit != '0' {
				return m, false, false
			}
			if kept > 0 {
				m = m.MulAdd(10, uint64(digit-'0'))
			}
			kept--
		}
	}
	return m.Shift(kept), negative, len(whole)+len(fraction) > 0
}

// parseShort reads what databases mostly send: up to 19 digits, exactly scale of them after the point.
func parseShort(text []byte, scale int) (Magnitude, bool) {
	point := len(text)
	if scale > 0 {
		point -= scale + 1
	}
	if point < 1 || len(text) > 19 || scale > 0 && text[point] != '.' {
		return Magnitude{}, false
	}
	var n uint64
	for i, digit := range text {
		if digit-'0' <= 9 {
			n = n*10 + uint64(digit-'0')
		} else if i != point {
			return Magnitude{}, false
		}
	}
	return Magnitude{low: n}, true
}
