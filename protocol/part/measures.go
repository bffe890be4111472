package part

import (
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

const (
	// maxSpan bounds a dictionary of measures, and so its page.
	maxSpan = 1 << 18
	// leastUses of each entry make up for the memory that it takes.
	leastUses = 2
)

// measures holds floats that have only a few decimals, as counts of their last place. They repeat within a part,
// though hardly within a page. Their dictionary is large, but needs no hashing, and compresses to a third because
// it is in order. The pages wait until it is complete.
type measures struct {
	scale     float64
	low, high int32
	pages     []waitingPage
	memory    int
}

type waitingPage struct {
	levels []byte
	cells  int
	units  []int32
}

// open takes the first page, if its values lie close enough together for a chunk of that many to repeat them.
func (m *measures) open(l *leaf, numbers []int64, foreseen int) (units []int32) {
	for scale := 1.0; l.float() && scale <= 1e6 && units == nil; scale *= 10 {
		*m = measures{scale: scale, low: math.MaxInt32, high: math.MinInt32}
		units = m.count(l, numbers, min(foreseen/leastUses, maxSpan))
	}
	return units
}

// count returns nil unless every number comes back bit for bit, and all so far lie within the span.
func (m *measures) count(l *leaf, numbers []int64, span int) []int32 {
	single, low, high := l.typ.Kind == batch.Float32, m.low, m.high
	var units []int32
	for i, n := range numbers {
		v := math.Float64frombits(uint64(n))
		if single {
			v = float64(math.Float32frombits(uint32(n)))
		}
		unit := int32(v*m.scale + math.Copysign(0.5, v))
		if low, high = min(low, unit), max(high, unit); m.number(unit, single) != n || int64(high)-int64(low) >= int64(span) {
			return nil
		}
		if units == nil {
			units = make([]int32, len(numbers))
		}
		units[i] = unit
	}
	m.low, m.high = low, high
	return units
}

func (m *measures) number(unit int32, single bool) int64 {
	if single {
		return int64(math.Float32bits(float32(float64(unit) / m.scale)))
	}
	return int64(math.Float64bits(float64(unit) / m.scale))
}

func (m *measures) wait(levels []byte, cells int, units []int32) {
	m.pages = append(m.pages, waitingPage{slices.Clone(levels), cells, units})
	m.memory += len(levels) + 4*len(units)
}

// rank returns the numbers that occur, in order, and turns the pages' units into indexes of those.
func (m *measures) rank(l *leaf) (numbers []int64) {
	seen := make([]uint64, (m.high-m.low)/64+1)
	for _, page := range m.pages {
		for _, unit := range page.units {
			at := uint32(unit - m.low)
			seen[at/64] |= 1 << (at % 64)
		}
	}
	below := make([]int32, len(seen)+1)
	for i, word := range seen {
		below[i+1] = below[i] + int32(bits.OnesCount64(word))
	}
	numbers = make([]int64, 0, below[len(seen)])
	for i, word := range seen {
		for ; word != 0; word &= word - 1 {
			numbers = append(numbers, m.number(m.low+int32(64*i+bits.TrailingZeros64(word)), l.typ.Kind == batch.Float32))
		}
	}
	for _, page := range m.pages {
		for i, unit := range page.units {
			at := uint32(unit - m.low)
			page.units[i] = below[at/64] + int32(bits.OnesCount64(seen[at/64]&(1<<(at%64)-1)))
		}
	}
	return numbers
}

// storeMeasures stores the pages that wait, if any do. Later ones go without the dictionary.
func (c *chunk) storeMeasures(s *scratch) (err error) {
	if len(c.measures.pages) == 0 {
		return nil
	}
	c.dictionary.fill(c.measures.rank(c.leaf))
	for _, page := range c.measures.pages {
		s.page = append(s.page[:0], page.levels...)
		encoding := format.Plain
		if len(page.units) > 0 {
			encoding, err = c.appendIndexes(s, page.units)
		}
		if err == nil {
			err = c.storeData(s, encoding, page.cells, len(page.units))
		}
		if err != nil {
			return err
		}
	}
	c.measures = measures{}
	return nil
}

// foreseePages guesses how many batches like this one make a part of the given size.
func foreseePages(b *batch.Batch, size int) int {
	const usualShrinking = 4
	raw := 1
	for i := range b.Columns {
		raw += 8*len(b.Columns[i].Numbers) + len(b.Columns[i].Bytes)
	}
	return size * usualShrinking / raw
}
