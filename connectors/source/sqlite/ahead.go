package sqlite

import (
	"database/sql/driver"
	"slices"
)

// blockBytes is about what a block of rows takes.
const blockBytes = 256 << 10

// block is some rows' values, and the error that came after them, if any.
type block struct {
	values []driver.Value
	err    error
}

// ahead is rows that SQLite steps through on another core, a block ahead of their reader. That is safe because its
// driver copies each value. The rows that it wraps are the caller's to close, after Close.
type ahead struct {
	columns     []string
	full, empty chan *block
	stop        chan struct{}
	inHand      *block
	unread      []driver.Value
}

func readAhead(rows driver.Rows) *ahead {
	a := &ahead{columns: rows.Columns(), full: make(chan *block, 2), empty: make(chan *block, 2), stop: make(chan struct{})}
	go a.step(rows)
	return a
}

func (a *ahead) step(rows driver.Rows) {
	defer close(a.full)
	for free := []*block{{}, {}}; ; {
		b := free[0]
		size := b.fill(rows, len(a.columns))
		if a.full <- b; b.err != nil {
			return
		}
		// After a large row both blocks must come back, so that memory holds one such row at a time.
		for free = slices.Delete(free, 0, 1); len(free) == 0 || len(free) == 1 && size > 4*blockBytes; {
			select {
			case b := <-a.empty:
				free = append(free, b)
			case <-a.stop:
				return
			}
		}
	}
}

func (b *block) fill(rows driver.Rows, width int) (size int) {
	const perValue = 24
	for b.values = b.values[:0]; size < blockBytes; size += perValue * width {
		b.values = slices.Grow(b.values, width)
		row := b.values[len(b.values):][:width]
		if b.err = rows.Next(row); b.err != nil {
			break
		}
		b.values = b.values[:len(b.values)+width]
		for _, value := range row {
			switch value := value.(type) {
			case string:
				size += len(value)
			case []byte:
				size += len(value)
			}
		}
	}
	return size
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
