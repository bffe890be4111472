// Package shape gives a table's rows the columns that a request adds, and sorts them into partitions.
package shape

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Shape is a table as it lands. Once it is stamped it is safe for concurrent use.
type Shape struct {
	// Schema has the added columns, in the order of their names, after the source's.
	Schema      batch.Schema
	PartitionBy []string

	added     []string // the values of the last columns of Schema
	partition []int
}

var addedKinds = map[string]batch.Kind{spec.LoadTime: batch.Timestamp, spec.LoadDate: batch.Date}

// New applies add_columns and partition_by to the columns that a source gives.
func New(columns batch.Schema, settings spec.Settings) (*Shape, error) {
	s := &Shape{Schema: slices.Clone(columns)}
	for _, name := range slices.Sorted(maps.Keys(settings.AddColumns)) {
		if s.index(name) >= 0 {
			return nil, fault.New(fault.Invalid, "add_columns: the table has a column %s already", name).Fix("Choose another name, or skip or rename that column.")
		}
		value := settings.AddColumns[name]
		s.Schema = append(s.Schema, batch.Field{Name: name, Type: batch.Of(cmp.Or(addedKinds[value], batch.Text))})
		s.added = append(s.added, value)
	}
	for _, name := range settings.PartitionBy {
		if err := s.partitionBy(name); err != nil {
			return nil, err
		}
	}
	return s, s.Schema.Validate()
}

func (s *Shape) index(name string) int {
	if exact := slices.IndexFunc(s.Schema, func(f batch.Field) bool { return f.Name == name }); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(s.Schema, func(f batch.Field) bool { return spec.Fold(f.Name) == spec.Fold(name) })
}

func (s *Shape) partitionBy(name string) error {
	i := s.index(name)
	if i < 0 {
		var names []string
		for _, field := range s.Schema {
			names = append(names, field.Name)
		}
		return fault.New(fault.Invalid, "partition_by: there is no column %s", name).Fix("%s", suggest.Hint(name, names))
	}
	switch t := s.Schema[i].Type; {
	case !t.Integer() && t.Kind != batch.Text && t.Kind != batch.Date && t.Kind != batch.Boolean:
		return fault.New(fault.Invalid, "partition_by: column %s is %s", name, t).Fix("Use columns of text, whole numbers, dates or booleans.")
	case slices.Contains(s.partition, i):
		return fault.New(fault.Invalid, "partition_by: column %s is named twice", name).Fix("Name it once.")
	case len(s.partition)+1 == len(s.Schema):
		return fault.New(fault.Invalid, "partition_by: no column would be left for the files").Fix("Partition by fewer columns.")
	}
	s.partition, s.PartitionBy = append(s.partition, i), append(s.PartitionBy, s.Schema[i].Name)
	return nil
}

// Stamp fills in the added columns' placeholders.
func (s *Shape) Stamp(run string, loaded time.Time) {
	loaded = loaded.UTC()
	values := map[string]string{spec.RunID: run, spec.LoadTime: loaded.Format(time.RFC3339Nano), spec.LoadDate: loaded.Format(time.DateOnly)}
	for i, value := range s.added {
		s.added[i] = cmp.Or(values[value], value)
	}
}

// InParts returns those of a schema's columns, which are Schema's under any names, that parts hold.
func (s *Shape) InParts(schema batch.Schema) (kept batch.Schema) {
	for i, field := range schema {
		if !slices.Contains(s.partition, i) {
			kept = append(kept, field)
		}
	}
	return kept
}

// Extender adds the columns to batches, for one goroutine.
type Extender struct {
	shape    *Shape
	added    []batch.Column
	extended batch.Batch
}

// Extender returns a new Extender.
func (s *Shape) Extender() *Extender {
	return &Extender{shape: s, added: batch.NewColumns(s.Schema[len(s.Schema)-len(s.added):])}
}

// Extend returns the batch with all the columns of Schema. The result is valid until the next call.
func (e *Extender) Extend(b *batch.Batch) (*batch.Batch, error) {
	for i, value := range e.shape.added {
		column, text := &e.added[i], []byte(value)
		if len(column.States) > b.Rows {
			column.Rewind(batch.Mark{})
		}
		for len(column.States) < b.Rows {
			if err := column.AppendParsed(text); err != nil {
				return nil, err
			}
		}
	}
	e.extended = batch.Batch{Rows: b.Rows, Columns: append(append(e.extended.Columns[:0], b.Columns...), e.added...)}
	return &e.extended, nil
}
