package task

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"outflow/agent/choose"
	"outflow/agent/link"
	"outflow/agent/policy"
	"outflow/connectors/source"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// tablesAtOnce lets small tables be planned and committed while others are read.
const tablesAtOnce = 12

// group is tables that are read in one snapshot.
type group struct {
	*copier
	snapshot source.Snapshot
	hidden   *policy.Hidden
	sizes    sizes
	width    int            // the number of readers
	readers  *budget.Budget // of those
	sending  *budget.Budget // of bytes in finished parts
}

// copyGroup makes one attempt at each job, and sets its outcome.
func (c *copier) copyGroup(ctx context.Context, jobs []*job) {
	var relations []source.Relation
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		// The relay's list of tables is checked like any other request.
		if j.relation.Query != "" {
			j.outcome = c.session.connection.Policy.CheckQuery()
		} else {
			j.outcome = c.session.catalog.Check(j.relation.Name)
		}
		if j.outcome == nil {
			relations = append(relations, j.relation)
		}
		return j.outcome != nil
	})
	if len(jobs) == 0 {
		return
	}
	if err := c.inSnapshot(ctx, jobs, relations); err != nil {
		for _, j := range jobs {
			j.outcome = err
		}
	}
}

func (c *copier) inSnapshot(ctx context.Context, jobs []*job, relations []source.Relation) error {
	one, readers, release, err := c.session.reserve(ctx, jobs[0].wide, c.activity.wait)
	if err != nil {
		return err
	}
	defer release()
	snapshot, closeSnapshot, err := c.session.snapshot(ctx, relations, readers)
	if err != nil {
		return err
	}
	defer closeSnapshot()
	g := &group{
		copier: c, snapshot: snapshot, sizes: one, width: readers,
		readers: budget.New(int64(readers)), sending: budget.New(int64(readers * one.part)),
	}
	// The catalog is read under the snapshot's locks, so a view cannot change after it was judged.
	if g.hidden, err = c.session.connection.Policy.Hidden(snapshot.Lineage); err != nil {
		return err
	}
	var tables errgroup.Group
	tables.SetLimit(tablesAtOnce)
	for _, j := range jobs {
		tables.Go(func() error {
			j.outcome = g.copyTable(ctx, j)
			return nil
		})
	}
	return tables.Wait()
}

// attempt is one reading of a table.
type attempt struct {
	*group
	id      *wire.Attempt
	choice  *choose.Choice
	onUnfit batch.OnUnfit
	stored  batch.Schema
	classic bool
}

func (g *group) copyTable(ctx context.Context, j *job) error {
	description, err := g.snapshot.Describe(j.relation)
	if err != nil {
		return err
	}
	entry, settings := g.request.Tables[j.entry], g.request.Settings(j.entry)
	if pattern, _ := spec.ParsePattern(entry.Name); pattern.Wild() {
		entry.Columns = nil
	}
	j.attempts++
	a := &attempt{group: g, id: &wire.Attempt{Lease: g.activity.Lease, Table: j.id, Number: int32(j.attempts)}, onUnfit: settings.OnUnfit}
	if a.choice, err = choose.Columns(j.relation, description, g.hidden, settings, entry.Columns); err != nil {
		return err
	}
	plan, err := g.snapshot.Plan(&a.choice.Selection, nil)
	if err != nil {
		return err
	}
	g.activity.wait("")
	g.activity.update(j.id, func(p *wire.Progress) { p.WaitingFor, p.ListingSeconds = "", g.listing.Seconds() })
	if committed, err := a.announce(ctx, plan); committed || err != nil {
		return err
	}
	ends, err := a.readChunks(ctx, plan.Chunks)
	if err != nil {
		return err
	}
	_, err = link.Call(ctx, g.Link, wire.RelayClient.Commit, &wire.CommitRequest{Attempt: a.id, Chunks: ends, Progress: g.activity.take(j.id)})
	return err
}

// announce sends the plan, and learns how the parts must be encoded.
func (a *attempt) announce(ctx context.Context, plan source.Plan) (committed bool, err error) {
	schema, err := json.Marshal(a.choice.Lands)
	if err != nil {
		return false, err
	}
	request := &wire.PlanRequest{Attempt: a.id, Schema: schema, Chunks: int32(len(plan.Chunks)), Cursor: plan.Cursor}
	if len(a.choice.Filters) == 0 {
		request.EstimatedRows = plan.Rows
	}
	for _, note := range slices.Concat(a.choice.Notes, plan.Notes) {
		request.Notes = append(request.Notes, wire.Clip(note))
	}
	reply, err := link.Call(ctx, a.Link, wire.RelayClient.Plan, request)
	if err != nil || reply.GetCommitted() {
		return reply.GetCommitted(), err
	}
	a.classic = reply.GetClassic()
	expected := a.choice.Lands
	if a.classic {
		expected = expected.Substitute(batch.TimestampNTZ, batch.Timestamp)
	}
	if json.Unmarshal(reply.GetSchema(), &a.stored) != nil || !slices.EqualFunc(a.stored, expected, func(x, y batch.Field) bool { return x.Type.Equal(y.Type) }) {
		return false, fault.New(fault.Invalid, "the relay asks for other column types than the table has")
	}
	return false, nil
}
