// Package parquetfile reads Parquet files, a few rows at a time.
package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// Reader is a record.Reader of a file's rows.
type Reader struct {
	// Expanded is the size that the file states for its data after decompression.
	Expanded int64

	root    *node
	groups  []parquet.RowGroup
	rows    parquet.Rows
	left    int64 // rows of the group in hand
	buffer  [32]parquet.Row
	pending []parquet.Row
	leaves  [][]parquet.Value // what remains of the row in hand, by leaf
	values  []record.Value
	count   int64
}

// survive turns the library's panic on a malformed file into an error.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("its structure is not valid: %v", cause)
	}
}

// Open starts on a file.
func Open(r io.ReaderAt, size int64) (_ *Reader, _ *record.Source, err error) {
	defer survive(&err)
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(64<<10))
	if err != nil {
		return nil, nil, err
	}
	root, err := (&tree{elements: file.Metadata().Schema}).build(file.Root(), 0)
	if err != nil {
		return nil, nil, err
	}
	reader := &Reader{root: root, groups: file.RowGroups(), leaves: make([][]parquet.Value, root.end)}
	for _, group := range file.Metadata().RowGroups {
		reader.Expanded += min(max(group.TotalByteSize, 0), 1<<40)
	}
	return reader, &record.Source{Reader: reader, Columns: root.of.Fields, Unit: "row"}, nil
}

// Close releases the pages in hand.
func (r *Reader) Close() {
	if r.rows != nil {
		_ = r.rows.Close() // they were only read
		r.rows = nil
	}
}

// Line implements record.Reader.
func (r *Reader) Line() int64 { return r.count }

// Next implements record.Reader.
func (r *Reader) Next() (_ []record.Value, err error) {
	defer survive(&err)
	r.count++
	for len(r.pending) == 0 {
		if err := r.fetch(); err != nil {
			return nil, err
		}
	}
	row := r.pending[0]
	if r.pending = r.pending[1:]; len(row) > record.MaxValues {
		return nil, record.ErrTooMany
	}
	row.Range(func(leaf int, values []parquet.Value) bool {
		r.leaves[leaf] = values
		return true
	})
	r.values = r.values[:0]
	for _, column := range r.root.children {
		r.values = append(r.values, r.field(column))
	}
	return r.values, nil
}

func (r *Reader) fetch() error {
	if r.left <= 0 {
		if r.Close(); len(r.groups) == 0 {
			return io.EOF
		}
		r.rows, r.left, r.groups = r.groups[0].Rows(), r.groups[0].NumRows(), r.groups[1:]
		return nil
	}
	n, err := r.rows.ReadRows(r.buffer[:])
	if r.pending, r.left = r.buffer[:n], r.left-int64(n); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if n == 0 || r.left < 0 {
		return errors.New("a row group does not have the number of rows that it states")
	}
	return nil
}

// field assembles all of a field's occurrences from the levels of its leaves.
func (r *Reader) field(n *node) (v record.Value) {
	if n.repeated {
		v.Kind = record.List
	}
	if r.leaves[n.first][0].DefinitionLevel() < n.definition {
		for leaf := n.first; leaf < n.end; leaf++ {
			r.leaves[leaf] = r.leaves[leaf][1:]
		}
		return v
	}
	if !n.repeated {
		return r.occurrence(n)
	}
	for more := true; more; more = len(r.leaves[n.first]) > 0 && r.leaves[n.first][0].RepetitionLevel() >= n.repetition {
		v.Members = append(v.Members, r.occurrence(n))
	}
	return v
}

func (r *Reader) occurrence(n *node) record.Value {
	switch {
	case n.convert != nil:
		v := r.leaves[n.first][0]
		r.leaves[n.first] = r.leaves[n.first][1:]
		return n.convert(v)
	case n.wrapper && n.of.Kind == batch.Map && n.children[0].repeated:
		pairs := record.Value{Kind: record.List}
		for _, entry := range r.field(n.children[0]).Members {
			pairs.Members = append(pairs.Members, entry.Members...)
		}
		return pairs
	case n.wrapper:
		return r.field(n.children[0])
	}
	v := record.Value{Kind: record.Object, Members: make([]record.Value, len(n.children))}
	for i, child := range n.children {
		v.Members[i] = r.field(child)
		v.Members[i].Name = child.name
	}
	return v
}
