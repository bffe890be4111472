package spelling

import (
	"encoding/binary"
	"math"
	"math/bits"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// Many is Quick for the commonest fields of a run. It stops before an empty or any other field,
// and returns how many it has added.
type Many func(column *batch.Column, text []byte, fields []record.Span) int

// Many returns the shortcut for a type, or nil.
func (s *Style) Many(of batch.Type) Many {
	switch {
	case of.Kind == batch.Text:
		return manyTexts
	case of.Kind == batch.Date:
		return manyDates
	case of.Integer():
		return func(column *batch.Column, text []byte, fields []record.Span) int {
			return manyNumbers(column, text, fields, 0, 0, 1<<(of.Bits()-1))
		}
	case of.Kind == batch.Decimal && !of.Wide() && of.Scale <= 10:
		return func(column *batch.Column, text []byte, fields []record.Span) int {
			return manyNumbers(column, text, fields, s.mark, of.Scale, powers[of.Precision])
		}
	case of.Kind == batch.Float64:
		return s.manyFloats
	}
	return nil
}

func manyTexts(column *batch.Column, text []byte, fields []record.Span) (count int) {
	values := column.Bytes
	for ; count < len(fields) && fields[count].Size > 0; count++ {
		field := fields[count]
		values = batch.AppendWithSlack(values, text[field.Start:], int(field.Size))
	}
	column.Bytes = values
	column.ExtendStates(count)
	return count
}

func manyDates(column *batch.Column, text []byte, fields []record.Span) (count int) {
	numbers := column.Numbers
	for ; count < len(fields) && int(fields[count].Size) == len("2006-01-02"); count++ {
		days, ok := batch.ISODays(text[fields[count].Start:])
		if !ok {
			break
		}
		numbers = append(numbers, days)
	}
	column.Numbers = numbers
	column.ExtendStates(count)
	return count
}

// manyNumbers takes up to eight digits and a mark as one word, after a minus if there is one. It adds counts
// of 10^-scale that are below the limit, and takes no minus before zero, which a float would keep.
func manyNumbers(column *batch.Column, text []byte, fields []record.Span, mark byte, scale int, limit uint64) (count int) {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	numbers, marks := column.Numbers, ones*uint64(mark^'0')
	for _, field := range fields {
		start, size, negative := field.Start, field.Size, text[field.Start] == '-'
		if negative {
			start, size = start+1, size-1
		}
		if size-1 >= 8 {
			break
		}
		word, decimals := (binary.LittleEndian.Uint64(text[start:])^ones*'0')<<((64-8*size)&63), 0
		if other := word ^ marks; mark != 0 {
			// The digits before the first mark move up into its place. A mark at the end stays, and is refused below.
			if found := ^(other&low + low | other | low) & (1<<56 - 1); found != 0 {
				upTo := found ^ (found - 1)
				word, decimals = word&^upTo|word<<8&upTo, 7-bits.TrailingZeros64(found)/8
			}
		}
		if (word|(word+6*ones))&(0xf0*ones) != 0 || decimals > scale {
			break
		}
		word = (word*10 + word>>8) & 0x00ff_00ff_00ff_00ff
		word = (word*100 + word>>16) & 0x0000_ffff_0000_ffff
		n := uint64(uint32(word*10_000+word>>32)) * powers[scale-decimals]
		if n >= limit || negative && n == 0 {
			break
		} else if negative {
			n = -n
		}
		numbers = append(numbers, int64(n))
	}
	count, column.Numbers = len(numbers)-len(column.Numbers), numbers
	column.ExtendStates(count)
	return count
}

// manyFloats divides two exact numbers, so that the quotient is the float nearest to the text.
func (s *Style) manyFloats(column *batch.Column, text []byte, fields []record.Span) int {
	count := manyNumbers(column, text, fields, s.mark, 7, 1e15)
	added := column.Numbers[len(column.Numbers)-count:]
	for i, n := range added {
		added[i] = int64(math.Float64bits(float64(n) / 1e7))
	}
	return count
}
