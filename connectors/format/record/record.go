// Package record is what the parsers of all formats yield: rows of values that are not yet converted to a table's types.
package record

import (
	"bytes"
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// Limits on one record.
const (
	MaxBytes  = 16 << 20
	MaxValues = 250_000
	MaxDepth  = 100
)

// The errors for a record beyond the limits.
var (
	ErrTooLong = fault.New(fault.Failed, "the record is longer than the limit of 16 MiB").
			Fix("Check `read.format`, and look for a quote that is never closed. If one JSON or XML value holds all the rows, name them with `read.record`.")
	ErrTooMany = fault.New(fault.Failed, "the record has more than the limit of %d values", MaxValues).
			Fix("Check `read.format`. If one JSON or XML value holds all the rows, name them with `read.record`.")
	ErrTooDeep = fault.New(fault.Failed, "values are nested deeper than the limit of %d", MaxDepth).
			Fix("Flatten the file, or copy it with `format: raw`.")
)

// Kind says which fields of a Value count, and how they are read.
type Kind uint8

// The kinds.
const (
	Null    Kind = iota
	Bare         // Text as a person may have typed it; it may stand for NULL
	Quoted       // the same, but always a value in a text column
	Literal      // Text is a number, a boolean or an ISO 8601 moment as a program writes it
	Cell         // a Literal number of which a spreadsheet shows 15 digits
	Typed        // Number or Text is a value of Type, as batch.Type.Format takes them
	List         // Members; for a map, keys and values in turn
	Object       // Members, each with a Name
	Broken       // Text says why there is no value, as batch.Unfit.Reason does
)

// Value is a field of a record. Its text is UTF-8, unless it is Typed.
type Value struct {
	Kind    Kind
	Text    []byte
	Number  int64
	Type    *batch.Type
	Name    string
	Members []Value
}

// Span is where a field lies in a text, which goes on for batch.Slack bytes after it.
type Span struct{ Start, Size uint32 }

// Blank reports whether a cell shows nothing.
func (v *Value) Blank() bool { return v.Kind != Quoted && len(bytes.TrimSpace(v.Text)) == 0 }

// Clone copies a row that is not nested.
func Clone(row []Value) []Value {
	row = slices.Clone(row)
	for i := range row {
		row[i].Text = bytes.Clone(row[i].Text)
	}
	return row
}

// Reader yields a file's records.
type Reader interface {
	// Next returns a record, which is valid until the next call, or io.EOF after the last.
	// Reading can go on after a *BadRow, and after no other error.
	Next() ([]Value, error)
	// Line returns where the last record started, or where the last error is, from 1.
	Line() int64
}

// Columnar is a Reader of a format that keeps each column's values together.
type Columnar interface {
	Reader
	// Only, before the first record, leaves the values that are not at one of the places NULL and unread.
	Only(places []int)
	// Run returns how many of the next records AppendRun can take, and the most bytes that one has; or io.EOF.
	// There are none while a value is nested, or might not fit its column's type.
	Run() (rows, rowBytes int, err error)
	// AppendRun adds such records to columns of the file's own types: to each the values at its place, or NULL for -1.
	AppendRun(into []batch.Column, places []int, rows int) (size int, err error)
}

// Source is an open file.
type Source struct {
	Reader
	// Columns has an entry for each value of every record. It is nil if values carry their own names.
	Columns batch.Schema
	// Sample holds some of the first records, which Next still yields.
	Sample [][]Value
	// Unit is what Line counts: "line", "row" or "record".
	Unit string
	// Markup says that a list of one looks like its element, and an object with nothing but content like text.
	Markup bool
	// CommaLikely says that the file is of a kind in which 1.234 often means more than a thousand.
	CommaLikely bool
	// Columnar is set if the format is.
	Columnar Columnar
	// Note tells what was left out.
	Note string
}

// Content names the text of an XML element that also has attributes or children.
const Content = "value"

// BadRow is a record that cannot be divided into columns, but whose end is known.
type BadRow struct {
	Reason, Remedy string
	Fields         []Value
}

func (b *BadRow) Error() string { return b.Reason + "\n" + b.Remedy }

// LineError is an error from opening a file that belongs to one of its lines.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return e.Err.Error() }
func (e *LineError) Unwrap() error { return e.Err }
