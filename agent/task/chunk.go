package task

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/wire"
)

// maxPasses caps how often a chunk is read in one snapshot.
const maxPasses = 3

// readChunks reads and sends every chunk. A chunk whose connection broke is read again if the snapshot still stands.
func (a *attempt) readChunks(ctx context.Context, chunks []source.Chunk) ([]*wire.ChunkEnd, error) {
	ends := make([]*wire.ChunkEnd, len(chunks))
	clocks := &clocks{attempt: a}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(2 * a.width) // a chunk gives up its reader before its last part is acknowledged
	for i, chunk := range chunks {
		all.Go(func() error {
			for number := int32(0); ; number++ {
				p := &pass{attempt: a, clocks: clocks, chunk: int32(i), end: &wire.ChunkEnd{Pass: number}}
				err := p.run(ctx, chunk)
				if fault.KindOf(err) != fault.Transient || a.snapshot.Err() != nil || ctx.Err() != nil || number+1 == maxPasses {
					ends[i] = p.end
					return err
				}
				a.log.Info("chunk will be read again", "chunk", i, "reason", err)
				p.count(batch.Counts{})
			}
		})
	}
	return ends, all.Wait()
}

// pass is one reading of a chunk.
type pass struct {
	*attempt
	clocks  *clocks
	chunk   int32
	end     *wire.ChunkEnd
	counted batch.Counts
	uploads *errgroup.Group
}

func (p *pass) run(ctx context.Context, chunk source.Chunk) error {
	p.uploads, ctx = errgroup.WithContext(ctx)
	p.uploads.Go(func() error { return p.read(ctx, chunk) })
	return p.uploads.Wait()
}

func (p *pass) read(ctx context.Context, chunk source.Chunk) error {
	if err := p.readers.Reserve(ctx, 1); err != nil {
		return err
	}
	defer p.readers.Release(1)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer p.clocks.start(reading)()

	rows := &output{pass: p, kind: wire.PartKind_PART_KIND_ROWS, encoder: part.NewEncoder(p.stored, p.classic), limit: p.sizes.part}
	rejects := &output{pass: p, kind: wire.PartKind_PART_KIND_REJECTS, encoder: part.NewEncoder(batch.RejectsSchema, p.classic), limit: p.sizes.part / 4}
	var builder *batch.Builder
	emit := func(to *output) func(*batch.Batch) error {
		return func(b *batch.Batch) error {
			p.count(builder.Counts)
			return to.write(ctx, b)
		}
	}
	builder = batch.NewBuilder(batch.Options{
		Schema: p.choice.Read, Key: p.choice.Key, OnUnfit: p.onUnfit,
		BatchBytes: p.sizes.batch, MaxRowBytes: p.sizes.row, Emit: emit(rows), EmitRejects: emit(rejects),
	})
	if err := p.snapshot.Read(ctx, &p.choice.Selection, chunk, builder); err != nil {
		return err
	}
	if err := builder.Flush(); err != nil {
		return err
	}
	p.end.Rows = builder.Counts.Rows
	// An empty table still gets one file, so that readers of a plain folder find its columns.
	if rows.encoder.Rows() > 0 || p.chunk == 0 && rows.parts == 0 {
		if err := rows.send(ctx); err != nil {
			return err
		}
	}
	if rejects.encoder.Rows() > 0 {
		return rejects.send(ctx)
	}
	return nil
}

// count makes the table's progress include these counts for the pass, in place of its earlier ones.
func (p *pass) count(now batch.Counts) {
	p.activity.update(p.id.GetTable(), func(progress *wire.Progress) {
		progress.RowsRead += now.Rows - p.counted.Rows
		progress.RowsRejected += now.Rejected - p.counted.Rejected
		progress.ValuesUnfit += now.Unfit - p.counted.Unfit
		progress.ValuesCut += now.Cut - p.counted.Cut
	})
	p.counted = now
}

// output cuts a pass's batches of one kind into parts.
type output struct {
	*pass
	kind    wire.PartKind
	encoder *part.Encoder
	limit   int
	parts   int
}

func (o *output) write(ctx context.Context, b *batch.Batch) error {
	if err := o.encoder.Write(b); err != nil || o.encoder.Memory() < o.limit {
		return err
	}
	return o.send(ctx)
}

// send starts the upload of the part in hand. It waits while too much is on its way, which is what slows the reader.
func (o *output) send(ctx context.Context) error {
	p, err := o.encoder.Finish()
	if err != nil {
		return err
	}
	share := int64(p.Memory())
	if err := o.sending.Reserve(ctx, share); err != nil {
		return err
	}
	header := &wire.PartHeader{Attempt: o.id, Chunk: o.chunk, Pass: o.end.GetPass(), Sequence: o.end.GetParts(), Kind: o.kind}
	o.end.Parts++
	o.parts++
	o.uploads.Go(func() error {
		defer o.sending.Release(share)
		defer p.Release()
		defer o.clocks.start(sending)()
		return o.Sender.Send(ctx, header, p, func(bytes int) {
			o.activity.update(o.id.GetTable(), func(progress *wire.Progress) { progress.BytesSent += int64(bytes) })
		})
	})
	return nil
}

type phase int

const (
	reading phase = iota
	sending
)

// clocks measure for how long a table had at least one chunk, or one part, under way.
type clocks struct {
	*attempt
	mu     sync.Mutex
	active [2]int
	since  [2]time.Time
}

func (c *clocks) start(of phase) (stop func()) {
	c.shift(of, 1)
	return func() { c.shift(of, -1) }
}

func (c *clocks) shift(of phase, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if elapsed := time.Since(c.since[of]).Seconds(); c.active[of] > 0 {
		c.activity.update(c.id.GetTable(), func(progress *wire.Progress) {
			if of == reading {
				progress.ReadingSeconds += elapsed
			} else {
				progress.SendingSeconds += elapsed
			}
		})
	}
	c.active[of], c.since[of] = c.active[of]+by, time.Now()
}
