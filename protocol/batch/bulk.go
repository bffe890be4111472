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

// AppendScaled is FormatDecimal without a big.Int.
func AppendScaled(out []byte, unscaled int64, scale int) []byte {
	magnitude := uint64(unscaled)
	if unscaled < 0 {
		out, magnitude = append(out, '-'), -magnitude
	}
	var digits [20]byte
	at := len(digits)
	for ; magnitude > 0; magnitude /= 10 {
		at--
		digits[at] = '0' + byte(magnitude%10)
	}
	point := len(digits) - scale
	if at < point {
		out, at = append(out, digits[at:point]...), point
	} else {
		out = append(out, '0')
	}
	if scale > 0 {
		out = append(out, '.')
	}
	for ; point < at; point++ {
		out = append(out, '0')
	}
	return append(out, digits[at:]...)
}
