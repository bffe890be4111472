package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"outflow/agent/shape"
	"outflow/agent/verify"
	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// catchUpPatience is how long a comparison waits for a run that follows to pass its snapshot.
const catchUpPatience = 5 * time.Minute

// logComparison compares a table that captures changes. A key that differs has changed since if the log has it after
// the table's position. While a run is reading that log, it has if it differs in another way once the run has passed.
type logComparison struct {
	*capture
	table *captured
	seed  uint64
	// suspects differed before the running capture had come to the position awaited.
	suspects *verify.Differences
	awaited  string
}

func (c *copier) verifyCaptured(ctx context.Context, j *job) error {
	l := &logComparison{capture: &capture{copier: c}, table: &captured{job: j, settings: c.request.Settings(j.entry)}, seed: rand.Uint64()}
	if err := l.compareOnce(ctx); err != nil || l.suspects == nil {
		return err
	}
	defer c.activity.wait("")
	pause := backoff.Backoff{First: 50 * time.Millisecond, Max: time.Second}
	for started := time.Now(); time.Since(started) < catchUpPatience; {
		stored, err := l.recallPosition(ctx)
		if err != nil {
			return err
		}
		if stored.GetWriter() == "" || l.table.cursor.Position.At >= l.awaited {
			break
		}
		c.activity.wait("run " + stored.GetWriter() + " to commit the latest changes to " + j.label)
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
	return l.compareOnce(ctx)
}

func (l *logComparison) recallPosition(ctx context.Context) (*wire.Surveyed, error) {
	stored, err := l.surveyStored(ctx, l.table.job)
	if err != nil {
		return nil, err
	}
	if l.table.cursor = (captureCursor{}); json.Unmarshal(stored.GetReached(), &l.table.cursor) != nil || spec.CheckFeedName(l.table.cursor.Feed) != nil {
		return nil, errDamagedCursor
	}
	return stored, nil
}

// compareOnce ends the table, unless it leaves the first suspects.
func (l *logComparison) compareOnce(ctx context.Context) error {
	follower, err := l.session.follower()
	if err != nil {
		return err
	}
	l.sizes, _ = divide(l.session.settings.Memory, l.table.wide, 0)
	held, err := l.reserve(ctx)
	if err != nil {
		return err
	}
	defer held.release()
	stored, err := l.recallPosition(ctx)
	if err != nil {
		return err
	}
	t := l.table
	l.feed = follower.Feed(source.FeedOptions{Name: t.cursor.Feed, UnlimitedLog: true, Interval: l.request.Every(), Waiting: l.activity.wait})
	defer l.feed.Close()
	if _, err := l.feed.Prepare(ctx, nil); err != nil {
		return err
	}
	// The table is described without its position, which a running capture may have left behind.
	findings, err := l.feed.Inspect(ctx, []source.Followed{{Name: t.relation.Name}})
	if err != nil {
		return err
	}
	t.finding = findings[0]
	return l.inGroup(ctx, l.session.source, 1, []*captured{t}, func(g *group) error {
		landing, err := l.newLanding(ctx, g, t)
		if err != nil {
			return err
		}
		landing.id, landing.keyUnique = g.newAttempt(t.job).id, landing.keyUnique || landing.changes.Repeats
		if landing.shape, err = shape.New(landing.schema, t.settings); err != nil {
			return err
		}
		v, err := landing.newComparison(stored, l.seed)
		if err != nil {
			return err
		}
		return l.judge(ctx, v)
	})
}

func (l *logComparison) judge(ctx context.Context, v *comparison) error {
	if err := v.compare(ctx); err != nil {
		return err
	}
	v.verdict.Present, v.verdict.Gone, v.verdict.Removes = api.Damaged, api.Damaged, true
	if !v.verdict.Unexplained() {
		return v.conclude(ctx)
	}
	now, err := l.feed.Now(ctx)
	if err != nil {
		return err
	}
	var blind string
	switch writer := v.stored.GetWriter(); {
	case l.table.finding.Err != nil:
		blind = firstLine(l.table.finding.Err)
	case writer == "":
		blind, err = l.excuseLogged(ctx, v, now.At)
	case l.suspects == nil:
		l.suspects, l.awaited = v.verdict.Differences, now.At
		return nil
	case l.table.cursor.Position.At >= l.awaited:
		v.verdict.ChangedUnless(l.suspects)
	default:
		blind = "run " + writer + " did not catch up within " + catchUpPatience.String()
	}
	if err != nil {
		return err
	}
	if blind != "" {
		v.verdict.Present, v.verdict.Gone, v.verdict.Repairs = api.CannotTell, api.CannotTell, false
		v.note("Changes cannot be told from damage, and nothing is repaired, because %s. Run the job, and verify again.", blind)
	}
	if err := v.locate(ctx, nil); err != nil {
		return err
	}
	return v.conclude(ctx)
}

// excuseLogged reads the log from the table's position, and confirms nothing. It returns why that tells too little, if it does.
func (l *logComparison) excuseLogged(ctx context.Context, v *comparison, until string) (blind string, err error) {
	if blind, err = l.obstacle(ctx); blind == "" && err == nil {
		blind, err = l.readKeys(ctx, v, until)
	}
	// A run that has started meanwhile may have let the source discard what was to be read.
	if blind == "" && err == nil {
		blind, err = l.obstacle(ctx)
	}
	if blind == "" || err != nil {
		return blind, err
	}
	after, err := l.surveyStored(ctx, l.table.job)
	if err == nil && !slices.Equal(after.GetReached(), v.stored.GetReached()) {
		err = errOvertaken
	}
	return blind, err
}

// obstacle returns why the log does not lead on from the table's position, or "".
func (l *logComparison) obstacle(ctx context.Context) (string, error) {
	if reason := cmp.Or(l.table.cursor.Reload, l.table.cursor.Stale); reason != "" {
		return reason, nil
	}
	findings, err := l.feed.Inspect(ctx, []source.Followed{l.table.followed()})
	if err != nil {
		return "", err
	}
	if findings[0].Err != nil {
		return firstLine(findings[0].Err), nil
	}
	return findings[0].Reload, nil
}

func (l *logComparison) readKeys(ctx context.Context, v *comparison, until string) (blind string, err error) {
	followed, keys, hasher := l.table.followed(), v.selecting(v.keyColumns()), v.layout.OfKey().Hasher()
	options := v.building(&keys, func(b *batch.Batch) error {
		rows, err := hasher.Hash(b.Columns)
		v.verdict.Changed(rows)
		return err
	})
	options.OnUnfit, keys.Filters, followed.Selection = batch.SetNull, nil, &keys
	r := &changedKeys{verdict: v.verdict.Differences, keys: batch.NewBuilder(options), from: followed.From.At, until: until}
	switch err := l.feed.Read(ctx, []source.Followed{followed}, l.sizes.row, r); {
	case errors.Is(err, source.ErrGap):
		return firstLine(err), nil
	case !errors.Is(err, errRoundOver):
		return "", err
	case r.blind != "":
		return r.blind, nil
	}
	return "", r.keys.Flush()
}

// changedKeys is the source.Receiver for one table's keys.
type changedKeys struct {
	verdict         *verify.Differences
	keys            *batch.Builder
	from, at, until string
	blind           string
}

func (r *changedKeys) Begin(at string, _ time.Time) error {
	r.at = at
	return nil
}

func (r *changedKeys) Wants(int) bool { return r.at >= r.from }

func (r *changedKeys) Drift(table int, reason string) error { return r.Reload(table, reason) }

func (r *changedKeys) Reload(table int, reason string) error {
	if !r.Wants(table) {
		return nil
	}
	r.blind = reason
	return errRoundOver
}

func (r *changedKeys) Change(table int, operation batch.Operation, before, after source.Row) error {
	switch {
	case !r.Wants(table):
		return nil
	case operation == batch.Truncate:
		r.verdict.ChangedUnless(nil)
		return errRoundOver
	}
	if err := r.add(before, nil); err != nil {
		return err
	}
	return r.add(after, before)
}

// add takes a row's key, with the cells that the log leaves out as unchanged from an earlier row.
func (r *changedKeys) add(row, earlier source.Row) error {
	if row == nil {
		return nil
	}
	size := 0
	for i := range r.keys.Columns {
		from := row
		if !row.Has(i) {
			if from = earlier; earlier == nil || !earlier.Has(i) {
				r.blind = "the log leaves out a changed row's key"
				return errRoundOver
			}
		}
		n, err := from.Append(i, r.keys, i)
		if size += n; err != nil {
			return err
		}
	}
	return r.keys.EndRow(size)
}

func (r *changedKeys) End(position source.Position) error {
	if position.At >= r.until {
		return errRoundOver
	}
	return nil
}
