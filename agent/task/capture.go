package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"outflow/connectors/source"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

const (
	// A feed has two connections, and a snapshot needs two more.
	feedConnections, leastConnections = 2, 4
	// followPatience is how long a run that follows waits for a source that is away when the run is taken up again.
	followPatience = 24 * time.Hour
)

// capture is the tables of a run that follow one log.
//
// It works in rounds. Each opens the feed, takes the snapshots that are due, and reads changes from what is committed.
// Whatever goes wrong, or changes in the source's catalog or in agent.yaml, ends the round.
type capture struct {
	*copier
	feedName string
	// tables include those that have ended, since they too hold back the log.
	tables []*captured
	// blind says that a table's position is not known, so that no log may be discarded.
	blind bool
	// until is where a run that does not follow has caught up.
	until    string
	prepared bool
	retained int64
	// reachDue is when tables without changes next record their position.
	reachDue time.Time

	// These are for the round.
	feed  source.Feed
	names []spec.Name // of the tables that the site allows
	sizes sizes
}

func (c *copier) capture(ctx context.Context, jobs []*job) error {
	k := &capture{copier: c}
	if c.request.Follow { // it would keep its slot for ever, and takes turns at memory and connections
		c.activity.Vacate()
	}
	if err := k.recallAll(ctx, jobs); err != nil {
		return err
	}
	for open := k.open(); len(open) > 0; open = k.open() {
		first := slices.MinFunc(open, func(a, b *captured) int { return a.notBefore.Compare(b.notBefore) })
		if err := k.awaitDue(ctx, first.job); err != nil {
			return err
		}
		if failure := k.round(ctx); failure != nil {
			if err := k.setBack(ctx, failure, k.open()...); err != nil {
				return err
			}
		}
	}
	k.removeUnused(ctx)
	return nil
}

// open returns the tables that have not ended.
func (k *capture) open() []*captured {
	return k.where(func(*captured) bool { return true })
}

func (k *capture) where(holds func(*captured) bool) []*captured {
	return slices.DeleteFunc(slices.Clone(k.tables), func(t *captured) bool { return t.ended || !holds(t) })
}

// setBack has tables tried again later, or fails them. It returns an error only if the lease cannot go on.
func (k *capture) setBack(ctx context.Context, cause error, tables ...*captured) error {
	if kind := fault.KindOf(cause); kind == fault.Stale || kind == fault.Revoked || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), cause)
	}
	for _, t := range tables {
		if t.outcome = cause; k.request.Follow { // it never gives up, and pauses as long as it would before that
			t.setbacks = min(t.setbacks, maxSetbacks-2)
			if !t.lockedSince.IsZero() && time.Since(t.lockedSince) > lockPatience/2 {
				t.lockedSince = time.Now().Add(-lockPatience / 2)
			}
		}
		again, err := k.conclude(ctx, t.job)
		if err != nil {
			return err
		}
		t.ended, t.lost = !again, t.lost || errors.Is(cause, source.ErrGap)
	}
	return nil
}

// follower returns the connection's source, if the site lets its log be read.
func (s *session) follower() (source.Follower, error) {
	follower, follows := s.source.(source.Follower)
	switch {
	case !follows:
		return nil, fault.New(fault.Invalid, "connection %s has no log to capture changes from", s.connection.Name).Fix("Use `mode: incremental` or `mode: full`.")
	case !s.connection.CDC:
		return nil, fault.New(fault.Denied, "connection %s does not allow change capture", s.connection.Name).Fix("Set `cdc: true` on it in agent.yaml.")
	case s.connection.MaxConnections < leastConnections:
		return nil, fault.New(fault.Denied, "change capture needs %d connections", leastConnections).Fix("Raise `max_connections` on connection %s in agent.yaml.", s.connection.Name)
	}
	return follower, nil
}

func (k *capture) round(ctx context.Context) error {
	if err := k.refresh(ctx); err != nil {
		return err
	}
	follower, err := k.session.follower()
	if err != nil {
		return err
	}
	wide := len(k.where(func(t *captured) bool { return t.wide })) > 0
	file, _ := k.request.To.FileBytes() // the request is valid
	k.sizes, _ = divide(k.session.settings.Memory, wide, file)
	held, err := k.reserve(ctx)
	if err != nil {
		return err
	}
	defer held.release()
	k.feed = follower.Feed(source.FeedOptions{
		Name: k.feedName, UnlimitedLog: k.session.connection.UnlimitedLog, Interval: k.request.Every(), Waiting: k.activity.wait,
	})
	defer k.feed.Close()
	if err := k.prepareFeed(ctx); err != nil {
		return err
	}
	now := time.Now()
	if err := k.load(ctx, k.where(func(t *captured) bool { return t.mustLoad() && !t.notBefore.After(now) })); err != nil {
		return err
	}
	r, err := k.newReading(ctx, k.where(func(t *captured) bool { return !t.mustLoad() && !t.notBefore.After(now) }))
	if err != nil {
		return err
	} else if len(r.tables) == 0 { // a job whose every run takes a snapshot must let go of the log too
		if err := k.confirm(ctx); err != nil {
			k.log.Warn("the feed could not be advanced", "feed", k.feedName, "error", err)
		}
		return nil
	}
	k.session.source.Close() // it may keep a connection for snapshots
	held.keep(feedConnections)
	if err := r.run(); err != nil || !r.troubled || len(k.open()) > 0 {
		return err
	}
	// No round follows, and a table that has lost its key must not stay published.
	if _, err := k.feed.Prepare(ctx, k.names); err != nil {
		k.log.Warn("the feed could not be checked again", "feed", k.feedName, "error", err)
	}
	return nil
}

