package task

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"outflow/agent/mark"
	"outflow/connectors/source"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// update is an attempt that reads a table in several selections, and may remove rows by their keys.
type update struct {
	*tableCopy
	// fresh says that the commit replaces the table's rows.
	fresh     bool
	notes     []string
	estimate  int64
	lanes     [][]source.Chunk
	position  []byte // nil for a full copy
	after     int64
	had       *mark.Ledger
	covered   []int
	reshaped  bool
	lists     bool
	next      mark.Listing
	tie       tie
	sendsKeys bool

	mu sync.Mutex
	// changed counts the rows and keys that the table lacks, and strayed those of them that are outside `where`.
	changed, strayed int64
}

// leg is one of an update's selections.
type leg struct {
	selection source.Selection
	// keys is the kind of its parts, if they hold only keys.
	keys wire.PartKind
	// again says that the next run reads its rows too.
	again bool
	// lastTie and nextTie say that its rows are those which the last cursor, or else the next, has in a tally.
	lastTie, nextTie bool
}

// legChunks is what the relay knows as a chunk.
type legChunks struct {
	*leg
	chunks []source.Chunk
}

func (t *tableCopy) newUpdate(fresh bool) *update {
	u := &update{tableCopy: t, fresh: fresh, notes: slices.Clone(t.choice.Notes), had: new(mark.Ledger)}
	u.next.Columns, u.read, u.builds = t.choice.Read, u.readLane, !fresh
	if !u.detects() {
		u.notes = append(u.notes, untracked(t.settings)...)
	}
	return u
}

// untracked returns the note that deletes are not tracked, if the settings would let someone think that they are.
func untracked(settings spec.Settings) []string {
	switch {
	case settings.Write == spec.Merge:
		return []string{"Deletes are not tracked: a row that the source deletes stays in the table. `deletes: detect` removes such rows."}
	case settings.Mode == spec.Incremental:
		return []string{"Deletes are not tracked: a row that the source deletes stays in the table."}
	}
	return nil
}

func (t *tableCopy) detects() bool {
	return t.settings.DetectsDeletes() && t.settings.Write == spec.Merge
}

func (u *update) note(format string, args ...any) {
	u.notes = append(u.notes, fmt.Sprintf(format, args...))
}

func (u *update) plan(l *leg) (lanes [][]source.Chunk, err error) {
	plan, err := u.snapshot.Plan(&l.selection, nil)
	for _, note := range plan.Notes {
		if !slices.Contains(u.notes, note) {
			u.notes = append(u.notes, note)
		}
	}
	if (u.fresh || u.job.mark == nil) && len(u.choice.Filters) == 0 {
		u.estimate = max(u.estimate, plan.Rows)
	}
	const mostLegs = 16
	for _, chunks := range u.lanesWithin(plan.Chunks, wire.MaxChunks/mostLegs-1) {
		lanes = append(lanes, []source.Chunk{{From: legChunks{l, chunks}}})
	}
	return lanes, err
}

func (u *update) addLeg(l *leg) error {
	lanes, err := u.plan(l)
	u.lanes = append(u.lanes, lanes...)
	return err
}

// addRange reads the rows within some bounds, and for a merge the keys of those outside `where`, which may have left it.
func (u *update) addRange(bounds []source.Filter, like leg, few bool) error {
	rows, strays := new(like), new(like)
	rows.selection = u.choice.Selection
	rows.selection.Filters, rows.selection.Few = slices.Concat(u.choice.Filters, bounds), few
	rows.selection.Rising = u.choice.Watermark
	if err := u.addLeg(rows); err != nil || !u.filtersMerge() || u.fresh && !like.again && !like.nextTie {
		return err
	}
	strays.selection, strays.keys = u.selecting(u.choice.Key), wire.PartKind_PART_KIND_DELETES
	strays.selection.Filters, strays.selection.Unless, strays.selection.Few = bounds, u.choice.Filters, few
	strays.selection.Rising = u.choice.Watermark
	return u.addLeg(strays)
}

func (u *update) filtersMerge() bool {
	return u.settings.Write == spec.Merge && len(u.choice.Filters) > 0
}

// selecting returns the selection of some of the source's columns.
func (t *tableCopy) selecting(columns []int) source.Selection {
	selection := t.choice.Selection
	selection.Columns = nil
	for _, i := range columns {
		selection.Columns = append(selection.Columns, t.choice.Columns[i])
	}
	return selection
}

// run sends what has changed, and commits unless nothing has.
func (u *update) run(ctx context.Context) (err error) {
	// A row outside `where` may share any key but the primary one with a row inside, so only all keys tell who has left.
	var keyLanes [][]source.Chunk
	if u.detects() || u.filtersMerge() && !u.choice.KeyIsPrimary && !u.fresh {
		if keyLanes, err = u.plan(&leg{selection: u.selecting(u.choice.Key), keys: wire.PartKind_PART_KIND_KEYS}); err != nil {
			return err
		}
	}
	if len(u.lanes) == 0 { // an empty table still gets its columns
		u.lanes = [][]source.Chunk{{{From: legChunks{leg: new(leg)}}}}
	}
	u.begin()
	chunks := len(u.lanes) + len(keyLanes)
	if u.position != nil {
		chunks++
	}
	if committed, err := u.announce(ctx, source.Plan{Cursor: u.position, Rows: u.estimate, Notes: u.notes}, chunks, u.after); committed || err != nil {
		return err
	}
	ends, err := u.readChunks(ctx, u.lanes)
	if err == nil {
		err = u.sendJoined(ctx, ends)
	}
	if err != nil {
		return err
	}
	keyEnds, err := u.compareKeys(ctx, keyLanes)
	if err != nil {
		return err
	}
	if ends = append(ends, keyEnds...); u.position == nil {
		return u.commit(ctx, &wire.CommitRequest{Chunks: ends})
	}
	if u.idle() && !u.sendsKeys {
		return u.skip(ctx, u.notes)
	}
	u.had.Forget()
	last, err := u.sendLedger(ctx, len(ends), u.next.Encode())
	if err != nil {
		return err
	}
	return u.commit(ctx, &wire.CommitRequest{Chunks: append(ends, last)})
}

