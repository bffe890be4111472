package commit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// inTurn runs use while no relay does anything else to a table of a run. A cut link does not interrupt it:
// the agent will ask again.
func (c *Committer) inTurn(ctx context.Context, key tableKey, use func(context.Context) error) error {
	defer c.turns.Take(key)()
	ctx, hold, err := c.store.Hold(ctx, fmt.Sprint("run ", key.run, " ", key.id))
	if err != nil {
		return err
	}
	err = use(context.WithoutCancel(ctx))
	// What a relay has found out after it lost its turn says nothing, be it good or bad.
	return cmp.Or(hold.Free(), err)
}

// withLease is inTurn for a table of the lease's run.
func (c *Committer) withLease(ctx context.Context, lease state.Lease, id int, use func(context.Context, *state.Table) error) error {
	if c.store.Shared() { // so that only the lease's holder can take up the table's turn
		if _, err := c.store.Table(ctx, lease, id); err != nil {
			return err
		}
	}
	return c.inTurn(ctx, tableKey{lease.Task, id}, func(ctx context.Context) error {
		table, err := c.store.Table(ctx, lease, id)
		if err != nil {
			return err
		}
		return use(ctx, table)
	})
}

// withTable is withLease for a table that has no commit under way.
func (c *Committer) withTable(ctx context.Context, lease state.Lease, id int, use func(context.Context, *state.Table) error) error {
	return c.withLease(ctx, lease, id, func(ctx context.Context, table *state.Table) error {
		if err := c.finish(ctx, table); err != nil {
			return err
		}
		return use(ctx, table)
	})
}

// finish makes a commit that was begun and has no known outcome. Its last write may still be on its way, from a relay
// that is held up or has died, and no check can stop that. But the write is conditional, so once the same commit
// is made it comes too late. What follows finds the commit in the table, as it would after a crash.
func (c *Committer) finish(ctx context.Context, table *state.Table) error {
	if len(table.Ending) == 0 {
		return nil
	}
	c.log.Info("finishing a commit that was interrupted", "run", table.Run, "table", table.Name)
	err := c.complete(ctx, table)
	if fault.KindOf(err) == fault.Transient {
		return err
	} else if err != nil {
		c.log.Warn("the commit could not be finished", "run", table.Run, "table", table.Name, "error", err)
	}
	return c.dropEnding(ctx, table)
}

func (c *Committer) dropEnding(ctx context.Context, table *state.Table) error {
	table.Ending = nil
	return c.store.SettleTable(ctx, table.Run, table.ID, func(t *state.Table) { t.Ending = nil })
}

func (c *Committer) complete(ctx context.Context, table *state.Table) error {
	var end End
	if err := json.Unmarshal(table.Ending, &end); err != nil {
		return err
	}
	target, commit, err := c.ended(ctx, table, end)
	if err != nil {
		return err
	}
	if head, err := target.Head(ctx); err != nil || head.Cursor.CommitID == commit.ID {
		return err
	}
	// A state from a backup may remember parts that have been discarded since. Delta looks only at those that it moves.
	for _, part := range commit.Parts {
		if table.Format == spec.Delta && len(commit.PartitionBy) == 0 {
			if _, err := target.Files.Store.Stat(ctx, target.Files.Path(part.Name)); err != nil {
				return err
			}
		}
	}
	return c.apply(ctx, table, target, commit)
}
