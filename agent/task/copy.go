package task

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"outflow/agent/link"
	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

const (
	// groupSize bounds the tables that share a snapshot, and so the locks held at once.
	groupSize = 64
	// maxSetbacks caps the attempts at a table; with their pauses they span about a minute.
	maxSetbacks = 12
	// lockPatience is how long a table waits for someone else's exclusive lock.
	lockPatience = 15 * time.Minute
	// A wrong address should fail soon, but a run that is taken up again should outlast a restart of its source.
	firstPatience, laterPatience = 3 * time.Second, time.Minute
)

// copier is one lease on a copy.
type copier struct {
	*Runner
	request  *spec.Copy
	activity *Activity
	log      *slog.Logger

	session *session
	listing time.Duration
}

// job is a table still to copy.
type job struct {
	id       int32
	entry    int
	relation source.Relation
	label    string

	attempts, setbacks int
	notBefore          time.Time
	lockedSince        time.Time
	// A table goes alone after a setback, so that others' troubles cannot stop it again; wide, with all the memory.
	alone, wide bool
	outcome     error
	// left are the files that changed during an earlier attempt.
	left []string
	mark *marking
}

func (c *copier) run(ctx context.Context) (err error) {
	started, patience := time.Now(), firstPatience
	if c.activity.Lease.GetNumber() > 1 {
		patience = c.patience()
	}
	if c.session, err = c.open(ctx, c.request.From.Connection, patience); err != nil {
		return err
	}
	defer func() { c.session.source.Close() }()
	c.listing = time.Since(started)

	queue, err := c.declare(ctx)
	captures := func(j *job) bool { return c.request.Verify == nil && c.request.Settings(j.entry).Mode == spec.CDC }
	captured := slices.DeleteFunc(slices.Clone(queue), func(j *job) bool { return !captures(j) })
	queue = slices.DeleteFunc(queue, captures)
	for err == nil && len(queue) > 0 {
		var group []*job
		if group, queue, err = c.nextGroup(ctx, queue); err != nil {
			break
		}
		if err = c.refresh(ctx); err != nil {
			break
		}
		c.copyGroup(ctx, group)
		for _, j := range group {
			var again bool
			if again, err = c.conclude(ctx, j); err != nil {
				break
			} else if again {
				queue = append(queue, j)
			}
		}
	}
	if err != nil || len(captured) == 0 {
		return err
	}
	return c.capture(ctx, captured)
}

// patience is how long a run that has started waits for its source.
func (c *copier) patience() time.Duration {
	if c.request.Follow {
		return followPatience
	}
	return laterPatience
}

// checkKind fails unless the request asks for what the connection has: tables, or files.
func (c *copier) checkKind() error {
	switch isShare := c.session.share != nil; {
	case isShare && len(c.request.Files) == 0:
		return fault.New(fault.Invalid, "connection %s is a share, which has no tables", c.request.From.Connection).Fix("List `files` in place of `tables`, or use --files.")
	case !isShare && len(c.request.Files) > 0:
		return fault.New(fault.Invalid, "connection %s is a database, which has no files", c.request.From.Connection).Fix("List `tables` in place of `files`, or use --table.")
	}
	return nil
}

func (c *copier) expand() (declared []*wire.Table, err error) {
	if err := c.checkKind(); err != nil {
		return nil, err
	}
	if c.session.share != nil {
		for entry := range c.request.Files {
			declared = append(declared, &wire.Table{Entry: int32(entry)})
		}
		return declared, nil
	}
	tables, err := c.session.catalog.Expand(c.request)
	for _, table := range tables {
		declared = append(declared, &wire.Table{Entry: int32(table.Entry), Schema: table.Name.Schema, Name: table.Name.Table})
	}
	return declared, err
}

