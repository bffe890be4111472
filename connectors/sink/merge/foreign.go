package merge

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"outflow/connectors/format/parquetfile"
	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// The size of a batch that is gathered row by row.
const (
	batchRows  = 8192
	batchBytes = 1 << 20
)

// foreign reads a Parquet file that another program wrote.
type foreign struct {
	*parquetfile.Reader
	schema batch.Schema
	places []int // of schema's columns in the file
	batch  batch.Batch
}

// openForeign reads those of the columns that the file has. It takes their types from the table, since
// writers differ in how they mark small integers and timestamps.
func openForeign(file *blocks, columns batch.Schema) (*foreign, error) {
	reader, source, err := parquetfile.Open(file, file.size)
	if err != nil {
		return nil, err
	}
	f := &foreign{Reader: reader}
	for _, column := range columns {
		if place := named(source.Columns, column.Name, func(f batch.Field) string { return f.Name }); place >= 0 {
			f.schema, f.places = append(f.schema, column), append(f.places, place)
		}
	}
	reader.Only(f.places)
	f.batch.Columns, file.streams = batch.NewColumns(f.schema), max(1, len(f.places))
	return f, nil
}

// named finds a column or a member as Spark does, so that one whose name is in another letter case is not taken for missing.
func named[T any](all []T, name string, nameOf func(T) string) int {
	if at := slices.IndexFunc(all, func(one T) bool { return nameOf(one) == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(all, func(one T) bool { return strings.EqualFold(nameOf(one), name) })
}

func (f *foreign) Next() (*batch.Batch, error) {
	batch.Clear(f.batch.Columns)
	f.batch.Rows = 0
	for size := 0; f.batch.Rows < batchRows && size < batchBytes; f.batch.Rows++ {
		values, err := f.Reader.Next()
		if err == io.EOF && f.batch.Rows > 0 { //nolint:errorlint // one that wraps it is a file that ends early
			break
		} else if err != nil {
			return nil, err
		}
		for i, place := range f.places {
			if err := appendValue(&f.batch.Columns[i], &values[place], &size); err != nil {
				return nil, fmt.Errorf("column %s: %w", f.schema[i].Name, err)
			}
		}
	}
	return &f.batch, nil
}

var errShape = errors.New("it has another type in the file than in the table")

func appendValue(c *batch.Column, v *record.Value, size *int) error {
	*size += 8 + len(v.Text)
	moment := func(t *batch.Type) bool { return t.Kind == batch.Timestamp || t.Kind == batch.TimestampNTZ }
	switch {
	case v.Kind == record.Null:
		c.AppendNull()
	case c.Type.Nested():
		return appendMembers(c, v, size)
	case v.Kind == record.List || v.Kind == record.Object:
		return errShape
	case v.Kind != record.Typed || v.Type.Kind == batch.Text || v.Type.Kind == batch.Binary:
		return c.AppendParsed(v.Text)
	case v.Type.Kind == c.Type.Kind || moment(v.Type) && moment(&c.Type):
		c.AppendNumber(v.Number)
	case v.Type.Integer():
		return c.AppendParsed([]byte(v.Type.Format(v.Number, nil)))
	default:
		return errShape
	}
	return nil
}

func appendMembers(c *batch.Column, v *record.Value, size *int) error {
	if (c.Type.Kind == batch.Struct) != (v.Kind == record.Object) || v.Kind != record.Object && (v.Kind != record.List || len(v.Members)%len(c.Children) != 0) {
		return errShape
	}
	members := v.Members
	if c.Type.Kind == batch.Struct {
		members = make([]record.Value, len(c.Children))
		for i, field := range c.Type.Fields {
			if at := named(v.Members, field.Name, func(m record.Value) string { return m.Name }); at >= 0 {
				members[i] = v.Members[at]
			}
		}
	}
	for i := range members {
		if err := appendValue(&c.Children[i%len(c.Children)], &members[i], size); err != nil {
			return err
		}
	}
	c.AppendNumber(int64(len(members) / len(c.Children)))
	return nil
}
