// Package parquetfile reads Parquet files, a page of each column at a time. The library reads the footer and undoes
// the compression; its own readers box every value, and refuse pages whose count of NULLs leaves out NULL lists.
package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"outflow/connectors/format/record"
	"outflow/internal/reuse"
	"outflow/protocol/batch"
)

// Reader is a record.Columnar of a file's rows.
type Reader struct {
	// Expanded is the size that the file states for its data after decompression.
	Expanded int64

	root    *node
	wanted  []*node // of its children
	size    int64
	groups  []format.RowGroup // after the one in hand
	left    int64             // rows of the group in hand
	columns []column          // by leaf
	memory  *memory
	values  []record.Value
	text    []byte // of the values of the row in hand that are not in a page
	cells   int    // of that row
	count   int64
}

// memory is the buffers that a reader leaves for the next, which mostly has the same columns.
type memory struct {
	scratch scratch
	columns []column
}

var spare reuse.Pool[memory]

// Close may be called once, after the last use of the reader and of its values.
func (r *Reader) Close() {
	for i := range r.columns {
		r.columns[i].pages = pages{}
	}
	spare.Put(r.memory)
}

// failure carries an error out of the assembly of a row.
type failure struct{ error }

// survive turns a failure, or a panic on a malformed file, into an error.
func survive(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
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
	reader := &Reader{size: size, groups: file.Metadata().RowGroups}
	schema := &tree{elements: file.Metadata().Schema, text: &reader.text}
	if reader.root, err = schema.build(file.Root(), 0); err != nil {
		return nil, nil, err
	}
	reader.memory = spare.Get()
	old, ahead := reader.memory.columns, min(max(1<<20/len(schema.leaves), 1<<10), 64<<10)
	reader.columns = make([]column, len(schema.leaves))
	for i, leaf := range schema.leaves {
		c := &reader.columns[i]
		if c.node, c.scratch, c.pages = leaf, &reader.memory.scratch, (pages{file: r, ahead: ahead}); i < len(old) && old[i].layout == leaf.layout {
			c.page, c.own.numbers, c.own.starts = old[i].page, old[i].own.numbers, old[i].own.starts
		}
	}
	reader.memory.columns = reader.columns
	reader.wanted, reader.values = reader.root.children, make([]record.Value, len(reader.root.children))
	for _, group := range reader.groups {
		reader.Expanded += min(max(group.TotalByteSize, 0), 1<<40)
	}
	return reader, &record.Source{Reader: reader, Columnar: reader, Columns: reader.root.of.Fields, Unit: "row"}, nil
}

// Groups returns the number of row groups, before any is read.
func (r *Reader) Groups() int { return len(r.groups) }

// Within leaves out all row groups but those from first to before end. Rows keep their numbers.
func (r *Reader) Within(first, end int) {
	for _, group := range r.groups[:first] {
		r.count += group.NumRows
	}
	r.groups = r.groups[first:end]
}

// Only implements record.Columnar. Without any place it reads the first column, which shows that the rows exist.
func (r *Reader) Only(places []int) {
	r.wanted = slices.DeleteFunc(slices.Clone(r.root.children), func(n *node) bool { return !slices.Contains(places, n.place) })
	if len(r.wanted) == 0 {
		r.wanted = r.root.children[:1]
	}
}

// Line implements record.Reader.
func (r *Reader) Line() int64 { return r.count }

// enter makes sure that the row group in hand has another row.
func (r *Reader) enter() error {
	for r.left == 0 {
		for i := range r.columns {
			if !r.columns[i].done() {
				return errCount
			}
		}
		if len(r.groups) == 0 {
			return io.EOF
		}
		group := &r.groups[0]
		if r.left, r.groups = group.NumRows, r.groups[1:]; r.left < 0 || len(group.Columns) != len(r.columns) {
			return errors.New("a row group does not match the schema")
		}
		for _, field := range r.wanted {
			for leaf := field.first; leaf < field.end; leaf++ {
				if err := r.columns[leaf].start(&group.Columns[leaf].MetaData, r.size); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Next implements record.Reader.
func (r *Reader) Next() (_ []record.Value, err error) {
	defer survive(&err)
	r.count++
	if err := r.enter(); err != nil {
		return nil, err
	}
	r.left, r.cells, r.text = r.left-1, 0, r.text[:0]
	for _, field := range r.wanted {
		r.values[field.place] = r.field(field)
	}
	return r.values, nil
}

// leaf returns a column with a cell in its window.
func (r *Reader) leaf(i int) *column {
	c := &r.columns[i]
	if err := c.ready(); err != nil {
		panic(failure{err})
	}
	return c
}

// field assembles all of a field's occurrences from the levels of its leaves.
func (r *Reader) field(n *node) (v record.Value) {
	if n.repeated {
		v.Kind = record.List
	}
	first := r.leaf(n.first)
	if int(first.definitions[first.cell]) < n.definition {
		for leaf := n.first; leaf < n.end; leaf++ {
			r.pass(r.leaf(leaf), false).cell++
		}
		return v
	}
	if !n.repeated {
		return r.occurrence(n)
	}
	for more := true; more; more = !first.done() && int(r.leaf(n.first).repetitions[first.cell]) >= n.repetition {
		v.Members = append(v.Members, r.occurrence(n))
	}
	return v
}

// pass counts a column's next cell, and checks it against what the first leaf of its group has said.
func (r *Reader) pass(c *column, present bool) *column {
	if r.cells++; r.cells > record.MaxValues {
		panic(failure{record.ErrTooMany})
	}
	if (int(c.definitions[c.cell]) == c.definition) != present {
		panic(failure{errors.New("the columns of a nested value disagree")})
	}
	return c
}

func (r *Reader) occurrence(n *node) record.Value {
	switch {
	case n.convert != nil:
		return n.convert(r.pass(r.leaf(n.first), true).take())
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
