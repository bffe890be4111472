package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// node is a field of the file's schema.
type node struct {
	name     string
	of       batch.Type // of one occurrence
	repeated bool
	// The levels at which the field is present, and at which it repeats.
	definition, repetition int
	first, end             int // its leaves
	children               []*node
	// wrapper says that the group stands for its only child, as the outer levels of a list or map do.
	wrapper bool
	convert func(parquet.Value) record.Value
}

// whole returns the type of all the field's occurrences.
func (n *node) whole() batch.Type {
	if n.repeated {
		return batch.ListOf(n.of)
	}
	return n.of
}

// tree builds nodes from the schema's elements, which are in depth-first order.
type tree struct {
	elements []format.SchemaElement
	leaves   int
}

func (t *tree) build(column *parquet.Column, depth int) (*node, error) {
	if depth > record.MaxDepth {
		return nil, record.ErrTooDeep
	}
	element := t.elements[0]
	t.elements = t.elements[1:]
	n := &node{name: column.Name(), repeated: column.Repeated(), first: t.leaves,
		definition: column.MaxDefinitionLevel(), repetition: column.MaxRepetitionLevel()}
	if column.Leaf() {
		t.leaves++
		n.end = t.leaves
		n.of, n.convert = leaf(column.Type(), element.Type.V)
		return n, nil
	}
	n.of.Kind = batch.Struct
	for _, member := range column.Columns() {
		child, err := t.build(member, depth+1)
		if err != nil {
			return nil, err
		}
		n.children, n.of.Fields = append(n.children, child), append(n.of.Fields, batch.Field{Name: child.name, Type: child.whole()})
	}
	if n.end = t.leaves; n.end == n.first {
		return nil, errors.New("a group has no fields")
	}
	if depth > 0 && len(n.children) == 1 && n.children[0].repeated {
		n.unwrap(element)
	}
	return n, nil
}

// unwrap recognises a list or a map, in today's form and in those of older writers.
func (n *node) unwrap(element format.SchemaElement) {
	const convertedMap, convertedPairs, convertedList = 1, 2, 3
	entries, converted := n.children[0], element.ConvertedType
	_, isList := element.LogicalType.Value.(*format.ListType)
	_, isMap := element.LogicalType.Value.(*format.MapType)
	switch {
	case isList || converted.Valid && converted.V == convertedList:
		if len(entries.children) == 1 && !entries.children[0].repeated && entries.name != "array" && entries.name != n.name+"_tuple" {
			entries.wrapper, entries.of = true, entries.children[0].of
		}
		n.wrapper, n.of = true, entries.whole()
	case len(entries.children) == 2 && (isMap || converted.Valid && (converted.V == convertedMap || converted.V == convertedPairs)):
		n.wrapper, n.of = true, batch.MapOf(entries.children[0].whole(), entries.children[1].whole())
	}
}

type converter = func(parquet.Value) record.Value

func leaf(of parquet.Type, physical format.Type) (batch.Type, converter) {
	integer := func(v parquet.Value) int64 {
		if physical == format.Int32 {
			return int64(v.Int32())
		}
		return v.Int64()
	}
	numbers := func(kind batch.Kind) (batch.Type, converter) {
		return batch.Of(kind), func(v parquet.Value) record.Value { return record.Number(kind, integer(v)) }
	}
	bytes := func(kind batch.Kind) (batch.Type, converter) {
		return batch.Of(kind), func(v parquet.Value) record.Value { return record.Bytes(kind, v.ByteArray()) }
	}
	var logical format.LogicalTypeValue
	if annotation := of.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType, *format.NullType:
		return bytes(batch.Text)
	case *format.UUIDType:
		return batch.Of(batch.Text), func(v parquet.Value) record.Value { return record.Written(uuid.UUID(v.ByteArray()).String()) }
	case *format.Float16Type:
		return batch.Of(batch.Float32), func(v parquet.Value) record.Value {
			return record.Float32(half(binary.LittleEndian.Uint16(v.ByteArray())))
		}
	case *format.DateType:
		return numbers(batch.Date)
	case *format.TimeType:
		return batch.Of(batch.Text), func(v parquet.Value) record.Value {
			return record.Clock(time.Duration(integer(v)) * unit(logical.Unit))
		}
	case *format.TimestampType:
		kind, perSecond := batch.TimestampNTZ, int64(time.Second/unit(logical.Unit))
		if logical.IsAdjustedToUTC {
			kind = batch.Timestamp
		}
		return batch.Of(kind), func(v parquet.Value) record.Value {
			return record.Moment(kind, time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(1e9/perSecond)))
		}
	case *format.DecimalType:
		scale := int(min(logical.Scale, 1000))
		return batch.DecimalOf(int(logical.Precision), scale), func(v parquet.Value) record.Value {
			if physical == format.Int32 || physical == format.Int64 {
				return record.Written(batch.FormatDecimal(big.NewInt(integer(v)), scale))
			}
			return record.Written(batch.FormatDecimal(signed(v.ByteArray()), scale))
		}
	case *format.IntType:
		switch {
		case logical.IsSigned || logical.BitWidth < 32:
			width := int(logical.BitWidth)
			if !logical.IsSigned {
				width *= 2
			}
			return numbers(batch.Kind("int" + strconv.Itoa(width)))
		case logical.BitWidth == 32:
			return batch.Of(batch.Int64), func(v parquet.Value) record.Value { return record.Number(batch.Int64, int64(v.Uint32())) }
		}
		return batch.DecimalOf(20, 0), func(v parquet.Value) record.Value { return record.Written(strconv.FormatUint(v.Uint64(), 10)) }
	}
	switch physical {
	case format.Boolean:
		return batch.Of(batch.Boolean), func(v parquet.Value) record.Value { return record.Boolean(v.Boolean()) }
	case format.Int32:
		return numbers(batch.Int32)
	case format.Int64:
		return numbers(batch.Int64)
	case format.Int96:
		return batch.Of(batch.Timestamp), julian
	case format.Float:
		return batch.Of(batch.Float32), func(v parquet.Value) record.Value { return record.Float32(v.Float()) }
	case format.Double:
		return batch.Of(batch.Float64), func(v parquet.Value) record.Value { return record.Float64(v.Double()) }
	}
	return bytes(batch.Binary)
}

func unit(of format.TimeUnit) time.Duration {
	switch of.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

// signed reads a big-endian number in two's complement.
func signed(bytes []byte) *big.Int {
	n := new(big.Int).SetBytes(bytes)
	if len(bytes) > 0 && bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n
}

// julian reads the timestamps of Hive and Spark: nanoseconds into a Julian day.
func julian(v parquet.Value) record.Value {
	const dayOf1970 = 2_440_588
	words := v.Int96()
	return record.Moment(batch.Timestamp, time.Unix((int64(int32(words[2]))-dayOf1970)*86400, int64(words[1])<<32|int64(words[0])))
}

// half widens a 16-bit float.
func half(bits uint16) float32 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	v := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		v = math.Inf(1)
	case exponent == 31:
		v = math.NaN()
	}
	return float32(math.Copysign(v, 0.5-float64(bits>>15)))
}
