package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"time"

	"outflow/protocol/batch"
)

// PostgreSQL counts from the year 2000.
const (
	epochDays   = 10_957
	epochMicros = epochDays * 86_400_000_000
)

// appendValue decodes one value that is not NULL. It adds nothing if it returns an error.
func appendValue(column *batch.Column, format wireFormat, value []byte) error {
	switch size := len(value); {
	case format == asBytes || format == asOutput:
		column.AppendBytes(value)
	case format == asBits64 && size == 8:
		column.AppendNumber(int64(binary.BigEndian.Uint64(value)))
	case format == asInt32 && size == 4:
		column.AppendNumber(int64(int32(binary.BigEndian.Uint32(value))))
	case format == asNumeric:
		return appendNumeric(column, value)
	case format == asDate && size == 4:
		days := int32(binary.BigEndian.Uint32(value))
		if days == math.MaxInt32 || days == math.MinInt32 {
			return batch.Misfit(infinity(days < 0), column.Type)
		}
		column.AppendNumber(int64(days) + epochDays)
	case format == asTimestamp && size == 8:
		micros := int64(binary.BigEndian.Uint64(value))
		if micros == math.MinInt64 || micros >= math.MaxInt64-epochMicros {
			return batch.Misfit(farTimestamp(micros), column.Type)
		}
		column.AppendNumber(micros + epochMicros)
	case format == asInt16 && size == 2:
		column.AppendNumber(int64(int16(binary.BigEndian.Uint16(value))))
	case format == asBoolean && size == 1:
		column.AppendNumber(int64(min(value[0], 1)))
	case format == asBits32 && size == 4:
		column.AppendNumber(int64(binary.BigEndian.Uint32(value)))
	case format == asUUID && size == 16:
		appendUUID(column, value)
	case format == asJSONB && size > 0 && value[0] == 1: // a version, then the text
		column.AppendBytes(value[1:])
	default:
		return errMalformed
	}
	return nil
}

func infinity(negative bool) string {
	if negative {
		return "-infinity"
	}
	return "infinity"
}

func farTimestamp(micros int64) string {
	if micros == math.MinInt64 || micros == math.MaxInt64 {
		return infinity(micros < 0)
	}
	return time.UnixMicro(micros).UTC().AddDate(0, 0, epochDays).Format("2006-01-02 15:04:05.999999")
}

func appendUUID(column *batch.Column, value []byte) {
	text := [36]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	hex.Encode(text[:8], value[:4])
	hex.Encode(text[9:13], value[4:6])
	hex.Encode(text[14:18], value[6:8])
	hex.Encode(text[19:23], value[8:10])
	hex.Encode(text[24:], value[10:])
	column.AppendBytes(text[:])
}

// appendNumeric decodes a count of digits, the weight of the first, a sign, a display scale, and digits in base 10,000.
func appendNumeric(column *batch.Column, value []byte) error {
	const negative, nan, minusInfinity = 0x4000, 0xC000, 0xF000
	if len(value) < 8 {
		return errMalformed
	}
	sign := binary.BigEndian.Uint16(value[4:])
	switch {
	case sign == nan:
		return batch.Misfit("NaN", column.Type)
	case sign > negative:
		return batch.Misfit(infinity(sign == minusInfinity), column.Type)
	}
	// places counts the decimal digits that remain down to the column's unit.
	places := 4*(int(int16(binary.BigEndian.Uint16(value[2:])))+1) + column.Type.Scale
	if unscaled, ok := smallNumeric(value, places); ok && column.AppendSmallDecimal(unscaled, sign == negative) {
		return nil
	}
	var magnitude batch.Magnitude
	exact := true
	for digits := value[8:]; len(digits) >= 2; digits, places = digits[2:], places-4 {
		digit := uint64(binary.BigEndian.Uint16(digits))
		if places >= 4 {
			magnitude = magnitude.MulAdd(10_000, digit)
			continue
		}
		kept := max(places, 0)
		exact = exact && digit%powersOfTen[4-kept] == 0
		magnitude = magnitude.MulAdd(powersOfTen[kept], digit/powersOfTen[4-kept])
	}
	if !exact || !column.AppendDecimal(magnitude.Shift(places), sign == negative) {
		return batch.Misfit(numericText(value), column.Type)
	}
	return nil
}

// smallNumeric takes most values: those below 10^16 units, of up to four digits. It has no loop, since the
// processor cannot foresee the number of digits.
func smallNumeric(value []byte, places int) (unscaled uint64, ok bool) {
	size := uint(len(value) - 8)
	if size > 8 || size%2 != 0 || uint(places-1) >= 16 {
		return 0, false
	}
	word := binary.BigEndian.Uint64(value[size:]) << (64 - 8*size)
	pairs := word>>16&0xffff_0000_ffff*10_000 + word&0xffff_0000_ffff
	// An exact quotient is a product with the divisor's inverse, and any other such product is too large.
	zeros := 16 - places
	unscaled = bits.RotateLeft64((pairs>>32*100_000_000+pairs&0xffff_ffff)*inversesOfFive[zeros], -zeros)
	return unscaled, unscaled < powersOfTen[places]
}

// inversesOfFive are those of its powers, modulo 2^64.
var inversesOfFive = func() (inverses [16]uint64) {
	inverses[0] = 1
	for i := range inverses[1:] {
		inverses[i+1] = inverses[i] * 0xcccc_cccc_cccc_cccd
	}
	return inverses
}()

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16}

// numericText is for the rare number that exceeds its declared type, as a foreign table's may.
func numericText(value []byte) string {
	text := "0."
	if value[4] != 0 {
		text = "-0."
	}
	for digits := value[8:]; len(digits) >= 2; digits = digits[2:] {
		text += fmt.Sprintf("%04d", binary.BigEndian.Uint16(digits))
	}
	return fmt.Sprintf("%se%d", text, 4*(int(int16(binary.BigEndian.Uint16(value[2:])))+1))
}
