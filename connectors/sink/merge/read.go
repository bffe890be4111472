package merge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// batches yields a file's rows, and then io.EOF.
type batches interface {
	Next() (*batch.Batch, error)
}

// opened is a file that is being read.
type opened struct {
	blocks *blocks
	// ours is nil for a file that another program wrote.
	ours *part.Decoder
}

func (t *Table) open(ctx context.Context, f *File) (o opened, err error) {
	if err := f.loadGone(ctx); err != nil {
		return o, err
	}
	o.blocks = &blocks{ctx: ctx, store: t.Files.Store, path: t.Files.Path(f.Name), size: f.Size, unit: blockSize, most: max(4, t.share()/4/blockSize), streams: 1, held: map[int64]*block{}, clock: 1}
	if decoder, err := part.NewDecoder(o.blocks, f.Size); err == nil {
		o.ours, f.Rows = decoder, decoder.Rows()
	}
	return o, nil
}

func (o opened) close() { o.blocks.evict(0) }

func (t *Table) unreadable(f *File, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Failed, "the table's file %s is missing", t.Files.Path(f.Name)).Fix("Restore the file, or replace the table's rows with `write: overwrite` or `--reload`.")
	case fault.KindOf(err) == fault.Invalid:
		return fault.New(fault.Failed, "%s: %w", t.Files.Path(f.Name), err)
	}
	return fmt.Errorf("%s: %w", t.Files.Path(f.Name), err)
}

// read gives each batch of a file, gone rows included, with the position of its first row. It has the given
// columns: one that the file lacks is NULL, and one of a narrower type is widened.
func (t *Table) read(ctx context.Context, f *File, columns batch.Schema, each func(b *batch.Batch, first int64) error) error {
	o, err := t.open(ctx, f)
	if err != nil {
		return err
	}
	defer o.close()
	return t.readOpened(ctx, f, o, columns, each)
}

func (t *Table) readOpened(ctx context.Context, f *File, o opened, columns batch.Schema, each func(b *batch.Batch, first int64) error) error {
	var from batches
	var stored batch.Schema
	if o.blocks.expect(max(1, leaves(columns...)), t.share()); o.ours != nil {
		o.ours.Only(func(name string) bool { return columns.Index(name) >= 0 })
		from, stored = o.ours, o.ours.Schema
	} else {
		theirs, err := openForeign(o.blocks, columns)
		if err != nil {
			return t.unreadable(f, err)
		}
		defer theirs.Close()
		from, stored = theirs, theirs.schema
	}
	view := t.newView(f, stored, columns)
	for first := int64(0); ctx.Err() == nil; {
		b, err := from.Next()
		if err == io.EOF { //nolint:errorlint // one that wraps it is a file that ends early
			f.Rows = first
			return nil
		}
		if err == nil {
			b, err = view.of(b)
		}
		if err != nil {
			return t.unreadable(f, err)
		}
		if err := each(b, first); err != nil {
			return err
		}
		first += int64(b.Rows)
	}
	return context.Cause(ctx)
}

// view shows a file's batches with other columns.
type view struct {
	places    []int // in the file, or -1
	constants []*string
	own       []batch.Column
	shown     batch.Batch
}

func (t *Table) newView(f *File, stored, columns batch.Schema) *view {
	v := &view{own: batch.NewColumns(columns), shown: batch.Batch{Columns: make([]batch.Column, len(columns))}}
	for _, column := range columns {
		place, constant := stored.Index(column.Name), (*string)(nil)
		if i := slices.Index(t.PartitionBy, column.Name); i >= 0 && len(f.Partition) > 0 {
			place, constant = -1, f.Partition[i]
		}
		v.places, v.constants = append(v.places, place), append(v.constants, constant)
	}
	return v
}

func (v *view) of(b *batch.Batch) (_ *batch.Batch, err error) {
	v.shown.Rows = b.Rows
	for i, place := range v.places {
		own := &v.own[i]
		switch {
		case place >= 0 && b.Columns[place].Type.Equal(own.Type):
			own = &b.Columns[place]
		case place >= 0:
			batch.Clear(v.own[i : i+1])
			err = own.Widen(&b.Columns[place])
		case len(own.States) != b.Rows:
			batch.Clear(v.own[i : i+1])
			for len(own.States) < b.Rows && err == nil {
				if v.constants[i] == nil {
					own.AppendNull()
				} else {
					err = own.AppendParsed([]byte(*v.constants[i]))
				}
			}
		}
		if v.shown.Columns[i] = *own; err != nil {
			return nil, err
		}
	}
	return &v.shown, nil
}

// living passes on the rows of a file's batches that have not gone.
func living(f *File, columns batch.Schema, emit func(*batch.Batch) error) func(*batch.Batch, int64) error {
	kept, indexes := batch.Batch{Columns: batch.NewColumns(columns)}, []batch.Index(nil)
	var rows []int
	return func(b *batch.Batch, first int64) error {
		if f.Gone.IsEmpty() {
			return emit(b)
		}
		rows = rows[:0]
		for row := range b.Rows {
			if !f.Gone.Contains(uint64(first) + uint64(row)) {
				rows = append(rows, row)
			}
		}
		switch len(rows) {
		case 0:
			return nil
		case b.Rows:
			return emit(b)
		}
		batch.Clear(kept.Columns)
		kept.Rows, indexes = len(rows), batch.Indexes(indexes, b.Columns)
		for i := range indexes {
			for _, row := range rows {
				indexes[i].CopyTo(&kept.Columns[i], row)
			}
		}
		return emit(&kept)
	}
}

// Scan emits the rows of the files that have not gone. A batch is valid until emit returns.
func (t *Table) Scan(ctx context.Context, files []*File, columns batch.Schema, emit func(*batch.Batch) error) error {
	for _, f := range files {
		if err := t.read(ctx, f, columns, living(f, columns, emit)); err != nil {
			return err
		}
		f.Gone = nil
	}
	return nil
}
