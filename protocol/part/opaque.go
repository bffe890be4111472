package part

// Opaque returns a part that is not Parquet, such as a pack of files. It refers to the segments and owns no memory.
func Opaque(rows int64, segments ...[]byte) *Part {
	p := &Part{Rows: rows}
	p.add(segments...)
	return p
}
