package state

import (
	"context"
	"slices"
	"strings"

	"outflow/protocol/spec"
)

// owner is SQL for the saved definition that a run belongs to: its own, or that of the pipeline in which it is written out.
const owner = `coalesce((SELECT nullif(name, '') FROM launches WHERE run = runs.id), (SELECT name FROM launches WHERE run = runs.parent), '')`

// noteFeeds remembers the feeds of a run that ends, for the day that its definition is deleted.
func (t *tx) noteFeeds(run string, tables []*Table) {
	var noted []string
	for _, table := range tables {
		if feed := table.Shown().Feed; feed != "" && !slices.Contains(noted, feed) {
			noted = append(noted, feed)
			t.exec("INSERT INTO definition_feeds (name, source, feed) SELECT "+owner+", source, CAST($1 AS TEXT) FROM runs WHERE id = $2 AND "+owner+" <> '' ON CONFLICT DO NOTHING", feed, run)
		}
	}
}

// CapturingRuns returns a definition's open runs that capture changes, or whose steps do.
func (s *Store) CapturingRuns(ctx context.Context, name string) (runs []string, err error) {
	err = s.look(ctx, func(t *tx) {
		runs = nil
		var id, parent, own, text string
		t.each(`SELECT runs.id, parent, launches.name, request FROM launches JOIN runs ON runs.id = run JOIN tasks ON tasks.id = run
				WHERE phase <> 'ended' AND `+owner+" = $1", []any{name}, []any{&id, &parent, &own, &text}, func() {
			var task spec.Task
			if t.decode(text, &task); own == "" {
				id = parent
			}
			for entry := range task.Copy.Entries() {
				if task.Copy.Settings(entry).Mode == spec.CDC && !slices.Contains(runs, id) {
					runs = append(runs, id)
				}
			}
		})
	})
	return runs, err
}

// OwnFeeds returns, by source, those of a definition's feeds that no definition outside going uses.
// Its feeds are those that its runs have used, and those in also.
func (s *Store) OwnFeeds(ctx context.Context, name string, going []string, also map[spec.From][]string) (feeds map[spec.From][]string, err error) {
	type used struct {
		from spec.From
		feed string
	}
	own, others := map[used]bool{}, map[used]bool{}
	for from, names := range also {
		for _, feed := range names {
			own[used{from, feed}] = true
		}
	}
	err = s.look(ctx, func(t *tx) {
		var user, source, feed string
		t.each("SELECT name, source, feed FROM definition_feeds WHERE name IN (SELECT name FROM definitions)", nil, []any{&user, &source, &feed}, func() {
			agent, connection, _ := strings.Cut(source, "/")
			if u := (used{spec.From{Agent: agent, Connection: connection}, feed}); user == name {
				own[u] = true
			} else if !slices.Contains(going, user) {
				others[u] = true
			}
		})
	})
	feeds = map[spec.From][]string{}
	for u := range own {
		if !others[u] {
			feeds[u.from] = append(feeds[u.from], u.feed)
		}
	}
	return feeds, err
}
