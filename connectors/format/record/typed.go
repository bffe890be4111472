package record

import (
	"fmt"
	"math"
	"math/big"
	"time"

	"outflow/protocol/batch"
)

var types = func() map[batch.Kind]*batch.Type {
	types := map[batch.Kind]*batch.Type{}
	for _, kind := range []batch.Kind{
		batch.Boolean, batch.Int8, batch.Int16, batch.Int32, batch.Int64, batch.Float32, batch.Float64,
		batch.Text, batch.Binary, batch.Date, batch.Timestamp, batch.TimestampNTZ,
	} {
		types[kind] = &batch.Type{Kind: kind}
	}
	return types
}()

// Number returns a value that batch.Column.Numbers holds, of any kind but Decimal.
func Number(kind batch.Kind, n int64) Value { return Value{Kind: Typed, Type: types[kind], Number: n} }

// Bytes returns a value of the kind Text, which need not be valid, or Binary.
func Bytes(kind batch.Kind, b []byte) Value { return Value{Kind: Typed, Type: types[kind], Text: b} }

// Written returns a Literal.
func Written(text string) Value { return Value{Kind: Literal, Text: []byte(text)} }

// Boolean returns a boolean.
func Boolean(truth bool) Value {
	if truth {
		return Number(batch.Boolean, 1)
	}
	return Number(batch.Boolean, 0)
}

// Float32 returns a float.
func Float32(v float32) Value { return Number(batch.Float32, int64(math.Float32bits(v))) }

// Float64 returns a float.
func Float64(v float64) Value { return Number(batch.Float64, int64(math.Float64bits(v))) }

// Moment returns a value of the kind Timestamp or TimestampNTZ, or its text if that does not hold it.
func Moment(kind batch.Kind, t time.Time) Value {
	if micros := t.UnixMicro(); time.UnixMicro(micros).Equal(t) {
		return Number(kind, micros)
	}
	if kind == batch.Timestamp {
		return Written(t.UTC().Format("2006-01-02 15:04:05.999999999Z"))
	}
	return Written(t.UTC().Format("2006-01-02 15:04:05.999999999"))
}

// Clock returns a time of day, which lands as text.
func Clock(sinceMidnight time.Duration) Value {
	if sinceMidnight < 0 {
		return Written(sinceMidnight.String())
	}
	return Written(fmt.Sprintf("%02d", int64(sinceMidnight/time.Hour)) + time.Time{}.Add(sinceMidnight).Format(":04:05.999999999"))
}

// Decimal returns the Literal for a count of 10^-scale, given as a number or as big-endian bytes in two's complement.
// Its text is added to buffer.
func Decimal(buffer *[]byte, number int64, bytes []byte, scale int) Value {
	if len(bytes) > 0 {
		var narrow bool
		if number, narrow = Unscaled(bytes); !narrow {
			wide := new(big.Int).SetBytes(bytes)
			if bytes[0] >= 0x80 {
				wide.Sub(wide, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
			}
			return Written(batch.FormatDecimal(wide, scale))
		}
	}
	start := len(*buffer)
	*buffer = batch.AppendScaled(*buffer, number, scale)
	return Value{Kind: Literal, Text: (*buffer)[start:]}
}

// Unscaled reads big-endian bytes in two's complement, if 64 bits hold their number.
func Unscaled(bytes []byte) (number int64, ok bool) {
	if len(bytes) > 0 {
		number = int64(int8(bytes[0])) >> 7
	}
	for _, b := range bytes {
		if number<<8>>8 != number {
			return 0, false
		}
		number = number<<8 | int64(b)
	}
	return number, true
}
