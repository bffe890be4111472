package task

import (
	"context"

	"outflow/agent/mark"
	"outflow/agent/shape"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/wire"
)

// rowWriter turns what a source adds to its builder into a pass's parts.
type rowWriter struct {
	*pass
	ctx      context.Context
	builder  *batch.Builder
	origins  origins
	rowParts int

	extender *shape.Extender
	whole    *part.Encoder // if there are no partitions
	splitter *shape.Splitter
	rejects  *part.Encoder
}

// writeRows sends the rows that read gives to the writer's builder.
func (p *pass) writeRows(ctx context.Context, read func(*rowWriter) error) error {
	w := p.newRowWriter(ctx)
	if err := read(w); err != nil {
		return err
	}
	return w.finish()
}

func (p *pass) newRowWriter(ctx context.Context) *rowWriter {
	w := &rowWriter{
		pass: p, ctx: ctx, extender: p.shape.Extender(),
		whole: p.newEncoder().Foresee(p.sizes.file), rejects: part.NewEncoder(batch.RejectsSchema, p.classic),
	}
	w.splitter = p.shape.Splitter(shape.Files{Memory: p.sizes.part, Size: p.sizes.file, NewEncoder: p.newEncoder, Send: w.sendRows})
	options := p.rows
	options.BatchBytes, options.MaxRowBytes, options.Emit, options.EmitRejects = p.sizes.batch, p.sizes.row, w.write, w.writeRejects
	w.builder = batch.NewBuilder(options)
	return w
}

// finish sends the rows that remain.
func (w *rowWriter) finish() error {
	if err := w.endParts(); err != nil {
		return err
	}
	w.end.Rows = w.counts().Rows
	w.count(w.counts())
	// An empty table still gets one file, so that readers of a plain folder find its columns.
	if w.chunk == 0 && w.rowParts == 0 && w.splitter == nil && !w.builds {
		if err := w.sendRows(w.whole, nil); err != nil {
			return err
		}
	}
	if w.rejects.Rows() > 0 {
		return w.sendEncoded(w.rejects, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_REJECTS})
	}
	return nil
}

// counts returns the builder's, less the rows that the table had.
func (w *rowWriter) counts() batch.Counts {
	counts := w.builder.Counts
	if w.sieve != nil {
		counts.Rows -= w.sieve.Dropped[mark.Rows] + w.sieve.Dropped[mark.Rejects]
		counts.Rejected -= w.sieve.Dropped[mark.Rejects]
	}
	return counts
}

// sift counts a batch, and returns those of its rows that are to be sent.
func (w *rowWriter) sift(b *batch.Batch, kind mark.Kind) *batch.Batch {
	if w.sieve != nil {
		b = w.sieve.Sift(b, kind)
	}
	w.count(w.counts())
	return b
}

func (a *attempt) newEncoder() *part.Encoder { return a.encoderOf(a.stored) }

func (a *attempt) encoderOf(schema batch.Schema) *part.Encoder {
	return part.NewEncoder(schema, a.classic).SetCodec(a.request.To.PartCodec(a.request.To.Format))
}

func (w *rowWriter) writeRejects(b *batch.Batch) error {
	if b = w.sift(b, mark.Rejects); b.Rows == 0 {
		return nil
	}
	if err := w.rejects.Write(b); err != nil || w.rejects.Memory() < w.sizes.part/4 {
		return err
	}
	return w.sendEncoded(w.rejects, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_REJECTS})
}

func (w *rowWriter) write(b *batch.Batch) (err error) {
	if b = w.sift(b, mark.Rows); b.Rows == 0 {
		return nil
	}
	if b, err = w.extender.Extend(b); err != nil {
		return err
	}
	if w.splitter != nil {
		return w.splitter.Write(b)
	}
	if err := w.whole.Write(b); err != nil || w.whole.Memory() < w.sizes.file {
		return err
	}
	return w.sendRows(w.whole, nil)
}

// endParts sends all the rows so far, so that no part holds both them and later ones.
func (w *rowWriter) endParts() error {
	if err := w.builder.Flush(); err != nil {
		return err
	}
	if w.whole.Rows() > 0 {
		return w.sendRows(w.whole, nil)
	}
	if w.splitter == nil {
		return nil
	}
	return w.splitter.Flush()
}

func (w *rowWriter) sendRows(encoder *part.Encoder, partition []byte) error {
	w.rowParts++
	return w.sendEncoded(encoder, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_ROWS, Origin: w.origins.take(encoder.Rows()).String(), Partition: partition})
}

func (w *rowWriter) sendEncoded(encoder *part.Encoder, header *wire.PartHeader) error {
	p, err := encoder.Finish()
	if err != nil {
		return err
	}
	return w.send(w.ctx, header, p, p.Release)
}
