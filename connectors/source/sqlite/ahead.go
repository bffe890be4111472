package sqlite

import (
	"database/sql/driver"
	"slices"
)

// The blocks of rows, each of about blockBytes, together last while their reader encodes a batch.
const blocks, blockBytes = 16, 256 << 10

// block is some rows' values, and the error that came after them, if any.
type block struct {
	values []driver.Value
	size   int
	err    error
}

// ahead is rows that SQLite steps through on another core, a little ahead of their reader. That is safe because its
// driver copies each value. The rows that it wraps are the caller's to close, after Close.
type ahead struct {
	columns     []string
	full, empty chan *block
	stop        chan struct{}
	inHand      *block
	unread      []driver.Value
}

func readAhead(rows driver.Rows) *ahead {
	a := &ahead{columns: rows.Columns(), full: make(chan *block, blocks), empty: make(chan *block, blocks), stop: make(chan struct{})}
	go a.step(rows)
	return a
}

func (a *ahead) step(rows driver.Rows) {
	defer close(a.full)
	var free []*block
	for out, held := 0, 0; ; {
		// Counting bytes keeps memory to one large row at a time.
		for out == blocks || held >= blocks*blockBytes {
			select {
			case b := <-a.empty:
				free, out, held = append(free, b), out-1, held-b.size
			case <-a.stop:
				return
			}
		}
		b := new(block)
		if last := len(free) - 1; last >= 0 {
			b, free = free[last], free[:last]
		}
		b.fill(rows, len(a.columns))
		out, held = out+1, held+b.size
		if a.full <- b; b.err != nil {
			return
		}
	}
}

func (b *block) fill(rows driver.Rows, width int) {
	const perValue = 24
	for b.values, b.size = b.values[:0], 0; b.size < blockBytes; b.size += perValue * width {
		b.values = slices.Grow(b.values, width)
		row := b.values[len(b.values):][:width]
		if b.err = rows.Next(row); b.err != nil {
			break
		}
		b.values = b.values[:len(b.values)+width]
		for _, value := range row {
			switch value := value.(type) {
			case string:
				b.size += len(value)
			case []byte:
				b.size += len(value)
			}
		}
	}
}

func (a *ahead) Columns() []string { return a.columns }

func (a *ahead) Next(row []driver.Value) error {
	for len(a.unread) == 0 {
		if a.inHand != nil {
			if a.inHand.err != nil {
				return a.inHand.err
			}
			clear(row)
			clear(a.inHand.values)
			a.empty <- a.inHand
		}
		a.inHand = <-a.full
		a.unread = a.inHand.values
	}
	a.unread = a.unread[copy(row, a.unread):]
	return nil
}

// Close waits until SQLite is left alone.
func (a *ahead) Close() error {
	close(a.stop)
	for range a.full {
	}
	return nil
}
