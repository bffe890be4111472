package part

import (
	"github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/hashprobe"

	"outflow/protocol/batch"
)

// A dictionary stops growing at these sizes; later pages go without it.
const (
	maxEntries         = 1 << 15
	maxDictionaryBytes = 512 << 10
)

// dictionary numbers a chunk's distinct values. Entries that a page adds count only once they are kept.
type dictionary struct {
	growing bool
	entries int
	numbers []int64
	bytes   []byte // laid out as in batch.Column

	keptEntries, keptBytes int
	byNumber               *hashprobe.Int64Table
	byBytes                map[string]int32
}

func (d *dictionary) open(l *leaf) {
	switch l.physical {
	case format.Boolean, format.FixedLenByteArray:
	case format.ByteArray:
		d.growing, d.byBytes = true, map[string]int32{}
	default:
		d.growing, d.byNumber = true, hashprobe.NewInt64Table(64, 0.75)
	}
}

// index finds or adds each of the column's values, and reports whether the dictionary held them all.
func (d *dictionary) index(l *leaf, column *batch.Column, indexes []int32) bool {
	if l.physical != format.ByteArray {
		d.entries += d.byNumber.Probe(column.Numbers, indexes)
		for i := 0; len(d.numbers) < d.entries; i++ {
			if int(indexes[i]) == len(d.numbers) {
				d.numbers = append(d.numbers, column.Numbers[i])
			}
		}
		return d.entries <= maxEntries
	}
	values := column.Bytes
	for i := range indexes {
		value, rest := batch.NextBytes(values)
		index, known := d.byBytes[string(value)]
		if !known {
			if d.entries == maxEntries || len(d.bytes)+len(value) > maxDictionaryBytes {
				return false
			}
			index = int32(d.entries)
			d.entries++
			d.byBytes[string(value)] = index
			d.bytes = append(d.bytes, values[:len(values)-len(rest)]...)
		}
		indexes[i], values = index, rest
	}
	return true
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
		const perEntry = 48 // in either hash table
		total += len(d.bytes) + perEntry*d.entries
	}
	return total
}
