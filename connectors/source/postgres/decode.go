package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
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
	case format == asNumeric && size >= 8:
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
	sign := binary.BigEndian.Uint16(value[4:])
	switch {
	case sign == nan:
		return batch.Misfit("NaN", column.Type)
	case sign > negative:
		return batch.Misfit(infinity(sign == minusInfinity), column.Type)
	}
	// places counts the decimal digits that remain down to the column's unit.
	places := 4*(int(int16(binary.BigEndian.Uint16(value[2:])))+1) + column.Type.Scale
	if unscaled, ok := smallNumeric(value[8:], places); ok && column.AppendSmallDecimal(unscaled, sign == negative) {
		return nil
	}
	var magnitude batch.Magnitude
	exact := true
	for digits := value[8:]; len(digits) >= 2; digits, places = digits[2:], places-4 {
		digit := uint32(binary.BigEndian.Uint16(digits))
		if places >= 4 {
			magnitude = magnitude.MulAdd(10_000, uint64(digit))
			continue
		}
		kept := max(places, 0)
		powers := [...]uint32{1, 10, 100, 1000, 10_000}
		exact = exact && digit%powers[4-kept] == 0
		magnitude = magnitude.MulAdd(uint64(powers[kept]), uint64(digit/powers[4-kept]))
	}
	if !exact || !column.AppendDecimal(magnitude.Shift(places), sign == negative) {
		return batch.Misfit(numericText(value), column.Type)
	}
	return nil
}

// smallNumeric does without 128-bit arithmetic and division for most values: those below 10^15 units.
func smallNumeric(digits []byte, places int) (unscaled uint64, ok bool) {
	if places > 15 || places < 2*len(digits)-3 {
		return 0, false
	}
	for ; len(digits) >= 2; digits, places = digits[2:], places-4 {
		unscaled = unscaled*10_000 + uint64(binary.BigEndian.Uint16(digits))
	}
	switch places {
	case -1:
		return unscaled / 10, unscaled%10 == 0
	case -2:
		return unscaled / 100, unscaled%100 == 0
	case -3:
		return unscaled / 1000, unscaled%1000 == 0
	}
	for ; places > 0; places-- {
		unscaled *= 10
	}
	return unscaled, true
}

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
