package task

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"outflow/agent/policy"
	"outflow/connectors/source"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// tablesAtOnce lets small tables be planned and committed while others are read.
const tablesAtOnce = 12

// group is tables that are read in one snapshot.
type group struct {
	*copier
	snapshot source.Snapshot // nil for a share
	hidden   *policy.Hidden
	sizes    sizes
	width    int            // the number of readers
	readers  *budget.Budget // of those
	sending  *budget.Budget // of bytes in finished parts
	ledgers  *budget.Budget // of bytes in the ledgers of incremental tables
}

// copyGroup makes one attempt at each job, and sets its outcome.
func (c *copier) copyGroup(ctx context.Context, jobs []*job) {
	if c.session.share != nil {
		for _, j := range jobs {
			j.outcome = c.copyFiles(ctx, j)
		}
		return
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		// The relay's list of tables is checked like any other request.
		if j.relation.Query != "" {
			j.outcome = c.session.connection.Policy.CheckQuery()
		} else {
			j.outcome = c.session.catalog.Check(j.relation.Name)
		}
		return j.outcome != nil
	})
	if len(jobs) == 0 {
		return
	}
	if c.request.Verify != nil {
		c.verifyEach(ctx, jobs)
	} else if err := c.copyTables(ctx, jobs); err != nil {
		for _, j := range jobs {
			j.outcome = err
		}
	}
}

// newGroup reserves the connections and the memory for a group's readers.
func (c *copier) newGroup(ctx context.Context, wide bool) (*group, func(), error) {
	file, _ := c.request.To.FileBytes() // the request is valid
	one, readers, release, err := c.session.reserve(ctx, wide, file, c.activity.wait)
	if err != nil {
		return nil, nil, err
	}
	if c.session.share != nil && c.request.To.Format != spec.Raw && file == 0 {
		one = one.besideParsers()
	}
	return c.groupOf(one, readers), release, nil
}

func (c *copier) groupOf(one sizes, readers int) *group {
	return &group{copier: c, sizes: one, width: readers, readers: budget.New(int64(readers)), sending: budget.New(int64((readers + 1) / 2 * one.part))}
}

func (c *copier) copyTables(ctx context.Context, jobs []*job) error {
	g, release, err := c.newGroup(ctx, jobs[0].wide)
	if err != nil {
		return err
	}
	defer release()
	if jobs, err = g.survey(ctx, jobs); err != nil || len(jobs) == 0 {
		return err
	}
	g.ledgers = budget.New(g.listMemory())
	return g.eachInSnapshot(ctx, jobs, g.width, g.copyTable)
}

// eachInSnapshot opens the group's snapshot, and sets each job's outcome to that of do.
func (g *group) eachInSnapshot(ctx context.Context, jobs []*job, readers int, do func(context.Context, *job) error) error {
	var relations []source.Relation
	for _, j := range jobs {
		relations = append(relations, j.relation)
	}
	return g.inSnapshot(ctx, g.session, relations, readers, func() error {
		var tables errgroup.Group
		tables.SetLimit(tablesAtOnce)
		for _, j := range jobs {
			tables.Go(func() error {
				j.outcome = do(ctx, j)
				return nil
			})
		}
		return tables.Wait()
	})
}

func (g *group) inSnapshot(ctx context.Context, from *session, relations []source.Relation, readers int, use func() error) error {
	snapshot, closeSnapshot, err := from.snapshot(ctx, relations, readers)
	if err != nil {
		return err
	}
	defer closeSnapshot()
	g.snapshot = snapshot
	// The catalog is read under the snapshot's locks, so a view cannot change after it was judged.
	if g.hidden, err = g.session.connection.Policy.Hidden(snapshot.Lineage); err != nil {
		return err
	}
	return use()
}

func (g *group) copyTable(ctx context.Context, j *job) error {
	t, err := g.prepare(j)
	if err != nil {
		return err
	}
	t.rows.Provisional = !j.wide
	switch {
	case t.settings.Mode == spec.Incremental:
		return t.copyIncrement(ctx)
	case t.settings.Mode == spec.Full && t.detects():
		return t.mergeAll(ctx)
	case t.settings.Mode != spec.Full:
		return fault.New(fault.Invalid, "this connection cannot be copied with `mode: %s`", t.settings.Mode).Fix("Use `mode: full`.")
	}
	return t.copyAll(ctx)
}
