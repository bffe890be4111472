// Package batch holds rows as typed, reusable columns, and converts values into them exactly.
// Every source fills batches through a Builder, so all share one set of rules.
package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"outflow/internal/fault"
	"outflow/internal/suggest"
)

// Kind is a family of types. The names are stored and sent, so they never change.
type Kind string

// The kinds.
const (
	Boolean      Kind = "boolean"
	Int8         Kind = "int8"
	Int16        Kind = "int16"
	Int32        Kind = "int32"
	Int64        Kind = "int64"
	Float32      Kind = "float32"
	Float64      Kind = "float64"
	Decimal      Kind = "decimal"
	Text         Kind = "text"
	Binary       Kind = "binary"
	Date         Kind = "date"
	Timestamp    Kind = "timestamp"
	TimestampNTZ Kind = "timestamp_ntz"
	List         Kind = "list"
	Struct       Kind = "struct"
	Map          Kind = "map"
)

// Limits on a schema.
const (
	MaxPrecision = 38
	MaxColumns   = 4096
	maxDepth     = 32
	// narrowPrecision is the most digits that always fit an int64.
	narrowPrecision = 18
)

// Type is a column's type.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	// Fields are a list's element, a map's key and value, or a struct's members.
	Fields []Field `json:"fields,omitempty"`
}

// Field is a named column. Every field may hold NULL, but for a map's key.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Original is the name that the field had before a format's rules changed it.
	Original string `json:"original,omitempty"`
}

// Schema is a table's columns, in order.
type Schema []Field

// Of returns the type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// ListOf returns the type of lists of element.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: []Field{{Name: "element", Type: element}}}
}

// MapOf returns the type of maps from key to value.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{Name: "key", Type: key}, {Name: "value", Type: value}}}
}

// DecimalOf returns the type that holds every value of a source's decimal(precision, scale):
// a decimal if one is wide enough, and text otherwise. The scale may be negative or above the precision.
func DecimalOf(precision, scale int) Type {
	precision = max(precision-min(scale, 0), scale)
	if precision < 1 || precision > MaxPrecision {
		return Of(Text)
	}
	return Type{Kind: Decimal, Precision: precision, Scale: max(scale, 0)}
}

// Wide reports whether t is a decimal that needs more than 64 bits.
func (t Type) Wide() bool { return t.Kind == Decimal && t.Precision > narrowPrecision }

// Nested reports whether t is made of other types.
func (t Type) Nested() bool { return t.Kind == List || t.Kind == Struct || t.Kind == Map }

// Integer reports whether t is a whole number of 8 to 64 bits.
func (t Type) Integer() bool { return t.Bits() > 0 }

// Numeric reports whether t is an integer, a float or a decimal.
func (t Type) Numeric() bool {
	return t.Integer() || t.Kind == Float32 || t.Kind == Float64 || t.Kind == Decimal
}

// Bits returns an integer type's width, and 0 for other types.
func (t Type) Bits() int {
	switch t.Kind {
	case Int8:
		return 8
	case Int16:
		return 16
	case Int32:
		return 32
	case Int64:
		return 64
	}
	return 0
}

// Equal reports whether the types are the same.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	if !t.Nested() {
		return string(t.Kind)
	}
	members := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		members[i] = field.Type.String()
		if t.Kind == Struct {
			members[i] = field.Name + ":" + members[i]
		}
	}
	return string(t.Kind) + "<" + strings.Join(members, ",") + ">"
}

// Contains reports whether any column is of the kind, at any depth.
func (s Schema) Contains(kind Kind) bool {
	return slices.ContainsFunc(s, func(f Field) bool { return f.Type.Kind == kind || Schema(f.Type.Fields).Contains(kind) })
}

// Substitute returns a copy of the schema with one kind in place of another, at any depth.
func (s Schema) Substitute(from, to Kind) Schema {
	out := slices.Clone(s)
	for i := range out {
		if out[i].Type.Kind == from {
			out[i].Type.Kind = to
		}
		out[i].Type.Fields = Schema(out[i].Type.Fields).Substitute(from, to)
	}
	return out
}

// Validate checks a schema that came from outside the process.
func (s Schema) Validate() error { return s.validate(0) }

func (s Schema) validate(depth int) error {
	if len(s) == 0 || len(s) > MaxColumns || depth > maxDepth {
		return fault.New(fault.Invalid, "a table needs 1 to %d columns, nested at most %d deep; this has %d", MaxColumns, maxDepth, len(s))
	}
	for _, field := range s {
		t := field.Type
		var valid bool
		switch t.Kind {
		case Decimal:
			valid = t.Equal(DecimalOf(t.Precision, t.Scale))
		case List, Map, Struct:
			if err := Schema(t.Fields).validate(depth + 1); err != nil {
				return err
			}
			first, last := t.Fields[0].Type, t.Fields[len(t.Fields)-1].Type
			valid = t.Kind == Struct || t.Equal(ListOf(first)) || t.Equal(MapOf(first, last))
		default:
			valid = t.Equal(Of(kindsByName[string(t.Kind)])) && t.Kind != ""
		}
		if !valid {
			return fault.New(fault.Invalid, "column %s has the unknown type %s", field.Name, t)
		}
	}
	return nil
}

var kindsByName = map[string]Kind{
	"boolean": Boolean, "bool": Boolean,
	"int8": Int8, "tinyint": Int8, "byte": Int8,
	"int16": Int16, "smallint": Int16, "short": Int16,
	"int32": Int32, "int": Int32, "integer": Int32,
	"int64": Int64, "bigint": Int64, "long": Int64,
	"float32": Float32, "float": Float32, "real": Float32,
	"float64": Float64, "double": Float64,
	"text": Text, "string": Text, "binary": Binary,
	"date": Date, "timestamp": Timestamp, "timestamp_ntz": TimestampNTZ,
}

var decimalName = regexp.MustCompile(`^(?:decimal|numeric)\((\d{1,3})(?:,(\d{1,3}))?\)$`)

// ParseType reads a type as users write it after `type:`.
func ParseType(name string) (Type, error) {
	compact := strings.ToLower(strings.ReplaceAll(name, " ", ""))
	if kind, ok := kindsByName[compact]; ok {
		return Of(kind), nil
	}
	if match := decimalName.FindStringSubmatch(compact); match != nil {
		precision, _ := strconv.Atoi(match[1])
		scale, _ := strconv.Atoi("0" + match[2])
		if t := DecimalOf(precision, scale); t.Kind == Decimal && scale <= precision {
			return t, nil
		}
		return Type{}, fault.New(fault.Invalid, "%s is not a valid decimal", name).
			Fix("The precision is 1 to %d and the scale at most the precision; `text` keeps any number.", MaxPrecision)
	}
	return Type{}, fault.New(fault.Invalid, "unknown type %q", name).Fix("%s", suggest.Hint(name, []string{
		"boolean", "int8", "int16", "int32", "int64", "float32", "float64", "decimal(P,S)",
		"text", "binary", "date", "timestamp", "timestamp_ntz",
	}))
}
