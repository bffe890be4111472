package merge

import (
	"context"
	"io"

	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// Exporter is a sink.Sink whose rows can be read as of one commit, without a write to its store.
type Exporter interface {
	// Exportable returns the given version, or the latest for nil. It returns nil if the folder holds no table of the sink's format.
	Exportable(ctx context.Context, number *int64) (*Version, error)
}

// Version is a table's files after one commit.
type Version struct {
	Table
	Number int64
	Data   []*File
	// Unchanged, if it is set, fails once the files may no longer be that version's. Ask it after reading them.
	Unchanged func(context.Context) error
}

// exportSize is the memory at which an exported file is ended.
const exportSize = 8 << 20

// Export gives the rows of one of the files as Parquet files that each have all the table's columns, in order, and need
// nothing else to be read rightly. A file that is like that already is passed on as it is. Files may be exported at the same time.
func (v *Version) Export(ctx context.Context, f *File, emit func(io.Reader) error) error {
	o, err := v.open(ctx, f)
	if err != nil {
		return err
	}
	defer o.close()
	if o.ours != nil && f.Gone.IsEmpty() && len(v.PartitionBy) == 0 && sameColumns(o.ours.Schema, v.Schema) {
		r, err := v.Files.Store.Open(ctx, v.Files.Path(f.Name), 0, f.Size)
		if err != nil {
			return v.unreadable(f, err)
		}
		defer r.Close()
		return emit(r)
	}
	encoder := part.NewEncoder(v.Schema, false).SetCodec("snappy")
	err = v.readOpened(ctx, f, o, v.Schema, living(f, v.Schema, func(b *batch.Batch) error {
		if err := encoder.Write(b); err != nil || encoder.Memory() < exportSize {
			return err
		}
		return finish(encoder, emit)
	}))
	if f.Gone = nil; err != nil || encoder.Rows() == 0 {
		return err
	}
	return finish(encoder, emit)
}

// ExportColumns gives a file like those of Export that has no rows.
func (v *Version) ExportColumns(emit func(io.Reader) error) error {
	return finish(part.NewEncoder(v.Schema, false), emit)
}

func finish(encoder *part.Encoder, emit func(io.Reader) error) error {
	p, err := encoder.Finish()
	if err != nil {
		return err
	}
	defer p.Release()
	return emit(p.Reader())
}
