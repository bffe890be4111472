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
		from := batch.NewWalker(&b.Columns[i])
		for _, home := range s.homes {
			home.Bytes += from.CopyTo(&home.Columns[kept])
		}
		kept++
	}
}

func (s *Splitter) findHomes(b *batch.Batch) {
	var walkers []batch.Walker
	for _, i := range s.shape.partition {
		walkers = append(walkers, batch.NewWalker(&b.Columns[i]))
	}
	cells := make([]batch.Stored, len(walkers))
	var key []byte
	s.homes = s.homes[:0]
	for range b.Rows {
		key = key[:0]
		for i := range walkers {
			c := walkers[i].Next()
			cells[i], key = c, append(binary.AppendVarint(append(key, c.State), c.Number), c.Bytes...)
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

func (s *Splitter) add(cells []batch.Stored) *Partition {
	values := make([]*string, len(cells))
	for i, c := range cells {
		var text []byte
		if len(c.Bytes) > 0 {
			text, _ = batch.NextBytes(c.Bytes)
		}
		if c.State == batch.Present {
			values[i] = new(s.shape.Schema[s.shape.partition[i]].Type.Format(c.Number, text))
		}
	}
	p := &Partition{Batch: batch.Batch{Columns: batch.NewColumns(s.shape.InParts(s.shape.Schema))}}
	p.Values, _ = json.Marshal(values) // strings always encode
	s.Partitions = append(s.Partitions, p)
	return p
}
