package batch

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Runs adds rows that arrive whole to a Builder many at a time, column by column, which is quicker:
// the processor foresees a loop over one type. A row that needs care goes through EndRow.
type Runs struct {
	marks []Mark
	// wait is how many rows go one by one before the next try, and penalty what that was after the last.
	wait, penalty int
}

// RunBytes is the most of a source's bytes in one run, so that they stay in the processor's nearest cache.
const RunBytes = 32 << 10

// Due reports whether to try a run at this row.
func (r *Runs) Due() bool {
	r.wait = max(r.wait-1, 0)
	return r.wait == 0
}

// Add has fill add rows, which had Room and took size bytes in the source, to each column. If fill gives up on
// one, all are taken back. Runs that fail or are short make the next try later and later.
func (r *Runs) Add(b *Builder, rows, size int, fill func(i int, column *Column) bool) (added bool, err error) {
	const longestWait = 4096
	added, r.marks = rows > 0, r.marks[:0]
	filled := 0
	for ; added && filled < len(b.Columns); filled++ {
		r.marks = b.Columns[filled].Marks(r.marks)
		added = fill(filled, &b.Columns[filled])
	}
	if r.penalty = min(2*r.penalty+1, longestWait); added && size >= RunBytes/16 {
		r.penalty = 0
	}
	if r.wait = r.penalty; added {
		return true, b.EndRows(rows, size)
	}
	for i, marks := 0, r.marks; i < filled; i++ {
		marks = b.Columns[i].RewindAll(marks)
	}
	return false, nil
}

// Slack is how many bytes follow a run, so that a short value can be read as if it were longer.
const Slack = 64

// AppendWithSlack adds the first size bytes of from, which has Slack more, to values laid out as in Column.Bytes.
// A copy of a size that the processor foresees is quicker, even with too many bytes.
func AppendWithSlack(values, from []byte, size int) []byte {
	values = binary.LittleEndian.AppendUint32(values, uint32(size))
	return append(values, from[:size|(Slack-1)]...)[:len(values)+size]
}

var allPresent = bytes.Repeat([]byte{Present}, maxRows)

// ExtendStates adds the cells of a run as present, and returns their states.
func (c *Column) ExtendStates(rows int) []uint8 {
	c.States = append(c.States, allPresent[:rows]...)
	return c.States[len(c.States)-rows:]
}

// Extend is ExtendStates that also adds as many numbers, for the caller to set or cut off.
func (c *Column) Extend(rows int) (states []uint8, numbers []int64) {
	had := len(c.Numbers)
	c.Numbers = slices.Grow(c.Numbers, rows)[:had+rows]
	return c.ExtendStates(rows), c.Numbers[had:]
}
