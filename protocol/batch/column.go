package batch

import (
	"encoding/binary"
	"math"
)

// The states of a cell. Null and Present are also a flat Parquet column's definition levels.
const (
	Null    uint8 = 0
	Present uint8 = 1
)

// Batch is a run of rows, by column.
type Batch struct {
	Rows    int
	Columns []Column
}

// Column holds a state for every cell, and a value only for cells that are present.
type Column struct {
	Type   Type
	States []uint8
	// Numbers holds booleans, integers, days and microseconds since 1970, unscaled decimals of up to
	// 18 digits, the bits of floats, and the lengths of lists and maps.
	Numbers []int64
	// Bytes holds text and binary values, each after its 32-bit little-endian length, or wide decimals
	// as 16 big-endian bytes each. Both are Parquet's plain layout.
	Bytes []byte
	// Children has a column for each of Type.Fields.
	Children []Column
}

// WideSize is the size of a wide decimal in Column.Bytes.
const WideSize = 16

// NewColumns returns empty columns for the fields.
func NewColumns(fields []Field) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{Type: field.Type, Children: NewColumns(field.Type.Fields)}
	}
	return columns
}

// AppendNull adds a NULL.
func (c *Column) AppendNull() { c.States = append(c.States, Null) }

// AppendNumber adds a value as described at Numbers. For a list or map it follows the elements,
// which go to Children.
func (c *Column) AppendNumber(v int64) {
	c.States = append(c.States, Present)
	c.Numbers = append(c.Numbers, v)
}

// AppendStruct adds a struct whose members have just been added to Children.
func (c *Column) AppendStruct() { c.AppendNumber(1) }

// AppendFloat32 adds a value to a Float32 column.
func (c *Column) AppendFloat32(v float32) { c.AppendNumber(int64(math.Float32bits(v))) }

// AppendFloat64 adds a value to a Float64 column.
func (c *Column) AppendFloat64(v float64) { c.AppendNumber(int64(math.Float64bits(v))) }

// AppendBytes adds a copy of a binary value, or of text that is known to be UTF-8.
func (c *Column) AppendBytes(v []byte) {
	c.States = append(c.States, Present)
	// In this form the compiler stores no pointer, which would be slow while the collector runs.
	c.Bytes = append(c.Bytes, byte(len(v)), byte(len(v)>>8), byte(len(v)>>16), byte(len(v)>>24))
	c.Bytes = append(c.Bytes, v...)
}

// NextBytes splits the first value off text or binary values laid out as in Column.Bytes.
func NextBytes(values []byte) (value, rest []byte) {
	end := 4 + int(binary.LittleEndian.Uint32(values))
	return values[4:end], values[end:]
}

// Float returns the float that a Float32 or Float64 column keeps as bits.
func (t Type) Float(bits int64) float64 {
	if t.Kind == Float32 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(uint64(bits))
}

// variable reports whether values carry a length.
func (t Type) variable() bool { return t.Kind == Text || t.Kind == Binary }

// Mark is a column's length at some moment.
type Mark struct{ states, numbers, bytes int }

// Mark returns the length of a column that is not nested.
func (c *Column) Mark() Mark { return Mark{len(c.States), len(c.Numbers), len(c.Bytes)} }

// Rewind takes back the cells added since the mark.
func (c *Column) Rewind(m Mark) {
	c.States, c.Numbers, c.Bytes = c.States[:m.states], c.Numbers[:m.numbers], c.Bytes[:m.bytes]
}

// reset empties the column and returns the capacity that it keeps, in bytes.
func (c *Column) reset() int {
	c.States, c.Numbers, c.Bytes = c.States[:0], c.Numbers[:0], c.Bytes[:0]
	kept := cap(c.States) + 8*cap(c.Numbers) + cap(c.Bytes)
	for i := range c.Children {
		kept += c.Children[i].reset()
	}
	return kept
}

// Marks appends the lengths of a column and of all its parts.
func (c *Column) Marks(marks []Mark) []Mark {
	marks = append(marks, c.Mark())
	for i := range c.Children {
		marks = c.Children[i].Marks(marks)
	}
	return marks
}

// RewindAll takes back all that was added since Marks, and returns the marks that it did not use.
func (c *Column) RewindAll(marks []Mark) []Mark {
	c.Rewind(marks[0])
	marks = marks[1:]
	for i := range c.Children {
		marks = c.Children[i].RewindAll(marks)
	}
	return marks
}
