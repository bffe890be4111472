package part

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

// A dictionary stops growing at these sizes; later pages go without it.
const (
	maxEntries         = 1 << 15
	maxDictionaryBytes = 512 << 10
)

// spread mixes a word into its top bits.
const spread = 0x9E3779B97F4A7C15

// dictionary numbers a chunk's distinct values. Entries that a page adds count only once they are kept.
type dictionary struct {
	growing bool
	entries int
	numbers []int64
	bytes   []byte // laid out as in batch.Column

	keptEntries, keptBytes int
	// byNumber is a hash table of indexes plus one, which is kept at most a quarter full.
	byNumber []uint16
	byBytes  map[string]int32
}

func (d *dictionary) open(l *leaf) {
	switch l.physical {
	case format.Boolean, format.FixedLenByteArray:
	case format.ByteArray:
		d.growing, d.byBytes = true, map[string]int32{}
	default:
		d.growing, d.byNumber = true, make([]uint16, 256)
	}
}

// index finds or adds each of the column's values, and reports whether the dictionary is worth keeping.
// A new dictionary is given up early if hardly any of the first values repeat.
func (d *dictionary) index(l *leaf, column *batch.Column, indexes []int32) bool {
	const sample = 1024
	numbers, values := column.Numbers, column.Bytes
	for len(indexes) > 0 {
		var held bool
		n, sampling := len(indexes), d.entries == 0 && len(indexes) > sample
		if sampling {
			n = sample
		}
		if l.physical == format.ByteArray {
			values, held = d.indexBytes(values, indexes[:n])
		} else {
			numbers, held = numbers[n:], d.indexNumbers(numbers[:n], indexes[:n])
		}
		if !held || sampling && d.entries > sample*15/16 {
			return false
		}
		indexes = indexes[n:]
	}
	return true
}

func (d *dictionary) indexNumbers(numbers []int64, indexes []int32) bool {
	for i, n := range numbers {
		slot := d.slot(n)
		if indexes[i] = int32(*slot) - 1; *slot > 0 {
			continue
		}
		if d.entries == maxEntries {
			return false
		}
		indexes[i], d.numbers = int32(d.entries), append(d.numbers, n)
		d.entries++
		if *slot = uint16(d.entries); 4*d.entries > len(d.byNumber) {
			d.byNumber = make([]uint16, 2*len(d.byNumber))
			for index, n := range d.numbers {
				*d.slot(n) = uint16(index + 1)
			}
		}
	}
	return true
}

// slot returns where a number is, or would go.
func (d *dictionary) slot(n int64) *uint16 {
	at, _ := bits.Mul64(uint64(n)*spread, uint64(len(d.byNumber)))
	for d.byNumber[at] > 0 && d.numbers[d.byNumber[at]-1] != n {
		at = (at + 1) & uint64(len(d.byNumber)-1)
	}
	return &d.byNumber[at]
}

// shortValue is a value of up to seven bytes as one word, whose top byte is its length plus one.
type shortValue struct {
	word  uint64
	index int32
}

func (d *dictionary) indexBytes(values []byte, indexes []int32) (rest []byte, held bool) {
	// Codes and statuses are short and few, so most skip the map.
	var recent [256]shortValue
	for i := range indexes {
		value, rest := batch.NextBytes(values)
		var short shortValue
		if len(value) < 8 && len(values) >= 12 {
			short.word = binary.LittleEndian.Uint64(values[4:])&(1<<(8*len(value))-1) | uint64(len(value)+1)<<56
		}
		slot := &recent[short.word*spread>>56]
		if short.word == 0 || slot.word != short.word {
			if short.index, held = d.byBytes[string(value)]; !held {
				if d.entries == maxEntries || len(d.bytes)+len(value) > maxDictionaryBytes {
					return nil, false
				}
				short.index = int32(d.entries)
				d.entries++
				d.byBytes[string(value)] = short.index
				d.bytes = append(d.bytes, values[:len(values)-len(rest)]...)
			}
			*slot = short
		}
		indexes[i], values = slot.index, rest
	}
	return values, true
}

func (d *dictionary) indexWidth() int { return bits.Len(uint(d.entries - 1)) }

// fill makes a closed dictionary of the numbers.
func (d *dictionary) fill(numbers []int64) {
	*d = dictionary{entries: len(numbers), keptEntries: len(numbers), numbers: numbers}
}

func (d *dictionary) keep() { d.keptEntries, d.keptBytes = d.entries, len(d.bytes) }

// close drops the entries that were not kept, and the means to add more.
func (d *dictionary) close() {
	if d.keptEntries == 0 {
		*d = dictionary{}
		return
	}
	d.growing, d.byNumber, d.byBytes = false, nil, nil
	d.entries, d.bytes, d.numbers = d.keptEntries, d.bytes[:d.keptBytes], d.numbers[:min(len(d.numbers), d.keptEntries)]
}

func (d *dictionary) memory() int {
	total := 8*cap(d.numbers) + cap(d.bytes)
	if d.growing {
		const perEntry = 48 // in the map
		total += len(d.bytes) + perEntry*len(d.byBytes) + 2*len(d.byNumber)
	}
	return total
}
