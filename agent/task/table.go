package task

import (
	"context"
	"encoding/json"
	"slices"

	"outflow/agent/choose"
	"outflow/agent/shape"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// tableCopy is an attempt at a table of a database.
type tableCopy struct {
	*attempt
	job         *job
	settings    spec.Settings
	description *source.Description
	choice      *choose.Choice
}

// prepare works out what to read of a table in the group's snapshot, and how it lands.
func (g *group) prepare(j *job) (t *tableCopy, err error) {
	t = &tableCopy{attempt: g.newAttempt(j), job: j, settings: g.request.Settings(j.entry)}
	if t.description, err = g.snapshot.Describe(j.relation); err != nil {
		return nil, err
	}
	if t.choice, err = choose.Columns(j.relation, t.description, g.hidden, t.settings, g.request.Tables[j.entry].OwnColumns()); err != nil {
		return nil, err
	}
	if t.shape, err = shape.New(t.choice.Lands, t.settings); err != nil {
		return nil, err
	}
	t.rows = batch.Options{Schema: t.choice.Read, Key: t.choice.Key, OnUnfit: t.settings.OnUnfit}
	t.read = func(ctx context.Context, p *pass, chunks []source.Chunk) error {
		return p.writeRows(ctx, func(w *rowWriter) error { return t.readInto(ctx, &t.choice.Selection, chunks, w.builder) })
	}
	if t.settings.Write.Keyed() {
		return t, t.findKey()
	}
	return t, nil
}

func (t *tableCopy) readInto(ctx context.Context, selection *source.Selection, chunks []source.Chunk, into *batch.Builder) error {
	for _, chunk := range chunks {
		if err := t.snapshot.Read(ctx, selection, chunk, into); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableCopy) findKey() error {
	if len(t.choice.Key) == 0 {
		return fault.New(fault.Invalid, "`write: %s` needs a key, and the table has no primary key among the columns that are copied", t.settings.Write).
			Fix("Name the columns that identify a row with `key:`, or use `write: append`.")
	}
	t.keyUnique = t.choice.KeyIsPrimary && !t.description.LooseKey
	collator, collates := t.snapshot.(source.Collator)
	collations := make([]batch.Collation, len(t.choice.Key))
	for n, i := range t.choice.Key {
		column := &t.choice.Columns[i]
		t.key = append(t.key, t.choice.Lands[i].Name)
		if column.Converted() || column.Misfits != nil && t.settings.OnUnfit == batch.SetNull {
			t.keyUnique = false
		}
		if collates && column.Type.Kind == batch.Text && !column.Converted() {
			var err error
			if collations[n], err = collator.Collation(t.job.relation, column.Column); err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(collations, func(c batch.Collation) bool { return !c.Exact() }) {
		t.collations = collations
	}
	return nil
}

// encodeCollations returns the key's collations as a commit carries them.
func (a *attempt) encodeCollations() []byte {
	if a.collations == nil {
		return nil
	}
	encoded, _ := json.Marshal(a.collations) // texts always encode
	return encoded
}

// begin reports that the table is no longer waiting.
func (t *tableCopy) begin() {
	t.activity.wait("")
	t.activity.update(t.job.id, func(p *wire.Progress) { p.WaitingFor, p.ListingSeconds = "", t.listing.Seconds() })
}

// copyAll reads every row.
func (t *tableCopy) copyAll(ctx context.Context) error {
	plan, err := t.snapshot.Plan(&t.choice.Selection, nil)
	if err != nil {
		return err
	}
	if plan.Notes = slices.Concat(t.choice.Notes, plan.Notes, untracked(t.settings)); len(t.choice.Filters) > 0 {
		plan.Rows = 0
	}
	t.begin()
	chunks := t.lanes(plan.Chunks)
	if committed, err := t.announce(ctx, plan, len(chunks), 0); committed || err != nil {
		return err
	}
	ends, err := t.readChunks(ctx, chunks)
	if err != nil {
		return err
	}
	return t.commit(ctx, &wire.CommitRequest{Chunks: ends})
}
