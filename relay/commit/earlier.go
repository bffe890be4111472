package commit

import (
	"context"
	"crypto/rand"
	"strings"

	"outflow/connectors/sink"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/destination"
	"outflow/relay/state"
)

// A table's cursor names only its latest commit, and only that one's rejects and ledger. What follows keeps an earlier
// commit from being taken for one that never landed.

func runOf(cursor sink.Cursor) string {
	run, _, _ := strings.Cut(cursor.CommitID, "_")
	return run
}

// movedOn reports whether another commit has landed since the table's was planned.
func movedOn(table *state.Table, head sink.Head) bool {
	return head.Cursor.Number > table.Commit.After && head.Cursor.CommitID != table.Commit.ID
}

// settleHead tells a run that ended without knowing it that its commit is the head, before the table's own hides that.
func (c *Committer) settleHead(ctx context.Context, table *state.Table, target destination.Table, head sink.Head) error {
	run := runOf(head.Cursor)
	if run == "" || run == table.Run {
		return nil
	}
	unsettled, err := c.store.StagedTables(ctx, run)
	for _, earlier := range unsettled {
		if earlier.Place() == table.Place() && earlier.Commit.ID == head.Cursor.CommitID {
			return c.inTurn(ctx, tableKey{run, earlier.ID}, func(ctx context.Context) error { return c.settleAt(ctx, earlier, target, head, "") })
		}
	}
	return err
}

// resumed returns the table as a plan builds on it, if a state that is lost may have taken the run further.
func (c *Committer) resumed(ctx context.Context, lease state.Lease, table *state.Table, target destination.Table, head sink.Head) (*state.Table, error) {
	if head.Cursor.Number == 0 || table.Staged && !movedOn(table, head) {
		return table, nil
	}
	next := *table
	if table.Incremental && table.Commit.Write == spec.Overwrite { // a plan for a first load made it so, and the agent now sends only what is new
		task, err := c.store.Request(ctx, lease)
		if err != nil {
			return nil, err
		}
		next.Commit.Write = task.Copy.Settings(table.Entry).Write
	}
	if used, err := idUsed(ctx, target, head, table.Commit.ID, table.Incremental); !used {
		return &next, err
	}
	next.Commit.ID = table.Run + "_" + strings.ToLower(rand.Text()[:8])
	return &next, nil
}

// idUsed reports whether an earlier commit has left its mark under the id. The sink would take a second commit with
// that id for the first, or the first one's rejects and ledger for leftovers.
func idUsed(ctx context.Context, target destination.Table, head sink.Head, id string, ledgers bool) (bool, error) {
	if head.Cursor.Number == 0 || head.Cursor.CommitID == id {
		return head.Cursor.CommitID == id, nil
	}
	used, err := target.Files.HasSetAside(ctx, id, ledgers)
	return used, storageError(err)
}

// discardAt is discard, unless the table's commit may have landed before the head did, with rejects that are no longer
// the cursor's. That is so if the state, being an old one, has no record of the head.
func (c *Committer) discardAt(ctx context.Context, table *state.Table, target destination.Table, head sink.Head) bool {
	if !movedOn(table, head) {
		return c.discard(ctx, table, target)
	}
	run := runOf(head.Cursor)
	recorded, err := c.store.Wrote(ctx, run, table)
	switch {
	case err != nil:
		return false
	case table.Status == api.Succeeded && table.RowsRejected > 0:
	case table.Captures() && table.Landed.LastCommit == table.Commit.ID:
	case recorded && (run != table.Run || !table.Captures() || table.Closed):
		return c.discard(ctx, table, target)
	}
	c.log.Warn("the table has gone on, so what the run has staged is left to a vacuum", "run", table.Run, "table", table.Name)
	c.uploads.abort(tableKey{table.Run, table.ID})
	return true
}
