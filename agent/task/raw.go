package task

import (
	"context"

	"outflow/connectors/source"
	"outflow/connectors/source/files"
	"outflow/connectors/storage"
	"outflow/internal/reuse"
	"outflow/protocol/batch"
	"outflow/protocol/pack"
	"outflow/protocol/part"
	"outflow/protocol/wire"
)

// packSize is the most that is sent again after the relay restarts, for each pack on its way.
const packSize = 8 << 20

// copyRaw sends the files as they are. Each counts as a row.
func (d *delivery) copyRaw(ctx context.Context) error {
	for _, file := range d.choice.Files {
		if err := pack.CheckPath(file.Path); err != nil {
			return err
		}
	}
	size := min(packSize, d.sizes.part/2)
	// Packs need no room to be encoded, and one large file keeps the link busy only with several on their way.
	d.sending.Resize(int64(d.width * d.sizes.part))
	d.read = func(ctx context.Context, p *pass, chunks []source.Chunk) error {
		for _, chunk := range chunks {
			if err := d.share.Pack(ctx, chunk.From.([]storage.Object), int64(size), &packer{p, d.choice, ctx, size}); err != nil {
				return err
			}
		}
		return nil
	}
	plan := source.Plan{Rows: int64(len(d.choice.Files))}
	for _, run := range files.Divide(d.choice.Files, 4*d.width) {
		plan.Chunks = append(plan.Chunks, source.Chunk{From: run})
	}
	return d.deliver(ctx, plan, func(*wire.CommitRequest) error { return nil })
}

// packer is the files.Packer of one pass.
type packer struct {
	*pass
	*files.Choice
	ctx  context.Context
	size int
}

// packBuffers is shared, so that a copy that follows another takes no more memory.
var packBuffers reuse.Pool[[]byte]

func (p *packer) Buffer() []byte {
	if buffer := *packBuffers.Get(); len(buffer) == p.size {
		return buffer
	}
	return make([]byte, p.size)
}

func (p *packer) Send(pieces []pack.Piece, data []byte) error {
	segments, err := pack.Encode(pieces, data)
	if err != nil {
		return err
	}
	var ended int64
	for _, piece := range pieces {
		if piece.Last() {
			ended++
		}
	}
	p.end.Rows += ended
	p.count(batch.Counts{Rows: p.end.GetRows()})
	release := func() { packBuffers.Put(new(data[:cap(data)])) }
	if compressed := len(segments) == 1; compressed {
		release()
		release = func() {}
	}
	return p.send(p.ctx, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_PACK}, part.Opaque(ended, segments...), release)
}
