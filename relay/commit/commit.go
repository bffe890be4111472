// Package commit takes a table from its plan, through its uploaded parts, to its commit.
// All that an agent sends is checked here; rows are decoded only to change those that a table has.
package commit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"outflow/connectors/sink"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/internal/turn"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/wire"
	"outflow/relay/destination"
	"outflow/relay/state"
	"outflow/relay/upkeep"
)

type tableKey struct {
	run string
	id  int
}

// Committer is safe for concurrent use.
type Committer struct {
	store        *state.Store
	destinations *destination.Set
	log          *slog.Logger
	memory       *budget.Budget // of uploads
	// scans only borrow, since one that a repair waits for must not hold up its merge.
	scans  *budget.Budget
	keeper *upkeep.Keeper
	// turns keeps this relay's uploads from starting during inTurn.
	turns   turn.Turns[tableKey]
	uploads uploads
}

// New returns a committer whose uploads reserve from one budget, and whose work on rows from another.
func New(store *state.Store, destinations *destination.Set, uploads, work *budget.Budget, log *slog.Logger) *Committer {
	c := &Committer{store: store, destinations: destinations, log: log, memory: uploads, scans: work.Borrower(work.Size() / 2)}
	c.keeper = upkeep.New(work, c.atPlace, log)
	return c
}

func (c *Committer) open(table *state.Table) (destination.Table, error) {
	return c.destinations.Table(table.Destination, table.Format, table.Output, table.Path)
}

// ChunkEnd is the agent's account of a chunk that it read to the end.
type ChunkEnd struct {
	Pass, Parts int
	Rows        int64
}

// End is the agent's account of an attempt that it finished.
type End struct {
	Chunks []ChunkEnd
	// Replace are the source files whose earlier rows leave the table.
	Replace, Notes []string
	Collations     []batch.Collation
	// Cursor, if it is not empty, replaces the plan's.
	Cursor []byte
}

// Commit makes the attempt's rows the table's, if the parts in hand are exactly those that the agent sent.
func (c *Committer) Commit(ctx context.Context, attempt state.Attempt, end End, progress func(*api.Report)) error {
	return c.withLease(ctx, attempt.Lease, attempt.Table, func(ctx context.Context, table *state.Table) error {
		if table.Status == api.Succeeded || table.Captures() && table.Landed.LastCommit == commitID(attempt) {
			return nil
		}
		if err := attempt.Check(table); err != nil {
			return err
		}
		started := time.Now()
		target, commit, err := c.ended(ctx, table, end)
		if err != nil {
			return err
		}
		ending, err := json.Marshal(end)
		if err != nil {
			return err
		}
		// The figures are stored first, so that they survive a crash right after the commit.
		if err := c.store.UpdateTable(ctx, attempt.Lease, attempt.Table, func(t *state.Table) error {
			if err := attempt.Check(t); err != nil {
				return err
			}
			progress(&t.Report)
			if !t.Committing {
				t.Notes = append(t.Notes, end.Notes...)
			}
			t.Committing, t.Ending = true, ending
			t.RowsRead, t.RowsWritten, t.RowsRejected = table.RowsRead, table.RowsWritten, table.RowsRejected
			return nil
		}); err != nil {
			return err
		}
		if err := c.apply(ctx, table, target, commit); fault.KindOf(err) == fault.Transient {
			return err
		} else if err != nil {
			return cmp.Or(c.dropEnding(ctx, table), storageError(err))
		}
		c.keepReceipts(ctx, table, target)
		clean := c.discard(ctx, table, target)
		return c.store.SettleTable(ctx, table.Run, table.ID, func(t *state.Table) {
			t.Staged, t.Ending, t.CommittingSeconds = !clean, nil, time.Since(started).Seconds()
			succeed(t)
		})
	})
}

// ended returns the commit that ends a table's latest attempt, and where it goes.
func (c *Committer) ended(ctx context.Context, table *state.Table, end End) (target destination.Table, commit sink.Commit, err error) {
	if target, err = c.open(table); err != nil {
		return target, commit, err
	}
	commit = table.Commit
	if len(end.Cursor) > wire.MaxCursor {
		return target, commit, fault.New(fault.Invalid, "a cursor has at most %d bytes", wire.MaxCursor)
	} else if len(end.Cursor) > 0 {
		commit.Position = end.Cursor
	}
	if commit.Key.Collations = end.Collations; len(end.Collations) != 0 && len(end.Collations) != len(commit.Key.Columns) {
		return target, commit, fault.New(fault.Invalid, "the commit has %d collations for a key of %d columns", len(end.Collations), len(commit.Key.Columns))
	}
	commit.Replace = map[string]bool{}
	for _, origin := range end.Replace {
		if !table.Incremental {
			return target, commit, fault.New(fault.Invalid, "the commit cannot replace the rows of %.80q", origin)
		}
		commit.Replace[origin] = true
	}
	staged, err := c.store.Parts(ctx, table)
	if err == nil {
		commit.Parts, err = choose(table, end.Chunks, staged)
	}
	return target, commit, err
}

