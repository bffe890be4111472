package merge

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/sink"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// writer stages rows as data files, one partition at a time.
type writer struct {
	*Table
	ctx     context.Context
	columns batch.Schema // of a file
	encoder *part.Encoder
	// gathered has the rows that are not yet encoded, which take size bytes.
	gathered  batch.Batch
	size      int
	partition []*string
	// whole keeps all rows in one file.
	whole   bool
	written []*File
}

func (t *Table) newWriter(ctx context.Context) *writer {
	columns := t.layout().PartSchema()
	return &writer{Table: t, ctx: ctx, columns: columns, encoder: part.NewEncoder(columns, t.Classic).SetCodec(t.Codec), gathered: batch.Batch{Columns: batch.NewColumns(columns)}}
}

// enter makes the rows that follow those of a partition.
func (w *writer) enter(partition []*string) error {
	if len(partition) == 0 || len(w.partition) > 0 && PartitionKey(partition) == PartitionKey(w.partition) {
		return nil
	}
	err := w.end()
	w.partition = partition
	return err
}

// endRow counts a row whose cells have been added to gathered.
func (w *writer) endRow(size int) error {
	if w.gathered.Rows, w.size = w.gathered.Rows+1, w.size+size; w.gathered.Rows < batchRows && w.size < batchBytes {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	rows := w.gathered
	if rows.Rows == 0 {
		return nil
	}
	w.gathered.Rows, w.size = 0, 0
	defer batch.Clear(rows.Columns)
	return w.encode(&rows)
}

// write adds a batch of a file's columns. The rows of a short one are gathered, since each batch becomes a page.
func (w *writer) write(b *batch.Batch) error {
	if b.Rows >= batchRows/4 {
		if err := w.flush(); err != nil {
			return err
		}
		return w.encode(b)
	}
	indexes := batch.Indexes(nil, b.Columns)
	for row := range b.Rows {
		size := 0
		for i := range indexes {
			size += indexes[i].CopyTo(&w.gathered.Columns[i], row)
		}
		if err := w.endRow(size); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) encode(b *batch.Batch) error {
	if err := w.encoder.Write(b); err != nil || w.whole || w.encoder.Memory() < w.share()*2/5 {
		return err
	}
	return w.stage()
}

// end stages the rows in hand.
func (w *writer) end() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.stage()
}

func (w *writer) stage() error {
	if w.encoder.Rows() == 0 {
		return nil
	}
	p, err := w.encoder.Finish()
	if err != nil {
		return err
	}
	defer p.Release()
	staged := sink.Part{Kind: sink.Rows, Size: p.Size, Partition: w.partition}
	if staged.Summary, err = part.Inspect(p.Footer(), p.Size, w.columns); err != nil {
		return err
	}
	if staged.Name, err = w.Stage(w.ctx, staged, p.Reader()); err == nil {
		w.written = append(w.written, Staged(staged, w.columns))
	}
	return err
}

// Rewrite stages the rows that stay of each group of files, which share a partition, with the table's columns.
// A group whose files all have an origin becomes one file, which has theirs.
func (t *Table) Rewrite(ctx context.Context, groups [][]*File) ([]*File, error) {
	written := make([][]*File, len(groups))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(max(2, runtime.GOMAXPROCS(0)))
	for i, group := range groups {
		all.Go(func() error {
			return t.working(ctx, func() error {
				w := t.newWriter(ctx)
				defer func() { written[i] = w.written }()
				return w.rewrite(group)
			})
		})
	}
	err := all.Wait()
	return slices.Concat(written...), err
}

func (w *writer) rewrite(files []*File) error {
	var origin part.Origin
	traced := !slices.ContainsFunc(files, func(f *File) bool { return f.Origin == "" })
	w.partition, w.whole = files[0].Partition, traced
	for _, f := range files {
		if err := w.take(f, len(files) == 1); err != nil {
			return err
		}
		if traced {
			left, err := f.originLeft()
			if origin = append(origin, left...); err != nil {
				return err
			}
		}
	}
	if err := w.end(); err != nil || len(w.written) == 0 {
		return err
	}
	w.written[0].Origin = origin.String()
	return nil
}

// take adds the rows that stay of a file. If it is alone, and has the table's columns, whole pages are carried over.
func (w *writer) take(f *File, alone bool) error {
	o, err := w.open(w.ctx, f)
	if err != nil {
		return err
	}
	defer o.close()
	if alone && o.ours != nil && o.ours.CanCarry() && f.Size < int64(w.share()/2) && sameColumns(o.ours.Schema, w.columns) {
		widest := 1 // it goes column by column
		for _, column := range w.columns {
			widest = max(widest, leaves(column))
		}
		o.blocks.expect(widest, w.share())
		return w.unreadable(f, o.ours.Without(f.Gone, w.encoder))
	}
	return w.readOpened(w.ctx, f, o, w.columns, living(f, w.columns, w.write))
}

func sameColumns(a, b batch.Schema) bool {
	return batch.Type{Fields: a}.Equal(batch.Type{Fields: b})
}
