package task

import (
	"context"
	"errors"
	"io"

	"outflow/agent/link"
	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/protocol/part"
	"outflow/protocol/wire"
)

// listMemory is how much of the group's memory ledgers and lists of files may take. A ledger is held twice.
func (g *group) listMemory() int64 {
	if g.sizes.wide {
		return g.sizes.share / 2
	}
	return int64(g.width) * g.sizes.share / 4
}

var errDamagedCursor = fault.New(fault.Failed, "the table's cursor is damaged, or from a newer release").Fix("Upgrade the agent, or run once with --reload.")

// recall returns a table's cursor, and the ledger that was committed with it unless that is larger than room.
func (c *copier) recall(ctx context.Context, table int32, room int64) (recalled *wire.Recalled, ledger []byte, fits bool, err error) {
	err = c.Link.Persist(ctx, func(client wire.RelayClient) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := client.Recall(ctx, &wire.RecallRequest{Lease: c.activity.Lease, Table: table})
		if err != nil {
			return err
		}
		recalled, err = stream.Recv()
		for ledger = nil; err == nil; {
			var next *wire.Recalled
			if next, err = stream.Recv(); errors.Is(err, io.EOF) {
				fits = true
				return nil
			}
			if ledger = append(ledger, next.GetLedger()...); int64(len(ledger)) > room {
				ledger = nil
				return nil
			}
		}
		return err
	})
	return recalled, ledger, fits, err
}

// recallWhole is recall for a ledger that must fit the group's memory.
func (a *attempt) recallWhole(ctx context.Context) (*wire.Recalled, []byte, error) {
	recalled, ledger, fits, err := a.recall(ctx, a.id.GetTable(), a.listMemory()/2)
	if err == nil && !fits {
		err = fault.New(fault.TooLarge, "the table's ledger is larger than the %s that the agent's memory allows", bytesize.Format(a.listMemory()/2)).
			Fix("Raise `limits.memory` in agent.yaml.")
	}
	return recalled, ledger, err
}

// skip ends a table that has nothing to copy, and leaves it as it is.
func (a *attempt) skip(ctx context.Context, notes []string) error {
	table := a.id.GetTable()
	_, err := link.Call(ctx, a.Link, wire.RelayClient.Skip, &wire.SkipRequest{Lease: a.id.GetLease(), Table: table, Notes: clipAll(notes), Progress: a.activity.take(table)})
	return err
}

// sendLedger sends the ledger as a chunk of its own.
func (a *attempt) sendLedger(ctx context.Context, chunk int, ledger ...[]byte) (*wire.ChunkEnd, error) {
	p := &pass{attempt: a, clocks: &clocks{attempt: a}, chunk: int32(chunk), end: new(wire.ChunkEnd)}
	return p.end, p.run(ctx, func(ctx context.Context) error {
		return p.send(ctx, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_LEDGER}, part.Opaque(0, ledger...), func() {})
	})
}
