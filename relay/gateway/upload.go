package gateway

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/metadata"

	"outflow/connectors/sink"
	"outflow/protocol/wire"
	"outflow/relay/commit"
	"outflow/relay/state"
)

var partKinds = map[wire.PartKind]sink.PartKind{
	wire.PartKind_PART_KIND_ROWS: sink.Rows, wire.PartKind_PART_KIND_REJECTS: sink.Rejects,
	wire.PartKind_PART_KIND_PACK: sink.Pack, wire.PartKind_PART_KIND_LEDGER: sink.Ledger,
	wire.PartKind_PART_KIND_CHANGES: sink.Changes, wire.PartKind_PART_KIND_DELETES: sink.Deletes, wire.PartKind_PART_KIND_KEYS: sink.Keys,
}

func headerOf(ctx context.Context, h *wire.PartHeader) commit.Header {
	return commit.Header{
		Attempt: attemptOf(ctx, h.GetAttempt()),
		Key:     state.PartKey{Chunk: int(h.GetChunk()), Pass: int(h.GetPass()), Sequence: int(h.GetSequence())},
		Kind:    partKinds[h.GetKind()], Origin: h.GetOrigin(), Partition: string(h.GetPartition()),
		Rows: h.GetRows(), Size: h.GetSize(), FooterSize: int(h.GetFooterSize()), Checksum: h.GetChecksum(),
	}
}

// Upload implements wire.RelayServer.
func (g *Gateway) Upload(stream wire.Relay_UploadServer) error {
	ctx := stream.Context()
	frame, err := stream.Recv()
	if err != nil {
		return err
	}
	upload, err := g.admit(stream, frame)
	for err == nil {
		if err = upload.Write(frame.GetOffset(), frame.GetData()); err != nil {
			return err
		}
		if err = stream.RecvMsg(frame); errors.Is(err, io.EOF) {
			if err = upload.Wait(ctx); err == nil {
				return stream.SendAndClose(new(wire.Empty))
			}
		}
	}
	return err
}

// admit begins an upload. A first frame without data asks for a turn, which the reply's headers grant.
func (g *Gateway) admit(stream wire.Relay_UploadServer, first *wire.Frame) (upload *commit.Upload, err error) {
	ctx, crowded := stream.Context(), false
	if header := headerOf(ctx, first.GetHeader()); len(first.GetData()) > 0 {
		upload, err = g.Runs.Committer.Upload(ctx, header)
	} else if upload, crowded, err = g.Runs.Committer.UploadInTurn(ctx, header); err == nil {
		err = stream.SendHeader(metadata.MD{})
	}
	if crowded || errors.Is(err, commit.ErrCrowded) {
		stream.SetTrailer(metadata.Pairs(wire.CrowdedTrailer, "1"))
	}
	return upload, err
}

// Resume implements wire.RelayServer.
func (g *Gateway) Resume(ctx context.Context, header *wire.PartHeader) (*wire.ResumeResponse, error) {
	offset, durable, err := g.Runs.Committer.Resume(ctx, headerOf(ctx, header))
	return &wire.ResumeResponse{Offset: offset, Durable: durable}, err
}
