package shape

import (
	"slices"
	"unsafe"

	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// pile is rows that have been encoded, and after them rows that are being gathered into a page.
type pile struct {
	encoder *part.Encoder
	batch.Batch
	bytes int // of the rows gathered
}

func (p *pile) memory() int {
	gathered := p.bytes*3/2 + len(p.Columns)*int(unsafe.Sizeof(batch.Column{})) // with the room that its buffers have to grow
	if p.encoder != nil {
		return gathered + p.encoder.Memory()
	}
	return gathered
}

// drop lets go of the rows gathered, and their memory.
func (p *pile) drop() { p.Batch, p.bytes = batch.Batch{}, 0 }

// scatter copies each row of a batch to its pile, which has the given schema: the batch's, less some columns.
func scatter(b *batch.Batch, piles []*pile, schema batch.Schema, without []int) {
	for _, p := range piles {
		if p.Rows++; p.Columns == nil {
			p.Columns = batch.NewColumns(schema)
		}
	}
	kept := 0
	for i := range b.Columns {
		if !slices.Contains(without, i) {
			scatterColumn(&b.Columns[i], piles, kept)
			kept++
		}
	}
}

func scatterColumn(from *batch.Column, piles []*pile, to int) {
	if len(from.Numbers) == len(piles) && len(from.Children) == 0 { // numbers without a NULL
		for row, p := range piles {
			p.Columns[to].AppendNumber(from.Numbers[row])
			p.bytes += 9
		}
		return
	}
	cells := batch.NewWalker(from)
	for _, p := range piles {
		p.bytes += cells.CopyTo(&p.Columns[to])
	}
}
