package part

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

// boundLength is how much of a text value its bound keeps.
const boundLength = 64

// bounds tracks a chunk's least and greatest value. Readers skip data by them, so they are true or absent.
type bounds struct {
	known, hasNaN       bool
	low, high           int64
	lowBytes, highBytes []byte // text is cut to one byte more than boundLength
}

func (b *bounds) include(l *leaf, numbers []int64, values []byte) {
	switch {
	case l.typ.Kind == batch.Binary:
	case l.float():
		b.includeFloats(l.typ, numbers)
	case len(numbers) > 0:
		low, high := numbers[0], numbers[0]
		for _, n := range numbers {
			low, high = min(low, n), max(high, n)
		}
		if b.known {
			low, high = min(low, b.low), max(high, b.high)
		}
		b.known, b.low, b.high = true, low, high
	case l.typ.Kind == batch.Text:
		for len(values) > 0 {
			var value []byte
			value, values = batch.NextBytes(values)
			// Most values lie inside the bounds by their first byte alone.
			if len(value) == 0 || len(b.lowBytes) == 0 || value[0] <= b.lowBytes[0] || value[0] >= b.highBytes[0] {
				b.includeBytes(value[:min(len(value), boundLength+1)], bytes.Compare)
			}
		}
	default:
		for ; len(values) > 0; values = values[batch.WideSize:] {
			b.includeBytes(values[:batch.WideSize], compareSigned)
		}
	}
}

func (b *bounds) includeFloats(t batch.Type, numbers []int64) {
	if !b.known && len(numbers) > 0 {
		b.known, b.low, b.high = true, numbers[0], numbers[0]
	}
	low, high := t.Float(b.low), t.Float(b.high)
	single := t.Kind == batch.Float32
	for _, n := range numbers {
		v := math.Float64frombits(uint64(n))
		if single {
			v = float64(math.Float32frombits(uint32(n)))
		}
		switch {
		case v < low:
			low, b.low = v, n
		case v > high:
			high, b.high = v, n
		case math.IsNaN(v):
			b.hasNaN = true
		}
	}
}

func (b *bounds) includeBytes(value []byte, compare func(a, b []byte) int) {
	if !b.known || compare(value, b.lowBytes) < 0 {
		b.lowBytes = append(b.lowBytes[:0], value...)
	}
	if !b.known || compare(value, b.highBytes) > 0 {
		b.highBytes = append(b.highBytes[:0], value...)
	}
	b.known = true
}

func compareSigned(a, b []byte) int {
	if a[0] != b[0] {
		return int(int8(a[0])) - int(int8(b[0]))
	}
	return bytes.Compare(a, b)
}

// spanFits reports whether differences between the integers stay clear of overflow, on which readers disagree.
func (b *bounds) spanFits(l *leaf) bool {
	return uint64(b.high)-uint64(b.low) < 1<<(8*l.width()-2)
}

func (b *bounds) describe(l *leaf, statistics *format.Statistics) {
	if !b.known || b.hasNaN {
		return
	}
	low, high := append([]byte{}, b.lowBytes...), append([]byte{}, b.highBytes...)
	switch {
	case l.typ.Kind == batch.Text:
		statistics.IsMinValueExact, statistics.IsMaxValueExact = thrift.New(len(low) <= boundLength), thrift.New(len(high) <= boundLength)
		var bounded bool
		if high, bounded = roundUp(high); !bounded {
			return
		}
		low = roundDown(low)
	case !l.typ.Wide():
		if l.float() { // the format asks that a zero bound covers both zeros
			if l.typ.Float(b.low) == 0 {
				b.low = 1 << (8*l.width() - 1)
			}
			if l.typ.Float(b.high) == 0 {
				b.high = 0
			}
		}
		low, high = appendPlain(nil, l, []int64{b.low}), appendPlain(nil, l, []int64{b.high})
	}
	statistics.MinValue, statistics.MaxValue = low, high
}

// roundDown cuts long text between two characters.
func roundDown(text []byte) []byte {
	if len(text) <= boundLength {
		return text
	}
	end := boundLength
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// roundUp returns short text that is above everything that starts like the long text.
func roundUp(text []byte) ([]byte, bool) {
	if len(text) <= boundLength {
		return text, true
	}
	for text = roundDown(text); len(text) > 0; {
		last, size := utf8.DecodeLastRune(text)
		if text = text[:len(text)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(text, last+1), true
		}
	}
	return nil, false
}
