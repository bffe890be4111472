package merge

import (
	"context"
	"io"
	"slices"

	"outflow/connectors/storage"
	"outflow/internal/reuse"
	"outflow/protocol/batch"
)

const (
	blockSize = 64 << 10
	// mostAtOnce is the most blocks that one request fetches.
	mostAtOnce = 32
)

var spareBlocks reuse.Pool[[blockSize]byte]

// blocks reads a stored file as a reader of Parquet does: forwards, in each of many columns at once.
// It fetches more at a time as a column goes on, so that a few keys cost little and a whole file few requests.
type blocks struct {
	ctx   context.Context
	store storage.Reader
	path  string
	size  int64
	unit  int64 // the size of a block
	most  int   // blocks held
	// streams is how many columns are being read.
	streams int
	held    map[int64]*block
	clock   int
}

type block struct {
	data []byte
	used int
	run  int // how many were fetched with it
}

// expect prepares for some columns to be read side by side, within a share of memory.
// Each must keep a block, or the whole file would be fetched again for every page.
func (b *blocks) expect(columns, share int) {
	const leastBlock = 1 << 10
	room := int64(share) * 2 / 5
	switch b.streams = columns; {
	case 2*columns <= b.most:
		b.most = min(b.most, columns*(mostAtOnce+mostAtOnce/4))
	case b.size <= room:
		b.streams, b.most = 1, int(b.size/blockSize)+mostAtOnce+1
	default:
		b.evict(0)
		b.unit = min(max(room/int64(2*columns), leastBlock), blockSize)
		b.most = int(room / b.unit)
	}
}

// leaves counts the columns that Parquet stores for some fields.
func leaves(fields ...batch.Field) (count int) {
	for _, field := range fields {
		count += max(1, leaves(field.Type.Fields...))
	}
	return count
}

func (b *blocks) newBlock() []byte {
	if b.unit == blockSize {
		return spareBlocks.Get()[:]
	}
	return make([]byte, b.unit)
}

func (b *blocks) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= b.size {
			return n, io.EOF
		}
		number := at / b.unit
		if b.held[number] == nil {
			if err := b.fetch(number, (len(p)-n)/int(b.unit)+1); err != nil {
				return n, err
			}
		}
		b.clock++
		b.held[number].used = b.clock
		n += copy(p[n:], b.held[number].data[at%b.unit:min(b.unit, b.size-number*b.unit)])
		// A block that has been read to its end is the first to go.
		if (offset+int64(n))/b.unit > number {
			b.held[number].used = 0
		}
	}
	return n, nil
}

func (b *blocks) fetch(first int64, needed int) error {
	run := 2
	if before := b.held[first-1]; before != nil {
		run = 4 * before.run
	}
	run = max(1, min(max(needed, min(run, b.most/b.streams-1)), mostAtOnce, b.most))
	count := 1
	for count < run && (first+int64(count))*b.unit < b.size && b.held[first+int64(count)] == nil {
		count++
	}
	if len(b.held)+count > b.most {
		b.evict(b.most - max(count, b.most/16)) // many at once, since it sorts them all
	}
	length := min(int64(count)*b.unit, b.size-first*b.unit)
	r, err := b.store.Open(b.ctx, b.path, first*b.unit, length)
	if err != nil {
		return err
	}
	defer r.Close()
	for number := first; length > 0; number, length = number+1, length-b.unit {
		data := b.newBlock()
		if _, err := io.ReadFull(r, data[:min(b.unit, length)]); err != nil {
			return unexpected(err)
		}
		b.held[number] = &block{data, b.clock, count}
	}
	return nil
}

// unexpected keeps a file that ends early from passing for the end of its rows.
func unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // io.ReadFull returns it bare
		return io.ErrUnexpectedEOF
	}
	return err
}

// evict keeps at most the given number of blocks.
func (b *blocks) evict(keep int) {
	if len(b.held) <= keep {
		return
	}
	numbers := make([]int64, 0, len(b.held))
	for number := range b.held {
		numbers = append(numbers, number)
	}
	slices.SortFunc(numbers, func(x, y int64) int { return b.held[x].used - b.held[y].used })
	for _, number := range numbers[:len(numbers)-keep] {
		if data := b.held[number].data; len(data) == blockSize {
			spareBlocks.Put((*[blockSize]byte)(data))
		}
		delete(b.held, number)
	}
}