func (u *update) idle() bool { return u.position != nil && !u.fresh && !u.reshaped && u.changed == 0 }

// compareKeys sends all of the source's keys, unless their sum shows that the table has no others.
func (u *update) compareKeys(ctx context.Context, lanes [][]source.Chunk) (ends []*wire.ChunkEnd, err error) {
	if u.detects() && (u.fresh || u.idle() && u.had.Keys != nil) {
		u.next.Keys = new(mark.Sum)
		if ends, err = u.readChunksFrom(ctx, len(u.lanes), lanes); err != nil || u.fresh || *u.next.Keys == *u.had.Keys {
			return ends, err
		}
	}
	if len(lanes) == 0 || !u.detects() && u.strayed == 0 {
		for range lanes {
			ends = append(ends, new(wire.ChunkEnd))
		}
		return ends, nil
	}
	u.sendsKeys, u.next.Keys = true, new(mark.Sum)
	return u.readChunksFrom(ctx, len(u.lanes), lanes)
}

func (u *update) readLane(ctx context.Context, p *pass, lane []source.Chunk) (err error) {
	l := lane[0].From.(legChunks)
	read := func(into *batch.Builder) error { return u.readInto(ctx, &l.selection, l.chunks, into) }
	p.sieve = u.sieveFor(l.leg)
	var sum mark.Sum
	switch l.keys {
	case wire.PartKind_PART_KIND_KEYS:
		err = u.writeKeys(ctx, p, l.keys, u.sendsKeys, read, func(b *batch.Batch) *batch.Batch { sum.AddRows(b); return b })
	case wire.PartKind_PART_KIND_DELETES:
		err = u.writeKeys(ctx, p, l.keys, u.choice.KeyIsPrimary && !u.fresh, read, func(b *batch.Batch) *batch.Batch { return p.sieve.Sift(b, mark.Keys) })
	default:
		err = p.writeRows(ctx, func(w *rowWriter) error { return read(w.builder) })
	}
	// What a pass has found counts only once its parts have arrived.
	p.ended = func(err error) {
		if err != nil {
			p.sieve.Undo()
			return
		}
		p.sieve.Keep()
		u.mu.Lock()
		defer u.mu.Unlock()
		if l.keys == wire.PartKind_PART_KIND_KEYS {
			u.next.Keys.Add(sum)
		}
		u.next.Tie.Add(p.sieve.Tally)
		u.tie.seen.Add(p.sieve.Seen)
		u.strayed += p.sieve.Passed[mark.Keys]
		u.changed += p.sieve.Passed[mark.Keys] + p.sieve.Passed[mark.Rows] + p.sieve.Passed[mark.Rejects]
	}
	return err
}

// writeKeys gives the keys that read adds to see, and sends those that it returns if send is set.
func (u *update) writeKeys(ctx context.Context, p *pass, kind wire.PartKind, send bool, read func(*batch.Builder) error, see func(*batch.Batch) *batch.Batch) error {
	// A key that does not fit has no row in the table, unless it was stored as NULL.
	options := batch.Options{OnUnfit: batch.Reject, BatchBytes: p.sizes.batch, MaxRowBytes: p.sizes.row, EmitRejects: func(*batch.Batch) error { return nil }}
	if u.settings.OnUnfit == batch.SetNull {
		options.OnUnfit = batch.SetNull
	}
	var stored batch.Schema
	for _, i := range u.choice.Key {
		options.Schema, stored = append(options.Schema, u.choice.Read[i]), append(stored, p.named[i])
	}
	w, encoder := &rowWriter{pass: p, ctx: ctx}, p.encoderOf(stored)
	options.Emit = func(b *batch.Batch) error {
		if b = see(b); !send || b.Rows == 0 {
			return nil
		}
		p.end.Rows += int64(b.Rows)
		if err := encoder.Write(b); err != nil || encoder.Memory() < p.sizes.part {
			return err
		}
		return w.sendEncoded(encoder, &wire.PartHeader{Kind: kind})
	}
	builder := batch.NewBuilder(options)
	if err := read(builder); err != nil {
		return err
	}
	if err := builder.Flush(); err != nil {
		return err
	}
	// Even a source without rows sends a part of keys, which is what empties the table.
	if encoder.Rows() > 0 || send && kind == wire.PartKind_PART_KIND_KEYS && p.end.GetParts() == 0 {
		return w.sendEncoded(encoder, &wire.PartHeader{Kind: kind})
	}
	return nil
}

// mergeAll is a full copy that also removes the rows which the source no longer has.
func (t *tableCopy) mergeAll(ctx context.Context) error {
	u := t.newUpdate(false)
	u.builds = false
	if err := u.addLeg(&leg{selection: t.choice.Selection}); err != nil {
		return err
	}
	return u.run(ctx)
}
