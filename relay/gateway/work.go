package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"time"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
	"outflow/relay/commit"
	"outflow/relay/run"
	"outflow/relay/state"
)

const (
	pullPatience = 25 * time.Second
	maxListed    = wire.MaxListed
)

func leaseOf(ctx context.Context, lease *wire.Lease) state.Lease {
	return state.Lease{Node: callerOf(ctx).Node, Task: wire.Clip(lease.GetTask()), Number: lease.GetNumber()}
}

func attemptOf(ctx context.Context, attempt *wire.Attempt) state.Attempt {
	return state.Attempt{Lease: leaseOf(ctx, attempt.GetLease()), Table: int(attempt.GetTable()), Number: int(attempt.GetNumber())}
}

func clipAll(texts []string) (clipped []string) {
	for _, text := range texts[:min(len(texts), maxListed)] {
		clipped = append(clipped, wire.Clip(text))
	}
	return clipped
}

func clipCaps(caps map[string]int32) map[string]int32 {
	clipped := map[string]int32{}
	for name, most := range caps {
		if len(clipped) < maxListed {
			clipped[wire.Clip(name)] = most
		}
	}
	return clipped
}

func reportOf(p *wire.Progress) func(*api.Report) {
	seconds := func(s float64) float64 {
		if math.IsNaN(s) || math.IsInf(s, 0) {
			return 0 // JSON has neither
		}
		return s
	}
	return func(r *api.Report) {
		r.RowsRead, r.RowsRejected, r.BytesSent = p.GetRowsRead(), p.GetRowsRejected(), p.GetBytesSent()
		r.FilesRead, r.FilesUnchanged, r.FilesLeft = p.GetFilesRead(), p.GetFilesUnchanged(), p.GetFilesLeft()
		r.Feed, r.Position, r.LogRetained = wire.Clip(p.GetFeed()), wire.Clip(p.GetPosition()), p.GetLogRetained()
		r.ValuesUnfit, r.ValuesCut, r.WaitingFor = p.GetValuesUnfit(), p.GetValuesCut(), wire.Clip(p.GetWaitingFor())
		r.ListingSeconds, r.ReadingSeconds, r.SendingSeconds = seconds(p.GetListingSeconds()), seconds(p.GetReadingSeconds()), seconds(p.GetSendingSeconds())
	}
}

// Pull implements wire.RelayServer.
func (g *Gateway) Pull(ctx context.Context, request *wire.PullRequest) (*wire.PullResponse, error) {
	slot, known := map[wire.Slot]state.Slot{wire.Slot_SLOT_COPY: state.CopySlot, wire.Slot_SLOT_LOOKUP: state.LookupSlot}[request.GetSlot()]
	if !known {
		return nil, fault.New(fault.Invalid, "unknown slot %s", request.GetSlot())
	}
	who := callerOf(ctx)
	g.supersede(who, slot)
	task, err := g.Runs.Take(ctx, who.Node, slot, clipAll(request.GetHeld()), pullPatience)
	if task == nil {
		return new(wire.PullResponse), err
	}
	return &wire.PullResponse{Lease: &wire.Lease{Task: task.Lease.Task, Number: task.Lease.Number}, Task: []byte(task.Request), Job: task.Job}, nil
}

// Declare implements wire.RelayServer.
func (g *Gateway) Declare(ctx context.Context, request *wire.DeclareRequest) (*wire.DeclareResponse, error) {
	declared := make([]run.Declared, len(request.GetTables()))
	for i, table := range request.GetTables() {
		declared[i] = run.Declared{Entry: int(table.GetEntry()), Name: spec.Name{Schema: table.GetSchema(), Table: table.GetName()}}
	}
	pending, deferred, err := g.Runs.Declare(ctx, leaseOf(ctx, request.GetLease()), declared)
	reply := &wire.DeclareResponse{Deferred: deferred}
	for _, table := range pending {
		reply.Pending = append(reply.Pending, wireTable(table))
	}
	return reply, err
}

func wireTable(table *state.Table) *wire.Table {
	return &wire.Table{Id: int32(table.ID), Entry: int32(table.Entry), Schema: table.Source.Schema, Name: table.Source.Table}
}

