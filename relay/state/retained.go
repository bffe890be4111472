package state

import (
	"context"
	"slices"
	"strings"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// feedStep is how often a running capture's reports of its feed are stored. All its tables make the same one.
const feedStep = 10 * time.Second

func (t *tx) noteRetained(table *Table) {
	if shown := table.Shown(); shown.Feed != "" {
		t.exec(`INSERT INTO feeds AS f (source, feed, run, retained, seen_at, asked_at) VALUES ((SELECT source FROM runs WHERE id = $1), $2, $1, $3, $4, $4)
			ON CONFLICT (source, feed) DO UPDATE SET run = $1, retained = $3, seen_at = $4, asked_at = $5 WHERE f.run <> $1 OR f.seen_at < $6`,
			table.Run, shown.Feed, max(shown.LogRetained, 0), t.now, t.now, t.now-feedStep.Microseconds())
	}
}

func (t *tx) retainedLogs() (logs []api.RetainedLog) {
	var log api.RetainedLog
	var seen int64
	t.each("SELECT source, feed, retained, seen_at FROM feeds WHERE retained >= 0 ORDER BY retained DESC, source, feed", nil,
		[]any{&log.From, &log.Feed, &log.Bytes, &seen}, func() {
			log.SeenAt = moment(seen)
			logs = append(logs, log)
		})
	return logs
}

// SourcesToAsk returns the sources that have a feed of which nothing has been heard for a while, and whose agents are online.
// No relay is given them again for that while.
func (s *Store) SourcesToAsk(ctx context.Context, every time.Duration) (sources []spec.From, err error) {
	due := func(t *tx) {
		sources = nil
		for _, source := range t.strings("SELECT DISTINCT source FROM feeds WHERE retained >= 0 AND asked_at < $1", t.now-every.Microseconds()) {
			if agent, connection, _ := strings.Cut(source, "/"); t.count("nodes WHERE agent = $1 AND revoked_at = 0 AND last_seen > $2", agent, t.now-onlineTime.Microseconds()) > 0 {
				sources = append(sources, spec.From{Agent: agent, Connection: connection})
			}
		}
	}
	if err := s.look(ctx, due); len(sources) == 0 {
		return nil, err
	}
	err = s.change(ctx, func(t *tx) {
		due(t)
		for _, source := range sources {
			t.exec("UPDATE feeds SET asked_at = $1 WHERE source = $2", t.now, source.String())
		}
	})
	return sources, err
}

// NoteFeeds records all the feeds that a source had when it was asked. Those that no run of this relay has used are passed over.
func (s *Store) NoteFeeds(ctx context.Context, source spec.From, asked time.Time, feeds []api.Feed) error {
	return s.write(ctx, func(t *tx) error {
		for _, name := range t.strings("SELECT feed FROM feeds WHERE source = $1 AND seen_at <= $2", source.String(), asked.UnixMicro()) {
			retained := int64(-1)
			if i := slices.IndexFunc(feeds, func(feed api.Feed) bool { return feed.Name == name }); i >= 0 {
				retained = max(feeds[i].LogRetained, 0)
			}
			t.exec("UPDATE feeds SET retained = $1, seen_at = $2 WHERE source = $3 AND feed = $4", retained, t.now, source.String(), name)
		}
		return nil
	})
}
