package part

import (
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// Joiner writes parts of one schema as a single Parquet file with a row group for each, without decoding them.
type Joiner struct {
	w       io.Writer
	written int64
	file    *format.FileMetaData
}

// NewJoiner returns a Joiner that writes to w.
func NewJoiner(w io.Writer) *Joiner { return &Joiner{w: w} }

// Add copies a part of the given size, which has passed Inspect, from r. It reads the footer through file.
func (j *Joiner) Add(r io.Reader, file io.ReaderAt, size int64) error {
	footer, meta, err := readFooter(file, size)
	if err != nil {
		return err
	}
	start := int64(len(magic))
	groups, rows := meta.RowGroups, meta.NumRows
	if j.file == nil {
		j.file, start = meta, 0
		j.file.RowGroups, j.file.NumRows = []format.RowGroup{}, 0
	}
	shift := j.written - start
	for _, group := range groups {
		group.FileOffset += shift
		for i := range group.Columns {
			column := &group.Columns[i].MetaData
			if column.DataPageOffset += shift; column.DictionaryPageOffset != 0 {
				column.DictionaryPageOffset += shift
			}
		}
		j.file.RowGroups = append(j.file.RowGroups, group)
	}
	j.file.NumRows += rows
	if _, err := io.CopyN(io.Discard, r, start); err != nil {
		return err
	}
	n, err := io.CopyN(j.w, r, size-int64(len(footer))-start)
	j.written += n
	return err
}

// Close writes the footer, after at least one Add.
func (j *Joiner) Close() error {
	footer, err := encodeFooter(j.file)
	if err == nil {
		_, err = j.w.Write(footer)
	}
	return err
}