// choose returns the parts of the one pass over each chunk that counts, and puts their totals in the table's report.
func choose(table *state.Table, ends []ChunkEnd, staged map[state.PartKey]sink.Part) ([]sink.Part, error) {
	if len(ends) != table.Chunks {
		return nil, fault.New(fault.Invalid, "the commit ends %d chunks, and the plan has %d", len(ends), table.Chunks)
	}
	var parts []sink.Part
	rows := map[sink.PartKind]int64{}
	for chunk, end := range ends {
		var arrived int64
		for sequence := range end.Parts {
			part, found := staged[state.PartKey{Chunk: chunk, Pass: end.Pass, Sequence: sequence}]
			if !found {
				return nil, fault.New(fault.Invalid, "part %d of chunk %d has not arrived", sequence, chunk)
			}
			parts, arrived = append(parts, part), arrived+part.Summary.Rows
			rows[part.Kind] += part.Summary.Rows
		}
		if _, more := staged[state.PartKey{Chunk: chunk, Pass: end.Pass, Sequence: end.Parts}]; more || arrived != end.Rows {
			return nil, fault.New(fault.Invalid, "chunk %d was read as %d rows in %d parts, which is not what arrived", chunk, end.Rows, end.Parts)
		}
	}
	table.RowsWritten, table.RowsRejected = rows[sink.Rows]+rows[sink.Pack]+rows[sink.Changes], rows[sink.Rejects]
	table.RowsRead = table.RowsWritten + table.RowsRejected
	return parts, nil
}

func succeed(t *state.Table) {
	if t.Status != api.Succeeded && t.RowsRejected > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("The rejected rows are in %s/%s, in files named for the run.", sink.FolderOf(t.Path, t.Output), sink.RejectsFolder))
	}
	if t.Captures() {
		t.Land()
	} else {
		t.Status, t.Error = api.Succeeded, ""
	}
}

// Fail gives a table up, unless the destination shows that it was committed after all.
func (c *Committer) Fail(ctx context.Context, lease state.Lease, id int, failure string, progress func(*api.Report)) error {
	return c.withTable(ctx, lease, id, func(ctx context.Context, table *state.Table) error {
		if table.Status.Ended() {
			return nil
		}
		if err := c.store.UpdateTable(ctx, lease, id, func(t *state.Table) error {
			if !t.Committing {
				progress(&t.Report)
			}
			return nil
		}); err != nil {
			return err
		}
		return c.settle(ctx, table, failure)
	})
}

// Resolve finds out whether a table whose run has stopped was committed, and removes its uncommitted parts.
func (c *Committer) Resolve(ctx context.Context, table *state.Table) error {
	return c.inTurn(ctx, tableKey{table.Run, table.ID}, func(ctx context.Context) error {
		table, err := c.store.RunTable(ctx, table.Run, table.ID) // it may have changed during the wait
		if err != nil || !table.Staged {
			return err
		}
		if c.finish(ctx, table) != nil { // the run must end even if the destination never comes back
			return c.record(ctx, table, "", outcome{})
		}
		return c.settle(ctx, table, "")
	})
}

// settle records what the destination says. If it cannot say, the table stays marked for another look.
func (c *Committer) settle(ctx context.Context, table *state.Table, failure string) error {
	if target, err := c.open(table); err == nil && table.Staged {
		if head, err := target.Head(ctx); err == nil {
			return c.settleAt(ctx, table, target, head, failure)
		}
	}
	return c.record(ctx, table, failure, outcome{})
}

func (c *Committer) settleAt(ctx context.Context, table *state.Table, target destination.Table, head sink.Head, failure string) error {
	o := outcome{known: true, committed: head.Cursor.CommitID == table.Commit.ID}
	if o.committed {
		c.keepReceipts(ctx, table, target)
	}
	o.clean = c.discardAt(ctx, table, target, head)
	return c.record(ctx, table, failure, o)
}

// outcome is what the destination says of a table's commit, and whether its uncommitted parts are gone.
type outcome struct{ known, committed, clean bool }

func (c *Committer) record(ctx context.Context, table *state.Table, failure string, o outcome) error {
	return c.store.SettleTable(ctx, table.Run, table.ID, func(t *state.Table) {
		t.Staged, t.Ending = t.Staged && !o.clean, nil
		if o.committed {
			succeed(t)
		}
		switch {
		case t.Status.Ended():
		case t.Committing && !o.known && !t.Captures():
			t.Status, t.Error = api.Failed, "the destination cannot say whether the commit landed; check the table before you append again\n"+failure
		case failure != "":
			t.Status, t.Error, t.RowsWritten = api.Failed, failure, 0
		}
	})
}

// discard reports whether the table is now free of uncommitted parts.
func (c *Committer) discard(ctx context.Context, table *state.Table, target sink.Sink) bool {
	c.uploads.abort(tableKey{table.Run, table.ID})
	err := target.Discard(ctx, table.Commit.ID)
	if err != nil {
		c.log.Warn("uncommitted parts could not be removed yet", "run", table.Run, "table", table.Name, "error", err)
	}
	return err == nil
}

// storageError gives a remedy to an error that has no kind, such as a full disk's.
func storageError(err error) error {
	if _, classified := errors.AsType[*fault.Error](err); classified || err == nil {
		return err
	}
	return fault.New(fault.Failed, "writing to the destination: %w", err).Fix("Check its free space, and that the relay may write there.")
}
