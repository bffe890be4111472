package commit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
	"outflow/relay/destination"
	"outflow/relay/state"
)

// reachedName is a table's record of how far the log has been read without a change to it. The source may discard
// that part, so the table has to know; but to commit each time would fill its history with empty versions.
const reachedName = sink.OwnFolder + "/reached.json"

type reached struct {
	// After is a hash of the committed cursor's position, which this one goes on from.
	After    []byte `json:"after"`
	Position []byte `json:"position"`
}

func hashOf(cursor sink.Cursor) []byte {
	sum := sha256.Sum256(cursor.Position)
	return sum[:]
}

// reachedFrom returns the cursor's position, or the later one that has been reached from it.
func reachedFrom(ctx context.Context, target destination.Table, cursor sink.Cursor) ([]byte, error) {
	var r reached
	if err := storage.ReadJSON(ctx, target.Files.Store, target.Files.Path(reachedName), &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if bytes.Equal(r.After, hashOf(cursor)) {
		return r.Position, nil
	}
	return cursor.Position, nil
}

func commitID(attempt state.Attempt) string {
	return fmt.Sprintf("%s_%d_%d", attempt.Lease.Task, attempt.Lease.Number, attempt.Number)
}

// closeAttempt settles the last attempt of a table that captures changes, before anything else may follow it.
func (c *Committer) closeAttempt(ctx context.Context, table *state.Table, target destination.Table, head sink.Head) error {
	if !table.Staged {
		return nil
	}
	clean := c.discardAt(ctx, table, target, head)
	return c.store.SettleTable(ctx, table.Run, table.ID, func(t *state.Table) {
		if head.Cursor.CommitID == t.Commit.ID {
			succeed(t)
		}
		t.Report, t.Staged = api.Report{Feed: t.Feed}, !clean
		t.Close()
		*table = *t
	})
}

// nextCommit returns the table as an attempt's plan builds on it.
func (c *Committer) nextCommit(ctx context.Context, attempt state.Attempt, table *state.Table, target destination.Table, head sink.Head) (*state.Table, error) {
	if table.Lease == attempt.Lease.Number && table.Attempt == attempt.Number {
		return nil, attempt.Check(table)
	}
	if err := c.closeAttempt(ctx, table, target, head); err != nil {
		return nil, err
	}
	if used, err := idUsed(ctx, target, head, commitID(attempt), false); err != nil {
		return nil, err
	} else if used {
		stale := fault.New(fault.Stale, "the lake is ahead of the relay's state, so the run goes on under a new lease")
		return nil, cmp.Or[error](c.store.PassLease(ctx, attempt.Lease), stale)
	}
	next := asRequested(table, head)
	next.Commit.ID, next.Submitted = commitID(attempt), time.Now()
	return next, nil
}

// asRequested undoes what earlier plans have made of the table's commit. A reload keeps the rows of a change log or
// a history, which no snapshot could bring back, as long as the settings are the same.
func asRequested(table *state.Table, head sink.Head) *state.Table {
	next := *table
	next.Commit.Write, next.Commit.FileName = table.Landed.Write, table.Landed.FileName
	next.Reload = table.Reload && (next.Commit.Write == spec.Merge || head.Cursor.Fingerprint != table.Commit.Fingerprint)
	return &next
}

func (plan Plan) explainKept(commit sink.Commit, err error) error {
	if err == nil || !plan.Snapshot || commit.Write == spec.Overwrite {
		return err
	}
	return fmt.Errorf("%w\nA change log or a history keeps its rows through --reload. To give them up, use `outflow cursor reset`", err)
}

var errOtherWriter = fault.New(fault.Failed, "another writer committed to the table during this run").Fix("Let one relay write each table, and run again.")

// Number returns the number of the cursor that an attempt has committed. A sink may pass over some.
func (c *Committer) Number(ctx context.Context, attempt state.Attempt) (number int64, err error) {
	err = c.withTable(ctx, attempt.Lease, attempt.Table, func(ctx context.Context, table *state.Table) error {
		target, err := c.open(table)
		if err != nil {
			return err
		}
		head, err := target.Head(ctx)
		if number = head.Cursor.Number; err == nil && head.Cursor.CommitID != commitID(attempt) {
			return errOtherWriter
		}
		return storageError(err)
	})
	return number, err
}

// Position is how far a table that captures changes has come.
type Position struct {
	Number int64
	// Cursor is nil unless the table's source feeds it.
	Cursor         []byte
	Builds, Reload bool
	// Failure stops the table. Unknown says that it kept the cursor from being read.
	Failure error
	Unknown bool
}

// Position reads a table's cursor from the destination.
func (c *Committer) Position(ctx context.Context, lease state.Lease, id int) (p Position, err error) {
	err = c.withTable(ctx, lease, id, func(ctx context.Context, table *state.Table) error {
		p.Failure = storageError(c.position(ctx, table, &p))
		return nil
	})
	return p, err
}

func (c *Committer) position(ctx context.Context, table *state.Table, p *Position) error {
	p.Unknown = true
	target, err := c.open(table)
	if err != nil {
		return err
	}
	head, err := target.Head(ctx)
	if err == nil {
		err = c.closeAttempt(ctx, table, target, head)
	}
	if err != nil {
		return err
	}
	if head.Cursor.Source == table.Commit.Source {
		if p.Cursor, err = reachedFrom(ctx, target, head.Cursor); err != nil {
			return err
		}
	}
	commit, builds, err := follow(asRequested(table, head), head)
	if p.Number, p.Builds, p.Reload, p.Unknown = head.Cursor.Number, builds, table.Reload, false; err != nil {
		return err
	}
	return commit.Owns(head)
}

// Reach is an agent's word that a table has had no changes since a cursor.
type Reach struct {
	Number int64
	// Cursor is empty if there is no later one.
	Cursor []byte
	Last   bool
	Notes  []string
}

// Reach records how far a table has come, without a commit.
func (c *Committer) Reach(ctx context.Context, lease state.Lease, id int, reach Reach, progress func(*api.Report)) error {
	return c.withTable(ctx, lease, id, func(ctx context.Context, table *state.Table) error {
		if !table.Captures() || len(reach.Cursor) > wire.MaxCursor {
			return fault.New(fault.Invalid, "only a table that captures changes has a position, of at most %d bytes", wire.MaxCursor)
		}
		if table.Status.Ended() {
			return nil
		}
		if len(reach.Cursor) > 0 || table.Staged {
			if err := c.reach(ctx, table, reach); err != nil {
				return storageError(err)
			}
		}
		return c.store.SettleTable(ctx, table.Run, id, func(t *state.Table) {
			if !t.Status.Ended() {
				t.Report = api.Report{Notes: reach.Notes}
				progress(&t.Report)
				if t.Status = api.Running; reach.Last {
					t.Status = api.Succeeded
				}
				t.Close()
			}
		})
	})
}

func (c *Committer) reach(ctx context.Context, table *state.Table, reach Reach) error {
	target, err := c.open(table)
	if err != nil {
		return err
	}
	head, err := target.Head(ctx)
	if err == nil {
		err = c.closeAttempt(ctx, table, target, head)
	}
	switch {
	case err != nil || len(reach.Cursor) == 0:
		return err
	case head.Cursor.Number != reach.Number || head.Cursor.Source != table.Commit.Source:
		return errOtherWriter
	}
	return storage.PutJSON(ctx, target.Files.Store, target.Files.Path(reachedName), reached{hashOf(head.Cursor), reach.Cursor}, false)
}
