package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"outflow/agent/link"
	"outflow/agent/verify"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/sketch"
	"outflow/protocol/wire"
)

const (
	// firstWidth makes a sketch of 24 KiB, which is all that crosses the link unless over 500 rows differ.
	firstWidth = 256
	// mostDifferences keeps a list of their keys within one message.
	mostDifferences = wire.MaxMessage / 10
)

// keyColumns returns the places of the layout's key among the source's columns.
func (v *comparison) keyColumns() (columns []int) {
	for _, i := range v.layout.Key {
		columns = append(columns, v.compared[i])
	}
	return columns
}

func columnsOf(b *batch.Batch, places []int) []batch.Column {
	columns := make([]batch.Column, len(places))
	for n, i := range places {
		columns[n] = b.Columns[i]
	}
	return columns
}

// building returns the options for rows that are looked at and not sent.
func (v *comparison) building(selection *source.Selection, emit func(*batch.Batch) error) batch.Options {
	options := batch.Options{
		OnUnfit: v.settings.OnUnfit, BatchBytes: v.sizes.batch, MaxRowBytes: v.sizes.row, Emit: emit, EmitRejects: func(*batch.Batch) error { return nil },
	}
	for _, column := range selection.Columns {
		options.Schema = append(options.Schema, batch.Field{Name: column.Name, Type: column.Target})
	}
	for _, i := range v.choice.Key {
		if at := options.Schema.Index(v.choice.Read[i].Name); at >= 0 {
			options.Key = append(options.Key, at)
		}
	}
	return options
}

// scan reads a selection with all the readers. Each chunk's batches go to a function that reader returns.
func (v *comparison) scan(ctx context.Context, selection source.Selection, reader func() func(*batch.Batch) error) (rejected int64, err error) {
	plan, err := v.snapshot.Plan(&selection, nil)
	if err != nil {
		return 0, err
	}
	var total atomic.Int64
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(v.width)
	for _, chunk := range plan.Chunks {
		all.Go(func() error {
			into := batch.NewBuilder(v.building(&selection, reader()))
			if err := v.snapshot.Read(ctx, &selection, chunk, into); err != nil {
				return err
			}
			total.Add(into.Counts.Rejected)
			return into.Flush()
		})
	}
	err = all.Wait()
	return total.Load(), err
}

// scanRows is scan for whole rows, with their hashes.
func (v *comparison) scanRows(ctx context.Context, each func(*sketch.Hasher, []sketch.Row)) (rejected int64, err error) {
	return v.scan(ctx, v.choice.Selection, func() func(*batch.Batch) error {
		hasher := v.layout.Hasher()
		return func(b *batch.Batch) error {
			rows, err := hasher.Hash(columnsOf(b, v.compared))
			if err == nil {
				each(hasher, rows)
			}
			return err
		}
	})
}

func (v *comparison) scanOf(layout sketch.Layout) *wire.Scan {
	encoded, _ := json.Marshal(layout) // a layout always encodes
	return &wire.Scan{Lease: v.activity.Lease, Table: v.job.id, Version: v.stored.GetVersion(), Layout: encoded}
}

func (v *comparison) storedSketch(ctx context.Context, within sketch.Range, width int) (*sketch.Sketch, error) {
	reply, err := link.Call(ctx, v.Link, wire.RelayClient.Sketch, &wire.SketchRequest{Scan: v.scanOf(v.layout), From: within.From, Below: within.Below, Width: int32(width)})
	if err != nil {
		return nil, err
	}
	if len(reply.GetCells()) != width*sketch.BytesPerWidth {
		return nil, fault.New(fault.Invalid, "the relay sent a sketch of another width")
	}
	return sketch.Decode(reply.GetCells())
}

// sketches reads both sides at once. The source's sketch is as wide as memory allows, since it can be made narrower.
func (v *comparison) sketches(ctx context.Context, within sketch.Range, width int) (own, stored *sketch.Sketch, err error) {
	if own, err = sketch.New(v.widest()); err != nil {
		return nil, nil, err
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		stored, err = v.storedSketch(ctx, within, width)
		return err
	})
	both.Go(func() (err error) {
		var mu sync.Mutex
		v.rejected, err = v.scanRows(ctx, func(_ *sketch.Hasher, rows []sketch.Row) {
			v.activity.update(v.job.id, func(p *wire.Progress) { p.RowsRead += int64(len(rows)) })
			mu.Lock()
			defer mu.Unlock()
			for _, row := range rows {
				if within.Has(row) {
					own.Add(row)
				}
			}
		})
		return err
	})
	err = both.Wait()
	return own, stored, err
}