// holding is a round's share of the connections and of the memory.
type holding struct {
	*session
	count, bytes int64
}

func (k *capture) reserve(ctx context.Context) (*holding, error) {
	h := &holding{session: k.session}
	take := func(from *budget.Budget, amount int64, what string) (int64, error) {
		if from.TryReserve(amount) {
			return amount, nil
		}
		k.session.source.Close() // it may hold a connection that is not reserved
		k.activity.wait(what + ", which other runs are using")
		if err := from.Reserve(ctx, amount); err != nil {
			return 0, err
		}
		return amount, nil
	}
	var err error
	if h.count, err = take(h.connections, leastConnections, "connections to "+h.connection.Name); err == nil {
		h.bytes, err = take(h.memory, k.sizes.share, "the agent's memory")
	}
	if k.activity.wait(""); err != nil {
		h.release()
	}
	return h, err
}

func (h *holding) keep(count int64) {
	h.connections.Release(h.count - count)
	h.count = count
}

func (h *holding) release() {
	h.keep(0)
	h.memory.Release(h.bytes)
}

// wanted reports whether another run is waiting for what a run that follows would hold for ever.
func (s *session) wanted() bool { return !s.connections.TryReserve(0) || !s.memory.TryReserve(0) }

// prepareFeed has the log keep the tables' changes, and finds out how each stands.
func (k *capture) prepareFeed(ctx context.Context) error {
	k.names = nil
	for _, t := range k.tables {
		// The relay's list of tables is checked like any other request.
		if refusal := k.session.catalog.Check(t.relation.Name); refusal == nil {
			k.names = append(k.names, t.relation.Name)
		} else if !t.ended {
			if err := k.setBack(ctx, refusal, t); err != nil {
				return err
			}
		}
	}
	open := k.open()
	if len(open) == 0 {
		return nil
	}
	k.prepared = true
	notes, err := k.feed.Prepare(ctx, k.names)
	if err != nil {
		return err
	}
	open[0].note(notes...)
	findings, err := k.inspect(ctx, open)
	if err != nil {
		return err
	}
	for i, t := range open {
		if findings[i].Err == nil {
			t.accept(findings[i])
		} else if err := k.setBack(ctx, findings[i].Err, t); err != nil {
			return err
		}
	}
	return nil
}

func (k *capture) inspect(ctx context.Context, tables []*captured) ([]source.Finding, error) {
	followed := make([]source.Followed, len(tables))
	for i, t := range tables {
		followed[i] = t.followed()
	}
	findings, err := k.feed.Inspect(ctx, followed)
	for i := 0; i < len(findings) && k.request.Follow; i++ {
		// It may be between the two renames of a swap. Meanwhile it must not hold back the log.
		if t := tables[i]; fault.KindOf(findings[i].Err) == fault.NotFound {
			findings[i].Err = fault.New(fault.Transient, "%w", findings[i].Err)
			t.afresh, t.lost, t.stale = true, true, "the table was missing for a while"
		}
	}
	return findings, err
}

// confirm lets the source discard the log that every table has committed.
func (k *capture) confirm(ctx context.Context) error {
	var least *source.Position
	for _, t := range k.tables {
		if at := &t.cursor.Position; t.cursor.Feed == k.feedName && !t.lost && (least == nil || at.At < least.At) {
			least = at
		}
	}
	if least == nil || k.blind {
		return nil
	}
	return k.feed.Confirm(ctx, *least)
}

// removeUnused leaves nothing on the source after a first run in which every table failed.
func (k *capture) removeUnused(ctx context.Context) {
	keeper, keeps := k.session.source.(source.FeedKeeper)
	if !keeps || !k.prepared || k.blind || slices.ContainsFunc(k.tables, func(t *captured) bool { return t.cursor.Feed == k.feedName && !t.lost }) {
		return
	}
	if err := keeper.RemoveFeed(ctx, k.feedName); err != nil {
		k.log.Warn("an unused feed could not be removed", "feed", k.feedName, "error", err)
	}
}
