package avro

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"outflow/protocol/batch"
)

// fit appends a value, and reports whether the type holds it exactly.
type fit func(out []byte, number int64, bytes []byte) ([]byte, bool)

// scalar returns nil if no value of the type can be written as the node.
func scalar(t batch.Type, node *avro.SchemaNode) valueEncoder {
	var encode fit
	switch logical := node.LogicalType; {
	case logical == "decimal" && (node.Type == "bytes" || node.Type == "fixed"):
		encode = toDecimal(t, node)
	case node.Type == "int" || node.Type == "long":
		encode = toInteger(t, node)
	case node.Type == "float" || node.Type == "double":
		encode = toFloat(t, node.Type == "float")
	case node.Type == "boolean" && t.Kind == batch.Boolean:
		encode = func(out []byte, n int64, _ []byte) ([]byte, bool) { return append(out, byte(n)), true }
	case t.Kind == batch.Binary, t.Kind == batch.Text && logical != "big-decimal" && logical != "duration":
		encode = fromBytes(t.Kind == batch.Text, node)
	}
	if encode == nil {
		return nil
	}
	return func(out []byte, _ *batch.Cells, number int64, bytes []byte) ([]byte, error) {
		if out, fits := encode(out, number, bytes); fits {
			return out, nil
		}
		return nil, errUnfit
	}
}

// Avro's integers are the zigzag varints that encoding/binary writes.
func appendBytes(out, value []byte) []byte {
	return append(binary.AppendVarint(out, int64(len(value))), value...)
}

func toInteger(t batch.Type, node *avro.SchemaNode) fit {
	narrow := node.Type == "int"
	whole := func(out []byte, n int64, _ []byte) ([]byte, bool) {
		return binary.AppendVarint(out, n), !narrow || n == int64(int32(n))
	}
	cut := strings.LastIndexByte(node.LogicalType, '-') + 1
	family, unit := node.LogicalType[:cut], node.LogicalType[cut:]
	fromMicros := map[string]fit{
		"micros": whole,
		"millis": func(out []byte, n int64, _ []byte) ([]byte, bool) {
			return binary.AppendVarint(out, n/1000), n%1000 == 0
		},
		"nanos": func(out []byte, n int64, _ []byte) ([]byte, bool) {
			return binary.AppendVarint(out, n*1000), n*1000/1000 == n
		},
	}[unit]
	switch {
	case t.Integer(), t.Kind == batch.Date && node.LogicalType == "date":
		return whole
	case t.Kind == batch.Decimal && t.Scale == 0:
		return func(out []byte, n int64, wide []byte) ([]byte, bool) {
			value := unscaled(t, n, wide)
			out, fits := whole(out, value.Int64(), nil)
			return out, fits && value.IsInt64()
		}
	case t.Kind == batch.Timestamp && family == "timestamp-", t.Kind == batch.TimestampNTZ && family == "local-timestamp-":
		return fromMicros
	case t.Kind == batch.Text && family == "time-" && fromMicros != nil:
		return func(out []byte, _ int64, text []byte) ([]byte, bool) {
			clock, err := time.Parse(time.DateTime, "1970-01-01 "+string(text))
			out, fits := fromMicros(out, clock.UnixMicro(), nil)
			return out, fits && err == nil && clock.Nanosecond()%1000 == 0
		}
	}
	return nil
}

func toFloat(t batch.Type, narrow bool) fit {
	if !t.Integer() && t.Kind != batch.Float32 && t.Kind != batch.Float64 {
		return nil
	}
	return func(out []byte, n int64, _ []byte) ([]byte, bool) {
		value, exact := t.Float(n), true
		if t.Integer() {
			value = float64(n)
			exact = value < 1<<63 && int64(value) == n
		}
		if !narrow {
			return binary.LittleEndian.AppendUint64(out, math.Float64bits(value)), exact
		}
		return binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(value))), exact && (float64(float32(value)) == value || math.IsNaN(value))
	}
}

func fromBytes(isText bool, node *avro.SchemaNode) fit {
	switch {
	case node.LogicalType == "uuid" && isText && (node.Type == "string" || node.Size == len(uuid.UUID{})):
		return func(out []byte, _ int64, text []byte) ([]byte, bool) {
			id, err := uuid.ParseBytes(text)
			if node.Type == "fixed" {
				return append(out, id[:]...), err == nil
			}
			return appendBytes(out, []byte(id.String())), err == nil
		}
	case node.Type == "string" || node.Type == "bytes":
		checked := isText || node.Type == "bytes"
		return func(out []byte, _ int64, value []byte) ([]byte, bool) {
			return appendBytes(out, value), checked || utf8.Valid(value)
		}
	case node.Type == "fixed":
		return func(out []byte, _ int64, value []byte) ([]byte, bool) {
			return append(out, value...), len(value) == node.Size
		}
	case node.Type == "enum" && isText:
		symbols := map[string]int64{}
		for i, symbol := range node.Symbols {
			symbols[symbol] = int64(i)
		}
		return func(out []byte, _ int64, text []byte) ([]byte, bool) {
			index, known := symbols[string(text)]
			if !known {
				index = symbols[node.EnumDefault]
			}
			return binary.AppendVarint(out, index), known || node.HasEnumDefault
		}
	}
	return nil
}

func unscaled(t batch.Type, number int64, wide []byte) *big.Int {
	if t.Wide() {
		return avro.RatFromBytes(wide, 0).Num()
	}
	return big.NewInt(number)
}

func toDecimal(t batch.Type, node *avro.SchemaNode) fit {
	if t.Kind != batch.Decimal && !t.Integer() {
		return nil
	}
	if t.Kind == batch.Decimal && t.Scale == node.Scale && t.Precision <= node.Precision {
		return func(out []byte, n int64, wide []byte) ([]byte, bool) {
			if !t.Wide() {
				wide = binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n))
			}
			return appendTwosComplement(out, wide, node)
		}
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	up, down, limit := power(node.Scale), power(t.Scale), power(node.Precision)
	return func(out []byte, n int64, wide []byte) ([]byte, bool) {
		value := unscaled(t, n, wide)
		_, rest := value.QuoRem(value.Mul(value, up), down, new(big.Int))
		if rest.Sign() != 0 || value.CmpAbs(limit) >= 0 {
			return nil, false
		}
		size := value.BitLen()/8 + 1
		if value.Sign() < 0 {
			value.Add(value, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
		}
		return appendTwosComplement(out, value.FillBytes(make([]byte, size)), node)
	}
}

// appendTwosComplement writes a big-endian number in the fewest bytes, or in all those of a fixed type.
func appendTwosComplement(out, value []byte, node *avro.SchemaNode) ([]byte, bool) {
	sign := byte(int8(value[0]) >> 7)
	for len(value) > 1 && value[0] == sign && value[1]>>7 == sign>>7 {
		value = value[1:]
	}
	if node.Type == "bytes" {
		return appendBytes(out, value), true
	}
	return append(append(out, slices.Repeat([]byte{sign}, max(0, node.Size-len(value)))...), value...), len(value) <= node.Size
}