// widest returns the width at which a sketch takes at most an eighth of a reader's memory.
func (v *comparison) widest() int {
	return min(max(1<<bits.Len64(uint64(v.sizes.share/16/sketch.BytesPerWidth)), firstWidth), sketch.MaxWidth)
}

// compare finds the rows that differ. It reads the source once, unless they are too many for one sketch, and then
// once more for each range of keys.
func (v *comparison) compare(ctx context.Context) error {
	most, widest := min(v.listMemory()/verify.BytesPerDifference, mostDifferences), v.widest()
	fitting := int64(widest * sketch.RowsPerWidth)
	var found []sketch.Difference
	for ranges, width := []sketch.Range{sketch.All()}, firstWidth; len(ranges) > 0; ranges, width = ranges[1:], widest {
		own, stored, err := v.sketches(ctx, ranges[0], width)
		if err != nil {
			return err
		}
		if ranges[0] == sketch.All() {
			v.found.SourceRows, v.found.TableRows = own.Rows(), stored.Rows()
		}
		var tooMany int64
		for found, tooMany = own.Compare(stored, found); tooMany > 0 && width < widest; found, tooMany = own.Compare(stored, found) {
			width = min(max(2*width, 1<<bits.Len64(uint64(tooMany*2/3))), widest)
			if stored, err = v.storedSketch(ctx, ranges[0], width); err != nil {
				return err
			}
		}
		if total := int64(len(found)) + tooMany; total > most || ranges[0].Below-ranges[0].From < sketch.All().Below>>12 {
			return fault.New(fault.Failed, "about %d rows are in only one of the table and the source, and at most %d can be gone through; the table has %d rows, and the source %d",
				total, most, v.found.TableRows, v.found.SourceRows).
				Fix("Run the job, and verify again. If as many still differ, run it with `--reload %s`.", v.job.label)
		}
		if tooMany > 0 {
			found, ranges = slices.Grow(found, int(tooMany)), append(ranges, ranges[0].Split(int(max(2, tooMany/fitting+1)))...)
		}
	}
	v.verdict.Differences = verify.New(found)
	return nil
}

// locate reads the source again, to learn which of the keys that differ it has, and their names.
// Old, if it is set, gets the keys that it had at the last run, as far as that is known.
func (v *comparison) locate(ctx context.Context, old func(keys *batch.Batch)) (err error) {
	if !v.verdict.Unexplained() {
		return nil
	}
	see := func(hasher *sketch.Hasher, rows []sketch.Row, key []int) {
		if places := v.verdict.InSource(rows, hasher.Name); old != nil {
			old(&batch.Batch{Rows: len(places), Columns: columnsOf(hasher.Take(places), key)})
		}
	}
	// Only a whole row shows that it is rejected, or which version it is.
	if v.verdict.Appends || v.rejected > 0 {
		_, err = v.scanRows(ctx, func(hasher *sketch.Hasher, rows []sketch.Row) { see(hasher, rows, v.layout.Key) })
		return err
	}
	keys := v.layout.OfKey()
	_, err = v.scan(ctx, v.selecting(v.keyColumns()), func() func(*batch.Batch) error {
		hasher := keys.Hasher()
		return func(b *batch.Batch) error {
			rows, err := hasher.Hash(b.Columns)
			see(hasher, rows, keys.Key)
			return err
		}
	})
	return err
}

// pick gets the table's keys that have the given hashes. After a cut link, some come twice.
func (v *comparison) pick(ctx context.Context, hashes []uint64, each func(keys *batch.Batch) error) error {
	if len(hashes) == 0 {
		return nil
	}
	layout := v.layout.OfKey()
	var failure error
	err := v.Link.Persist(ctx, func(client wire.RelayClient) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := client.Pick(ctx, &wire.PickRequest{Scan: v.scanOf(layout), Keys: hashes})
		for err == nil && failure == nil {
			var picked *wire.Picked
			if picked, err = stream.Recv(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				failure = decodeKeys(picked.GetPart(), layout.Columns, each)
			}
		}
		return err
	})
	return cmp.Or(failure, err)
}

func decodeKeys(encoded []byte, columns batch.Schema, each func(*batch.Batch) error) error {
	decoder, err := part.NewDecoder(bytes.NewReader(encoded), int64(len(encoded)))
	if err == nil && !slices.EqualFunc(decoder.Schema, columns, func(a, b batch.Field) bool { return a.Type.Equal(b.Type) }) {
		return fault.New(fault.Invalid, "the relay sent other columns than the key's")
	}
	for err == nil {
		var b *batch.Batch
		if b, err = decoder.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = each(b)
		}
	}
	return err
}
