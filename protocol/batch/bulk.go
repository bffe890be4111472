package batch

// Room returns how many rows, with at most rowBytes of text and binary values each, can be added a column at a time
// before the batch is full. It is 0 if such a row could be too large, which only EndRow reports.
func (b *Builder) Room(rowBytes int) int {
	if rowBytes > b.options.MaxRowBytes {
		return 0
	}
	return min(maxRows-b.Rows, max(1, (b.options.BatchBytes-b.size)/(rowBytes+9*len(b.Columns)+1)))
}

// EndRows is EndRow for rows that had Room, and of which every value fits.
func (b *Builder) EndRows(rows, size int) error {
	b.Counts.Rows += int64(rows)
	b.Rows += rows
	b.size += size + 9*len(b.Columns)*rows
	if b.Rows >= maxRows || b.size >= b.options.BatchBytes {
		return b.emit()
	}
	if b.Rows >= foreseeRows && !b.roomy {
		b.makeRoom()
	}
	return nil
}
