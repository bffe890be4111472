package shape

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

const (
	// maxPartitions bounds the partitions that one chunk writes to.
	maxPartitions = 10_000
	// pageBytes is how much of a partition's rows is gathered before it is encoded.
	pageBytes = 512 << 10
)

// Files says what a Splitter makes of the rows.
type Files struct {
	// Memory is what all partitions together may hold, and Size where one's file ends.
	Memory, Size int
	NewEncoder   func() *part.Encoder
	// Send finishes the encoder's part. The partition's values are a JSON array of texts and nulls.
	Send func(encoder *part.Encoder, values []byte) error
}

// partition holds the rows that share their partition values, without those columns.
type partition struct {
	pile
	number int
	values []byte
	// held is its memory when that was last counted, and met the last batch that had rows for it.
	held, met int
}

// Splitter sorts rows into partitions, for one goroutine. Those of a partition keep their order.
type Splitter struct {
	shape  *Shape
	files  Files
	stored batch.Schema
	spare  *part.Encoder

	partitions []*partition // in the order of their first rows
	byKey      map[string]*partition
	held       int
	// shelves take the rows first, once those have proved to be in no order.
	shelves []*pile

	// The rest is about the batch in hand.
	batches int
	homes   []*partition
	met     []*partition
	piles   []*pile
}

// Splitter returns a new Splitter, or nil if the table has no partitions.
func (s *Shape) Splitter(files Files) *Splitter {
	if len(s.partition) == 0 {
		return nil
	}
	return &Splitter{shape: s, files: files, stored: s.InParts(s.Schema), byKey: map[string]*partition{}}
}

// Memory is about the bytes that have not been sent.
func (s *Splitter) Memory() int { return s.held + s.shelved() }

// Write takes an extended batch, and keeps no reference to it.
func (s *Splitter) Write(b *batch.Batch) error {
	stretches := s.findHomes(b)
	if len(s.partitions) > maxPartitions {
		return fault.New(fault.Failed, "the table has more than %d partitions", maxPartitions).Fix("Partition by a column with fewer values.")
	}
	if s.considerShelves(stretches); s.shelves != nil {
		return s.shelve(b)
	}
	return s.gather(b, s.files.Memory)
}

// Flush sends all the rows so far.
func (s *Splitter) Flush() error {
	for i := range s.shelves {
		if err := s.unshelve(i); err != nil {
			return err
		}
	}
	for _, p := range s.partitions {
		if err := s.send(p); err != nil {
			return err
		}
	}
	s.partitions, s.shelves = nil, nil
	clear(s.byKey)
	return nil
}

// gather copies each row to its home, and keeps the partitions within some memory by sending the largest first.
func (s *Splitter) gather(b *batch.Batch, memory int) error {
	s.piles = s.piles[:0]
	for _, home := range s.homes {
		s.piles = append(s.piles, &home.pile)
	}
	scatter(b, s.piles, s.stored, s.shape.partition)
	for _, p := range s.met {
		if p.bytes >= pageBytes {
			if err := s.encode(p); err != nil {
				return err
			}
		}
		if s.count(p); p.encoder != nil && p.held >= s.files.Size {
			if err := s.send(p); err != nil {
				return err
			}
		}
	}
	if s.held < memory {
		return nil
	}
	for _, p := range slices.SortedFunc(slices.Values(s.partitions), func(a, b *partition) int { return cmp.Compare(b.held, a.held) }) {
		if err := s.send(p); err != nil || s.held < memory*3/4 {
			return err
		}
	}
	return nil
}

func (s *Splitter) count(p *partition) {
	now := p.memory()
	s.held, p.held = s.held+now-p.held, now
}

func (s *Splitter) encode(p *partition) error {
	if p.Rows == 0 {
		return nil
	}
	if p.encoder == nil {
		if p.encoder, s.spare = s.spare, nil; p.encoder == nil {
			p.encoder = s.files.NewEncoder()
		}
	}
	defer p.drop()
	return p.encoder.Write(&p.Batch)
}

func (s *Splitter) send(p *partition) error {
	if err := s.encode(p); err != nil || p.encoder == nil {
		return err
	}
	s.spare, p.encoder = p.encoder, nil
	s.count(p)
	return s.files.Send(s.spare, p.values)
}

// findHomes finds each row's partition, and returns in how many stretches of one partition the rows come.
func (s *Splitter) findHomes(b *batch.Batch) (stretches int) {
	var walkers []batch.Walker
	for _, i := range s.shape.partition {
		walkers = append(walkers, batch.NewWalker(&b.Columns[i]))
	}
	cells := make([]batch.Stored, len(walkers))
	var key, last []byte
	var home *partition
	s.batches, s.homes, s.met = s.batches+1, s.homes[:0], s.met[:0]
	for range b.Rows {
		key, last = last[:0], key
		for i := range walkers {
			c := walkers[i].Next()
			cells[i], key = c, append(binary.AppendVarint(append(key, c.State), c.Number), c.Bytes...)
		}
		if string(key) != string(last) {
			if stretches, home = stretches+1, s.byKey[string(key)]; home == nil {
				home = s.add(cells)
				s.byKey[string(key)] = home
			}
			if home.met != s.batches {
				home.met, s.met = s.batches, append(s.met, home)
			}
		}
		s.homes = append(s.homes, home)
	}
	return stretches
}

func (s *Splitter) add(cells []batch.Stored) *partition {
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
	p := &partition{number: len(s.partitions)}
	p.values, _ = json.Marshal(values) // strings always encode
	s.partitions = append(s.partitions, p)
	return p
}
