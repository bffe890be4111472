package task

import (
	"context"
	"slices"
	"strings"

	"outflow/agent/change"
	"outflow/agent/choose"
	"outflow/agent/shape"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/wire"
)

// landing is how a captured table's rows land, as long as its columns stay the same.
type landing struct {
	// tableCopy's attempt is the pattern for those that are made.
	*tableCopy
	table   *captured
	changes *change.Table
	schema  batch.Schema
}

// newLanding describes a table in the group's snapshot.
func (k *capture) newLanding(ctx context.Context, g *group, t *captured) (l *landing, err error) {
	l = &landing{tableCopy: &tableCopy{attempt: &attempt{group: g}, job: t.job, settings: t.settings}, table: t}
	if l.description, err = g.snapshot.Describe(t.relation); err != nil {
		return nil, err
	}
	if len(l.description.Key) == 0 {
		l.description.Key = t.finding.Identity
	}
	if l.choice, err = choose.Columns(t.relation, l.description, g.hidden, t.settings, k.request.Tables[t.entry].OwnColumns()); err != nil {
		return nil, err
	}
	compare := func(filter source.Filter) (batch.Collation, []string, error) {
		return l.comparison(ctx, k.feed, filter)
	}
	if l.changes, err = change.NewTable(l.choice.Selection, t.finding.Identity, compare); err != nil {
		return nil, err
	}
	for _, column := range l.changes.Selection.Columns {
		if reason, absent := t.finding.Absent[column.Name]; absent {
			return nil, fault.New(fault.Invalid, "changes to column %s cannot be captured: %s", column.Name, reason).
				Fix("Leave it out with `columns: {%s: {skip: true}}`, and do not filter by it.", column.Name)
		}
	}
	if l.schema, err = change.Lands(l.choice.Lands, t.settings.Write); err != nil {
		return nil, err
	}
	t.note(l.choice.Notes...)
	l.rows = batch.Options{Schema: l.choice.Read, Key: l.choice.Key, OnUnfit: t.settings.OnUnfit}
	return l, l.chooseKey()
}

func (l *landing) comparison(ctx context.Context, feed source.Feed, filter source.Filter) (collation batch.Collation, values []string, err error) {
	values = slices.Clone(filter.Values)
	if speller, spells := feed.(source.Speller); spells && !strings.HasSuffix(filter.Operator, "LIKE") {
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = speller.Spell(ctx, filter.Column, values[i])
		}
	}
	if collator, collates := l.snapshot.(source.Collator); collates && err == nil && filter.Column.Type.Kind == batch.Text {
		collation, err = collator.Collation(l.job.relation, filter.Column)
	}
	return collation, values, err
}

// chooseKey matches rows by all their columns if no key keeps them apart at every moment.
func (l *landing) chooseKey() error {
	finding, keyed := l.table.finding, l.settings.Write.Keyed()
	// Nothing keeps two rows from sharing any other key than the primary one, if only within a statement.
	shared := keyed && (!l.choice.KeyIsPrimary || l.description.LooseKey)
	switch l.changes.Key = l.choice.Key; {
	case finding.Identity == nil && (len(l.choice.Key) == 0 || finding.Deferred && l.choice.KeyIsPrimary || shared):
		l.changes.Key, l.changes.Repeats = nil, keyed || finding.Deferred
		for i := 0; keyed && i < len(l.choice.Lands); i++ {
			l.changes.Key, l.key = append(l.changes.Key, i), append(l.key, l.choice.Lands[i].Name)
		}
	case keyed && !l.changes.Identifies(l.choice.Key):
		refusal := fault.New(fault.Invalid, "the log names updated and deleted rows only by %s, which is not the key", strings.Join(finding.Identity, ", "))
		if finding.WholeRows == "" {
			return refusal.Fix("Leave out `key`.")
		}
		return refusal.Fix("Make those columns the `key`, or as the table's owner run: %s", finding.WholeRows)
	case keyed && l.description.LooseKey && finding.WholeRows != "":
		return fault.New(fault.Invalid, "the tables that inherit from this one may have rows with the same key").Fix("As their owner, run: %s", finding.WholeRows)
	case keyed:
		return l.findKey()
	}
	return nil
}

// start announces an attempt.
func (l *landing) start(ctx context.Context, plan source.Plan, chunks int, snapshot bool, read func(context.Context, *pass, []source.Chunk) error) (a *attempt, err error) {
	a = new(*l.attempt)
	a.id, a.read = l.newAttempt(l.job).id, read
	a.amend = func(request *wire.PlanRequest) {
		request.Snapshot, request.KeyRepeats = snapshot, l.changes.Repeats && len(a.key) > 0
	}
	if a.shape, err = shape.New(l.schema, l.settings); err != nil {
		return nil, err
	}
	if committed, err := a.announce(ctx, plan, chunks, l.table.number); committed || err != nil {
		return nil, firstFailure(err)
	}
	return a, nil
}

func firstFailure(err error) error {
	if err == nil {
		return fault.New(fault.Stale, "the table has ended")
	}
	return err
}

// changeWriter sends a captured table's rows: as parts of changes if the relay must apply them in order, and else as they land.
type changeWriter struct {
	*rowWriter
	rows    *change.Rows
	ordered *part.Encoder
	joined  batch.Batch
}

func (l *landing) newWriter(w *rowWriter, batchBytes int, ordered bool) *changeWriter {
	c := &changeWriter{rowWriter: w}
	options := w.rows
	options.BatchBytes, options.MaxRowBytes, options.EmitRejects = batchBytes, w.sizes.row, w.writeRejects
	c.rows = change.NewRows(options, l.choice.Lands, l.settings.Write, l.table.cursor.Clock, c.emit)
	if w.builder = c.rows.Builder; ordered {
		c.ordered = part.NewEncoder(batch.ChangesSchema(w.named), w.classic)
		w.rowParts++ // no file is needed to show the columns
	}
	return c
}

func (c *changeWriter) emit(rows *batch.Batch, marks []batch.Column) (err error) {
	if c.ordered == nil {
		return c.write(rows)
	}
	c.count(c.builder.Counts)
	if rows, err = c.extender.Extend(rows); err != nil {
		return err
	}
	c.joined = batch.Batch{Rows: rows.Rows, Columns: append(append(c.joined.Columns[:0], rows.Columns...), marks...)}
	if err := c.ordered.Write(&c.joined); err != nil || c.ordered.Memory() < c.sizes.part {
		return err
	}
	return c.sendOrdered()
}

func (c *changeWriter) sendOrdered() error {
	if c.ordered == nil || c.ordered.Rows() == 0 {
		return nil
	}
	return c.sendEncoded(c.ordered, &wire.PartHeader{Kind: wire.PartKind_PART_KIND_CHANGES})
}

// sendAll sends the rows so far.
func (c *changeWriter) sendAll() error {
	if err := c.endParts(); err != nil {
		return err
	}
	return c.sendOrdered()
}

// held is about the bytes that have not been sent.
func (c *changeWriter) held() int {
	held := c.rows.Size() + c.whole.Memory() + c.rejects.Memory()
	if c.ordered != nil {
		held += c.ordered.Memory()
	}
	if c.splitter != nil {
		held += c.splitter.Memory()
	}
	return held
}
