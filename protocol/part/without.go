package part

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

// Gone says which rows of a part are left out.
type Gone interface {
	Contains(row uint64) bool
	// Rank counts those up to and including a row.
	Rank(row uint64) uint64
}

// span is the rows of one page of each column.
type span struct {
	first      uint64
	rows, gone int
}

// thinning copies a part's columns, one at a time, without some rows.
type thinning struct {
	*Decoder
	to    *Encoder
	gone  Gone
	spans []span
	kept  batch.Batch
	index batch.Index
	// keptBySpan has the rows that stay of each page that loses some, by its first row.
	keptBySpan map[uint64][]int32
}

// CanCarry reports whether Without works on the part, which needs a column that is not nested.
func (d *Decoder) CanCarry() bool {
	return slices.ContainsFunc(d.chunks, func(r pageReader) bool { return len(r.route) == 1 })
}

// Without writes the rows that are not gone to an empty encoder of the same schema, in place of any call to Next.
// Pages that lose no row are carried over as they are, unless a dictionary or a bound would keep a value that has gone.
func (d *Decoder) Without(gone Gone, to *Encoder) error {
	t := &thinning{Decoder: d, to: to, gone: gone, keptBySpan: map[uint64][]int32{}, kept: batch.Batch{Columns: batch.NewColumns(d.Schema)}}
	touched, err := t.findSpans()
	for first := 0; first < len(d.chunks) && err == nil; {
		end := first + 1
		for end < len(d.chunks) && d.chunks[end].route[0] == d.chunks[first].route[0] {
			end++
		}
		stored := &d.meta.RowGroups[0].Columns[first].MetaData
		carry := touched <= len(t.spans)/2 && len(d.chunks[first].route) == 1 && stored.DictionaryPageOffset == 0 && (!to.classic || stored.Codec == format.Snappy)
		if carry {
			carry, err = t.keepsBounds(d.chunks[first], &stored.Statistics)
		}
		if err == nil {
			err = t.copyColumn(first, end, carry, stored)
		}
		t.leave(first, end)
		first = end
	}
	return invalid(err)
}

// leave lets go of what a finished column needed, and hands its buffers to the next, since a table may have thousands.
func (t *thinning) leave(first, end int) {
	at := t.chunks[first].route[0]
	for i := first; i < end; i++ {
		t.chunks[i].numbers, t.chunks[i].entries = nil, nil
		t.to.chunks[i].dictionary.close()
	}
	for _, columns := range [][]batch.Column{t.batch.Columns, t.kept.Columns} {
		if done := &columns[at]; at+1 < len(columns) {
			next := &columns[at+1]
			next.States, next.Numbers, next.Bytes = done.States[:0], done.Numbers[:0], done.Bytes[:0]
			done.States, done.Numbers, done.Bytes = nil, nil, nil
		}
	}
}

func (t *thinning) findSpans() (touched int, err error) {
	r := t.chunks[slices.IndexFunc(t.chunks, func(r pageReader) bool { return len(r.route) == 1 })]
	var first, goneBefore uint64
	for r.offset < r.end {
		header, _, err := r.skip(t.file)
		if err != nil {
			return 0, err
		}
		if rows := int(header.DataPageHeader.V.NumValues); header.Type == format.DataPage && rows > 0 {
			goneSoFar := t.gone.Rank(first + uint64(rows) - 1)
			s := span{first, rows, int(goneSoFar - goneBefore)}
			t.spans, first, goneBefore = append(t.spans, s), first+uint64(rows), goneSoFar
			t.to.rows, touched = t.to.rows+int64(rows-s.gone), touched+min(s.gone, 1)
		}
	}
	if int64(first) != t.left {
		return 0, errDamaged
	}
	return touched, nil
}