// Recall implements wire.RelayServer.
func (g *Gateway) Recall(request *wire.RecallRequest, stream wire.Relay_RecallServer) error {
	ctx := stream.Context()
	recalled, err := g.Runs.Committer.Recall(ctx, leaseOf(ctx, request.GetLease()), int(request.GetTable()))
	if err != nil {
		return err
	}
	if err = stream.Send(&wire.Recalled{Number: recalled.Number, Cursor: recalled.Position}); recalled.Ledger == nil {
		return err
	}
	defer recalled.Ledger.Close()
	for err == nil {
		var frame []byte
		if frame, err = io.ReadAll(io.LimitReader(recalled.Ledger, wire.MaxFrame/4)); err != nil || len(frame) == 0 {
			break
		}
		err = stream.Send(&wire.Recalled{Ledger: frame})
	}
	return err
}

// Skip implements wire.RelayServer.
func (g *Gateway) Skip(ctx context.Context, request *wire.SkipRequest) (*wire.Empty, error) {
	return new(wire.Empty), g.Runs.Committer.Skip(ctx, leaseOf(ctx, request.GetLease()), int(request.GetTable()), clipAll(request.GetNotes()), reportOf(request.GetProgress()))
}

// Plan implements wire.RelayServer.
func (g *Gateway) Plan(ctx context.Context, request *wire.PlanRequest) (*wire.PlanResponse, error) {
	plan := commit.Plan{
		Chunks: int(request.GetChunks()), EstimatedRows: request.GetEstimatedRows(), Cursor: request.GetCursor(), Notes: clipAll(request.GetNotes()),
		After: request.GetAfter(), PartitionBy: request.GetPartitionBy(), Snapshot: request.GetSnapshot(),
		Key: sink.Key{Columns: request.GetKey(), Unique: request.GetKeyUnique(), Repeats: request.GetKeyRepeats()},
	}
	if err := json.Unmarshal(request.GetSchema(), &plan.Schema); err != nil {
		return nil, fault.New(fault.Invalid, "the plan's schema is not valid: %w", err)
	}
	planned, err := g.Runs.Committer.Plan(ctx, attemptOf(ctx, request.GetAttempt()), plan)
	if err != nil {
		return nil, err
	}
	schema, err := json.Marshal(planned.Schema)
	return &wire.PlanResponse{Schema: schema, Classic: planned.Classic, PlainPages: planned.PlainPages, Committed: planned.Committed, LoadMicros: planned.Submitted.UnixMicro()}, err
}

// Commit implements wire.RelayServer.
func (g *Gateway) Commit(ctx context.Context, request *wire.CommitRequest) (*wire.CommitResponse, error) {
	ends := make([]commit.ChunkEnd, len(request.GetChunks()))
	for i, end := range request.GetChunks() {
		ends[i] = commit.ChunkEnd{Pass: int(end.GetPass()), Parts: int(end.GetParts()), Rows: end.GetRows()}
	}
	end := commit.End{Chunks: ends, Cursor: request.GetCursor(), Replace: request.GetReplace(), Notes: clipAll(request.GetNotes())}
	if encoded := request.GetCollations(); len(encoded) > 0 && json.Unmarshal(encoded, &end.Collations) != nil {
		return nil, fault.New(fault.Invalid, "the commit's collations are not valid")
	}
	attempt := attemptOf(ctx, request.GetAttempt())
	if err := g.Runs.Committer.Commit(ctx, attempt, end, reportOf(request.GetProgress())); err != nil || len(end.Cursor) == 0 {
		return new(wire.CommitResponse), err
	}
	number, err := g.Runs.Committer.Number(ctx, attempt)
	return &wire.CommitResponse{Number: number}, err
}

// FailTable implements wire.RelayServer.
func (g *Gateway) FailTable(ctx context.Context, request *wire.FailTableRequest) (*wire.Empty, error) {
	failure := cmp.Or(wire.Clip(request.GetFailure().GetMessage()), "the agent gave no reason")
	return new(wire.Empty), g.Runs.Committer.Fail(ctx, leaseOf(ctx, request.GetLease()), int(request.GetTable()), failure, reportOf(request.GetProgress()))
}

// Finish implements wire.RelayServer.
func (g *Gateway) Finish(ctx context.Context, request *wire.FinishRequest) (*wire.Empty, error) {
	return new(wire.Empty), g.Runs.Finish(ctx, leaseOf(ctx, request.GetLease()), request.GetAnswer(), request.GetFailure().Err(), workOf(request.GetWork()))
}
