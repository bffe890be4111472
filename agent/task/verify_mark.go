package task

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"outflow/agent/mark"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// verifyIncrement takes for changed what the next run would send, and so all else that the source has for copied.
func (v *comparison) verifyIncrement(ctx context.Context) error {
	u, scale, err := v.recallUpdate(ctx)
	if err != nil {
		return err
	}
	if err := v.compare(ctx); err != nil {
		return err
	}
	v.verdict.Present, v.verdict.Gone, v.verdict.Removes = api.Damaged, api.CannotTell, v.detects()
	last := v.job.mark.last
	windows := [][]source.Filter{scale.FromOn(last.From, last.Closed)}
	for _, blank := range scale.Blanks() {
		windows = append(windows, []source.Filter{blank})
	}
	for i := 0; i < len(windows) && v.verdict.Unexplained(); i++ {
		if err := v.excuseWindow(ctx, windows[i], func(b *batch.Batch, kind mark.Kind) *batch.Batch {
			return (&mark.Sieve{Had: u.had, Covered: u.covered}).Sift(b, kind)
		}); err != nil {
			return err
		}
	}
	if last.Closed && v.verdict.Unexplained() {
		if err := v.excuseTie(ctx, u, scale.At(*last.From)); err != nil {
			return err
		}
	}
	if v.ledger = u.had.WithoutKeys; !v.detects() || u.had.Keys == nil {
		err = v.locate(ctx, nil)
	} else {
		err = v.locateDeleted(ctx, *u.had.Keys)
	}
	if err != nil {
		return err
	}
	return v.conclude(ctx)
}

// recallUpdate gets the cursor and the ledger that belong to the version, as the next run would have them.
func (v *comparison) recallUpdate(ctx context.Context) (u *update, scale mark.Scale, err error) {
	if _, marks := v.snapshot.(source.Marker); !marks {
		return nil, scale, fault.New(fault.Invalid, "this connection cannot be copied with `mode: incremental`")
	}
	if scale, err = v.scale(); err != nil {
		return nil, scale, err
	}
	// The cursor of an append has no key, whatever names its rows here.
	asCopied := *v.tableCopy
	if asCopied.attempt = new(*v.attempt); v.verdict.Appends {
		asCopied.key = nil
	}
	m, err := asCopied.recallMarking(ctx, scale)
	if err == nil && !m.ledgerHeld {
		m.ledgerHeld = true
		m.recalled, m.ledger, err = v.recallWhole(ctx)
	}
	if err != nil {
		return nil, scale, err
	}
	if m.recalled.GetNumber() != v.stored.GetNumber() || m.last == nil {
		return nil, scale, errOvertaken
	}
	v.job.mark, u = m, asCopied.newUpdate(false)
	err = u.openLedger(ctx)
	m.ledger = nil // the job outlasts the attempt
	return u, scale, err
}

// excuseTie takes the rows that have joined a tally for changed, or all of its rows if there is no telling.
func (v *comparison) excuseTie(ctx context.Context, u *update, bounds []source.Filter) error {
	var mu sync.Mutex
	sieve := &mark.Sieve{Had: new(mark.Ledger), Covered: u.covered}
	sift := func(b *batch.Batch, kind mark.Kind) *batch.Batch {
		mu.Lock()
		defer mu.Unlock()
		return sieve.Sift(b, kind)
	}
	if sieve.Only = u.had.Tie != nil; sieve.Only {
		sieve.Seen = make(mark.Tally, len(u.had.Tie))
		if err := v.excuseWindow(ctx, bounds, sift); err != nil {
			return err
		}
		joined := sieve.Seen.Joined(u.had.Tie)
		sieve = &mark.Sieve{Had: cmp.Or(joined, new(mark.Ledger)), Only: joined != nil, Covered: u.covered}
	}
	return v.excuseWindow(ctx, bounds, sift)
}

// excuseWindow reads rows that the next run will, and takes those that sift passes for changed.
func (v *comparison) excuseWindow(ctx context.Context, bounds []source.Filter, sift func(*batch.Batch, mark.Kind) *batch.Batch) error {
	excuse := func(selection source.Selection, kind mark.Kind, key []int) error {
		_, err := v.scan(ctx, selection, func() func(*batch.Batch) error {
			hasher := v.layout.OfKey().Hasher()
			return func(b *batch.Batch) error {
				if b = sift(b, kind); b.Rows == 0 {
					return nil
				}
				rows, err := hasher.Hash(columnsOf(b, key))
				v.verdict.Changed(rows)
				return err
			}
		})
		return err
	}
	rows, strays := v.choice.Selection, v.selecting(v.choice.Key)
	rows.Filters = slices.Concat(v.choice.Filters, bounds)
	if err := excuse(rows, mark.Rows, v.keyColumns()); err != nil || v.settings.Write != spec.Merge || len(v.choice.Filters) == 0 {
		return err
	}
	strays.Filters, strays.Unless = bounds, v.choice.Filters
	return excuse(strays, mark.Keys, v.layout.OfKey().Key)
}

// locateDeleted is locate for a table whose last run recorded the sum of the source's keys. If all those keys are
// still there, no extra row is a delete. If as many have gone as the table has extra, the next run removes them.
func (v *comparison) locateDeleted(ctx context.Context, then mark.Sum) error {
	var mu sync.Mutex
	var now mark.Sum
	if err := v.locate(ctx, func(keys *batch.Batch) {
		var some mark.Sum
		some.AddRows(keys)
		mu.Lock()
		defer mu.Unlock()
		now.Add(some)
	}); err != nil {
		return err
	}
	switch added, gone := v.verdict.Turnover(); {
	case now == then:
		v.verdict.Gone = api.Damaged
	case then.Rows+added-gone == v.found.SourceRows+v.rejected:
		v.verdict.Gone = api.ChangedSince
	}
	return nil
}