func (c *copier) declare(ctx context.Context) ([]*job, error) {
	tables, err := c.expand()
	if err != nil {
		return nil, err
	}
	reply, err := link.Call(ctx, c.Link, wire.RelayClient.Declare, &wire.DeclareRequest{Lease: c.activity.Lease, Tables: tables})
	if err != nil {
		return nil, err
	}
	if reply.GetDeferred() {
		return nil, errDeferred
	}
	var jobs []*job
	for _, table := range reply.GetPending() {
		j := &job{id: table.GetId(), entry: int(table.GetEntry())}
		if j.entry < 0 || j.entry >= c.request.Entries() {
			return nil, fault.New(fault.Invalid, "the relay names a table that the request does not have")
		}
		if c.session.share != nil {
			j.alone = true
		} else if j.relation.Query = c.session.query(c.request.Tables[j.entry].Query, c.request.Tables[j.entry].Statement); j.relation.Query == "" {
			j.relation.Name = spec.Name{Schema: table.GetSchema(), Table: table.GetName()}
		}
		j.label = c.request.Label(j.entry, j.relation.Name)
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// awaitDue waits until a job may be tried again, and meanwhile shows why it was put off.
func (c *copier) awaitDue(ctx context.Context, j *job) error {
	wait := time.Until(j.notBefore)
	if wait <= 0 {
		return nil
	}
	if j.outcome != nil {
		c.activity.wait(j.label + ": " + firstLine(j.outcome))
	}
	return backoff.Sleep(ctx, wait)
}

// nextGroup waits until a job is due, and takes it with the due ones that can share its snapshot.
func (c *copier) nextGroup(ctx context.Context, queue []*job) (group, rest []*job, err error) {
	first := slices.MinFunc(queue, func(a, b *job) int { return a.notBefore.Compare(b.notBefore) })
	if err := c.awaitDue(ctx, first); err != nil {
		return nil, nil, err
	}
	now := time.Now()
	for _, j := range queue {
		if j == first || !first.alone && !j.alone && len(group) < groupSize && !j.notBefore.After(now) {
			group = append(group, j)
		} else {
			rest = append(rest, j)
		}
	}
	return group, rest, nil
}

// refresh brings a change to agent.yaml to bear on the tables that have not started.
func (c *copier) refresh(ctx context.Context) error {
	if current, err := c.Config.Current(); err != nil || current == c.session.settings {
		return err
	}
	c.session.source.Close()
	next, err := c.open(ctx, c.request.From.Connection, c.patience())
	if err != nil {
		return err
	}
	c.session = next
	return c.checkKind()
}

// conclude decides whether a table is tried again, and tells the relay if it has failed.
func (c *copier) conclude(ctx context.Context, j *job) (again bool, err error) {
	kind := fault.KindOf(j.outcome)
	progress := c.activity.take(j.id)
	switch {
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case j.outcome == nil:
		c.log.Debug("table copied", "table", j.label)
		return false, nil
	case kind == fault.Stale || kind == fault.Revoked:
		return false, j.outcome
	case j.reschedule():
		c.log.Info("table will be tried again", "table", j.label, "reason", j.outcome)
		c.activity.update(j.id, func(p *wire.Progress) { p.WaitingFor = wire.Clip(firstLine(j.outcome)) })
		return true, nil
	case kind == fault.Transient:
		j.outcome = fmt.Errorf("gave up after %d attempts: %w", j.setbacks, j.outcome)
	}
	c.log.Warn("table failed", "table", j.label, "error", j.outcome)
	_, err = link.Call(ctx, c.Link, wire.RelayClient.FailTable,
		&wire.FailTableRequest{Lease: c.activity.Lease, Table: j.id, Failure: wire.NewFailure(j.outcome), Progress: progress})
	return false, err
}

// reschedule reports whether the job's outcome calls for another attempt, and sets its terms.
func (j *job) reschedule() bool {
	switch fault.KindOf(j.outcome) {
	case fault.Busy:
		if j.lockedSince.IsZero() {
			j.lockedSince = time.Now()
		}
		waited := time.Since(j.lockedSince)
		j.notBefore = time.Now().Add(min(200*time.Millisecond+waited/4, 5*time.Second))
		return waited < lockPatience
	case fault.Transient:
		j.notBefore = time.Now().Add(min(100*time.Millisecond<<j.setbacks, 10*time.Second))
		j.alone, j.lockedSince = true, time.Time{}
		j.setbacks++
		return j.setbacks < maxSetbacks
	case fault.TooLarge:
		wasWide := j.wide
		j.alone, j.wide = true, true
		return !wasWide
	}
	return false
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
