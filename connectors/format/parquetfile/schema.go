package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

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
	place   int // among its siblings

	// These are set for a leaf. If same, its values are stored as a batch keeps them.
	layout
	convert converter
	same    bool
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
	leaves   []*node
	text     *[]byte // takes what converters write
}

func (t *tree) build(column *parquet.Column, depth int) (*node, error) {
	if depth > record.MaxDepth {
		return nil, record.ErrTooDeep
	}
	if !utf8.ValidString(column.Name()) && depth > 0 {
		return nil, fmt.Errorf("the name %.100q is not UTF-8", column.Name())
	}
	element := t.elements[0]
	t.elements = t.elements[1:]
	n := &node{name: column.Name(), repeated: column.Repeated(), first: len(t.leaves),
		definition: column.MaxDefinitionLevel(), repetition: column.MaxRepetitionLevel()}
	if column.Leaf() {
		t.leaves, n.end = append(t.leaves, n), n.first+1
		n.layout = layout{element.Type.V, widths[element.Type.V]}
		if n.physical == format.FixedLenByteArray {
			n.width = max(0, int(element.TypeLength.V))
		}
		n.of, n.convert = t.leaf(n, column.Type())
		return n, nil
	}
	n.of.Kind = batch.Struct
	for _, member := range column.Columns() {
		child, err := t.build(member, depth+1)
		if err != nil {
			return nil, err
		}
		child.place = len(n.children)
		n.children, n.of.Fields = append(n.children, child), append(n.of.Fields, batch.Field{Name: child.name, Type: child.whole()})
	}
	if n.end = len(t.leaves); n.end == n.first {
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

// converter takes a value as values.at returns it.
type converter = func(number int64, bytes []byte) record.Value

var widths = map[format.Type]int{format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8, format.Int96: 12}

func (t *tree) leaf(n *node, of parquet.Type) (batch.Type, converter) {
	whole, inBytes := n.physical == format.Int32 || n.physical == format.Int64, n.physical == format.ByteArray || n.physical == format.FixedLenByteArray
	numbers := func(kind batch.Kind) (batch.Type, converter) {
		n.same = true
		typed := record.Number(kind, 0).Type
		return *typed, func(number int64, _ []byte) record.Value {
			return record.Value{Kind: record.Typed, Type: typed, Number: number}
		}
	}
	bytes := func(kind batch.Kind) (batch.Type, converter) {
		n.same = n.physical == format.ByteArray
		typed := record.Bytes(kind, nil).Type
		return *typed, func(_ int64, bytes []byte) record.Value {
			return record.Value{Kind: record.Typed, Type: typed, Text: bytes}
		}
	}
	var logical format.LogicalTypeValue
	if annotation := of.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.NullType:
		return batch.Of(batch.Text), func(int64, []byte) record.Value { return record.Written("") } // it has no values
	case *format.StringType, *format.EnumType, *format.JsonType:
		if inBytes {
			return bytes(batch.Text)
		}
	case *format.UUIDType:
		return batch.Of(batch.Text), func(_ int64, v []byte) record.Value { return record.Written(uuid.UUID(v).String()) }
	case *format.Float16Type:
		return batch.Of(batch.Float32), func(_ int64, v []byte) record.Value { return record.Float32(half(binary.LittleEndian.Uint16(v))) }
	case *format.DecimalType:
		scale := int(min(max(logical.Scale, 0), 1000))
		return batch.DecimalOf(int(logical.Precision), scale), func(number int64, bytes []byte) record.Value {
			return record.Decimal(t.text, number, bytes, scale)
		}
	case *format.DateType:
		if n.physical == format.Int32 {
			return numbers(batch.Date)
		}
	case *format.TimeType:
		if whole {
			return batch.Of(batch.Text), func(v int64, _ []byte) record.Value { return record.Clock(time.Duration(v) * unit(logical.Unit)) }
		}
	case *format.TimestampType:
		kind, perSecond := batch.TimestampNTZ, int64(time.Second/unit(logical.Unit))
		if logical.IsAdjustedToUTC {
			kind = batch.Timestamp
		}
		if whole && perSecond == 1e6 {
			return numbers(kind)
		} else if whole {
			return batch.Of(kind), func(v int64, _ []byte) record.Value {
				return record.Moment(kind, time.Unix(v/perSecond, v%perSecond*(1e9/perSecond)))
			}
		}
	case *format.IntType:
		if whole && (!logical.IsSigned || int(logical.BitWidth) < 8*n.width) {
			return integers(logical)
		}
	}
	switch n.physical {
	case format.Boolean:
		return numbers(batch.Boolean)
	case format.Int32:
		return numbers(batch.Int32)
	case format.Int64:
		return numbers(batch.Int64)
	case format.Int96:
		return batch.Of(batch.Timestamp), julian
	case format.Float:
		return numbers(batch.Float32)
	case format.Double:
		return numbers(batch.Float64)
	}
	return bytes(batch.Binary)
}

// integers serves those that are unsigned, or narrower than they are stored.
func integers(of *format.IntType) (batch.Type, converter) {
	width, mask := int(of.BitWidth), int64(-1)
	switch {
	case of.IsSigned:
	case width == 64:
		return batch.DecimalOf(20, 0), func(v int64, _ []byte) record.Value { return record.Written(strconv.FormatUint(uint64(v), 10)) }
	default:
		width, mask = 2*width, 1<<32-1
	}
	typed := record.Number(batch.Kind("int"+strconv.Itoa(width)), 0).Type
	return *typed, func(v int64, _ []byte) record.Value {
		if v &= mask; v<<(64-width)>>(64-width) != v {
			return record.Written(strconv.FormatInt(v, 10))
		}
		return record.Value{Kind: record.Typed, Type: typed, Number: v}
	}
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

// julian reads the timestamps of Hive and Spark: nanoseconds into a Julian day.
func julian(_ int64, v []byte) record.Value {
	const dayOf1970 = 2_440_588
	day, nanos := int64(int32(binary.LittleEndian.Uint32(v[8:]))), int64(binary.LittleEndian.Uint64(v))
	return record.Moment(batch.Timestamp, time.Unix((day-dayOf1970)*86400, nanos))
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