// thin decodes a column's next page, and returns it whole and without the rows that are gone.
func (t *thinning) thin(leaves []pageReader, s span) (whole *batch.Column, kept *batch.Batch, err error) {
	at := leaves[0].route[0]
	batch.Clear(t.batch.Columns[at : at+1])
	t.work.room = maxDecoded - t.work.dictionaries
	for i := range leaves {
		if err := leaves[i].readPage(t.file, &t.work, &t.batch); err != nil {
			return nil, nil, err
		}
	}
	if whole = &t.batch.Columns[at]; !aligned(t.batch.Columns[at:at+1], int64(s.rows)) {
		return nil, nil, errDamaged
	}
	if t.batch.Rows, t.kept.Rows = s.rows, s.rows-s.gone; s.gone == 0 {
		return whole, &t.batch, nil
	}
	batch.Clear(t.kept.Columns[at : at+1])
	t.index.Reset(whole)
	for _, row := range t.keptRows(s) {
		t.index.CopyTo(&t.kept.Columns[at], int(row))
	}
	return whole, &t.kept, nil
}

func (t *thinning) keptRows(s span) []int32 {
	rows, known := t.keptBySpan[s.first]
	if !known {
		for row := range s.rows {
			if !t.gone.Contains(s.first + uint64(row)) {
				rows = append(rows, int32(row))
			}
		}
		t.keptBySpan[s.first] = rows
	}
	return rows
}

// keepsBounds reports whether a column's least and greatest values are sure to stay. Engines answer MIN and MAX from them.
func (t *thinning) keepsBounds(r pageReader, stored *format.Statistics) (bool, error) {
	var before, after bounds
	leaves := []pageReader{r}
	for _, s := range t.spans {
		if s.gone == 0 {
			if _, _, err := leaves[0].skip(t.file); err != nil {
				return false, err
			}
			continue
		}
		whole, kept, err := t.thin(leaves, s)
		if err != nil {
			return false, err
		}
		before.include(r.leaf, whole.Numbers, whole.Bytes)
		after.include(r.leaf, kept.Columns[r.route[0]].Numbers, kept.Columns[r.route[0]].Bytes)
	}
	var had, has format.Statistics
	before.describe(r.leaf, &had)
	after.describe(r.leaf, &has)
	lost := func(stored, had, has []byte) bool {
		return stored != nil && (before.known && had == nil || had != nil && bytes.Equal(stored, had) && (has == nil || !bytes.Equal(stored, has)))
	}
	return !lost(stored.MinValue, had.MinValue, has.MinValue) && !lost(stored.MaxValue, had.MaxValue, has.MaxValue), nil
}

func (t *thinning) copyColumn(first, end int, carry bool, stored *format.ColumnMetaData) error {
	scratch := takeScratch()
	defer scratch.giveBack()
	c := &t.to.chunks[first]
	if c.settled = carry; carry {
		c.meta.Codec = stored.Codec
	}
	for _, s := range t.spans {
		if carry && s.gone == 0 {
			if err := t.carryPage(&t.chunks[first], c); err != nil {
				return err
			}
			continue
		}
		_, kept, err := t.thin(t.chunks[first:end], s)
		for i := first; i < end && err == nil && kept.Rows > 0; i++ {
			err = t.to.chunks[i].writePage(scratch, kept)
		}
		if err != nil {
			return err
		}
	}
	if carry {
		nulls := c.meta.Statistics.NullCount
		c.bounds, c.meta.Statistics = bounds{}, stored.Statistics
		c.meta.Statistics.NullCount = nulls
	}
	return nil
}

func (t *thinning) carryPage(r *pageReader, c *chunk) error {
	start := r.offset
	header, _, err := r.skip(t.file)
	if err != nil {
		return err
	}
	size := int(r.offset - start)
	t.work.stored = slices.Grow(t.work.stored[:0], size)[:size]
	if _, err := t.file.ReadAt(t.work.stored, start); err != nil {
		return err
	}
	page := &header.DataPageHeader.V
	c.meta.NumValues += int64(page.NumValues)
	c.meta.Statistics.NullCount += page.Statistics.NullCount
	c.count(&header, size-int(header.CompressedPageSize), page.Encoding)
	c.pages = c.arena.store(c.pages, t.work.stored)
	return nil
}
