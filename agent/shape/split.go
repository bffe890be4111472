package shape

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"outflow/protocol/batch"
)

// Partition gathers the rows that share their partition values, without those columns.
type Partition struct {
	// Values is a JSON array of the values, as text or null.
	Values []byte
	batch.Batch
	// Bytes is the size of the rows gathered.
	Bytes int
}

// Empty drops the rows gathered, and their memory.
func (p *Partition) Empty() {
	for i, column := range p.Columns {
		p.Columns[i] = batch.Column{Type: column.Type, Children: batch.NewColumns(column.Type.Fields)}
	}
	p.Rows, p.Bytes = 0, 0
}

// Splitter sorts rows into partitions, for one goroutine.
type Splitter struct {
	// Partitions are in the order of their first rows.
	Partitions []*Partition

	shape *Shape
	byKey map[string]*Partition
	homes []*Partition // of the rows of the batch in hand
}

// Splitter returns a new Splitter, or nil if the table has no partitions.
func (s *Shape) Splitter() *Splitter {
	if len(s.partition) == 0 {
		return nil
	}
	return &Splitter{shape: s, byKey: map[string]*Partition{}}
}

// Split copies each row of an extended batch to its partition.
func (s *Splitter) Split(b *batch.Batch) {
	s.findHomes(b)
	kept := 0
	for i := range b.Columns {
		if slices.Contains(s.shape.partition, i) {
			continue
		}
		from := newWalker(&b.Columns[i])
		for _, home := range s.homes {
			home.Bytes += from.copyTo(&home.Columns[kept])
		}
		kept++
	}
}

func (s *Splitter) findHomes(b *batch.Batch) {
	var walkers []walker
	for _, i := range s.shape.partition {
		walkers = append(walkers, newWalker(&b.Columns[i]))
	}
	cells := make([]cell, len(walkers))
	var key []byte
	s.homes = s.homes[:0]
	for range b.Rows {
		key = key[:0]
		for i := range walkers {
			c := walkers[i].next()
			cells[i], key = c, append(binary.AppendVarint(append(key, c.state), c.number), c.stored...)
		}
		home := s.byKey[string(key)]
		if home == nil {
			home = s.add(cells)
			s.byKey[string(key)] = home
		}
		home.Rows++
		s.homes = append(s.homes, home)
	}
}

func (s *Splitter) add(cells []cell) *Partition {
	values := make([]*string, len(cells))
	for i, c := range cells {
		var text []byte
		if len(c.stored) > 0 {
			text, _ = batch.NextBytes(c.stored)
		}
		if c.state == batch.Present {
			values[i] = new(s.shape.Schema[s.shape.partition[i]].Type.Format(c.number, text))
		}
	}
	p := &Partition{Batch: batch.Batch{Columns: batch.NewColumns(s.shape.InParts(s.shape.Schema))}}
	p.Values, _ = json.Marshal(values) // strings always encode
	s.Partitions = append(s.Partitions, p)
	return p
}

// cell is a value as its column keeps it: a number, or else bytes in the layout of batch.Column.Bytes.
type cell struct {
	state  uint8
	number int64
	stored []byte
}

// walker is what is left of a column.
type walker struct {
	rest     batch.Column
	variable bool
	wide     bool
	children []walker
}

func newWalker(c *batch.Column) walker {
	w := walker{rest: *c, variable: c.Type.Kind == batch.Text || c.Type.Kind == batch.Binary, wide: c.Type.Wide()}
	for i := range c.Children {
		w.children = append(w.children, newWalker(&c.Children[i]))
	}
	return w
}

func (w *walker) next() (c cell) {
	rest := &w.rest
	switch c.state, rest.States = rest.States[0], rest.States[1:]; {
	case c.state != batch.Present:
	case w.variable:
		value, after := batch.NextBytes(rest.Bytes)
		c.stored, rest.Bytes = rest.Bytes[:4+len(value)], after
	case w.wide:
		c.stored, rest.Bytes = rest.Bytes[:batch.WideSize], rest.Bytes[batch.WideSize:]
	default:
		c.number, rest.Numbers = rest.Numbers[0], rest.Numbers[1:]
	}
	return c
}

// copyTo adds the next cell to a column, and returns its size.
func (w *walker) copyTo(to *batch.Column) int {
	c := w.next()
	if to.States = append(to.States, c.state); c.state != batch.Present || c.stored != nil {
		to.Bytes = append(to.Bytes, c.stored...)
		return 1 + len(c.stored)
	}
	to.Numbers = append(to.Numbers, c.number)
	size := 9
	for i := range w.children {
		for range c.number {
			size += w.children[i].copyTo(&to.Children[i])
		}
	}
	return size
}
