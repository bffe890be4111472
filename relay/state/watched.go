package state

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Change is a watched file that has come, changed or gone, and has not fired yet.
type Change struct {
	api.SeenFile
	Gone bool
}

// Pending sums up a trigger's changes. Its times are zero where no change is of that sort.
type Pending struct {
	Count, Settled int64
	// FirstArrival and LastArrival are when changes were first seen: the oldest that has settled, and the newest that has not.
	FirstArrival, LastArrival time.Time
	// Calmest is the earliest time since which an unsettled file has stayed the same.
	Calmest time.Time
}

// Pending returns where a trigger's changes stand.
func (s *Store) Pending(ctx context.Context, trigger *Trigger) (p Pending, err error) {
	err = s.look(ctx, func(t *tx) {
		var settled, count, first, last, calmest int64
		t.each("SELECT settled, count(*), min(arrived_at), max(arrived_at), min(changed_at) FROM trigger_files WHERE trigger_id = $1 AND arrived_at > 0 GROUP BY settled",
			[]any{trigger.ID}, []any{&settled, &count, &first, &last, &calmest}, func() {
				if p.Count += count; settled != 0 {
					p.Settled, p.FirstArrival = count, moment(first)
				} else {
					p.LastArrival, p.Calmest = moment(last), moment(calmest)
				}
			})
	})
	return p, err
}

// Glance is one look at a trigger's files.
type Glance struct {
	Began time.Time
	// Paths are the files that were looked at, or none for a whole listing.
	Paths []string
	// Notices has the serial numbers of the notices that the look answers.
	Notices  map[string]int64
	Sighting api.Sighting
}

// Doubts returns a look at the files that a store has announced, or that will have settled if they are still the same.
func (s *Store) Doubts(ctx context.Context, trigger *Trigger) (g *Glance, err error) {
	err = s.look(ctx, func(t *tx) {
		g = &Glance{Began: moment(t.now), Notices: map[string]int64{}}
		var path string
		var serial int64
		t.each("SELECT path, serial FROM trigger_notices WHERE trigger_id = $1 LIMIT $2", []any{trigger.ID, spec.MaxLookPaths}, []any{&path, &serial},
			func() { g.Notices[path] = serial })
		calm := t.strings("SELECT path FROM trigger_files WHERE trigger_id = $1 AND arrived_at > 0 AND settled = 0 AND changed_at <= $2 LIMIT $3",
			trigger.ID, t.now-trigger.Spec.File.SettleTime().Microseconds(), spec.MaxLookPaths-len(g.Notices))
		g.Paths = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(calm, maps.Keys(g.Notices)))))
	})
	return g, err
}

// Notice stores that something has happened to paths in one of the relay's stores, for each trigger that watches them.
func (s *Store) Notice(ctx context.Context, store string, paths []string) error {
	return s.change(ctx, func(t *tx) {
		for _, trigger := range t.triggers(`WHERE triggers.body LIKE '%"file":%'`) {
			file := trigger.Spec.File
			if file == nil || file.From != (spec.From{Agent: BuiltIn.Agent, Connection: store}) {
				continue
			}
			for _, path := range paths {
				if file.Has(path) {
					t.exec(`INSERT INTO trigger_notices (trigger_id, path, serial) VALUES ($1, $2, 1)
						ON CONFLICT (trigger_id, path) DO UPDATE SET serial = trigger_notices.serial + 1`, trigger.ID, path)
					t.topics = append(t.topics, triggersOfTopic(trigger.Definition))
				}
			}
		}
	})
}

// watchedFile is a row of trigger_files.
type watchedFile struct {
	seen, handled string
	arrived       int64
}

func (t *tx) watchedFiles(into map[string]watchedFile, clause string, args ...any) {
	var path string
	var file watchedFile
	t.each("SELECT path, seen, handled, arrived_at FROM trigger_files WHERE trigger_id = $1 AND "+clause, args,
		[]any{&path, &file.seen, &file.handled, &file.arrived}, func() { into[path] = file })
}

// Record is Advance for what a look has found. A file has settled if it was the same in a look that began
// long enough after the one that found it so; no clock but the relay's has a say.
func (s *Store) Record(ctx context.Context, trigger *Trigger, g *Glance) error {
	if len(g.Paths)+len(g.Sighting.Digests) == 0 && trigger.Since.IsZero() {
		if pending, err := s.Pending(ctx, trigger); err != nil || pending.Settled == pending.Count {
			return err
		}
	}
	return s.advance(ctx, trigger, nil, func(t *tx, progress *Progress) error {
		digests := map[uint8]uint64{}
		maps.Copy(digests, progress.Digests)
		known := map[string]watchedFile{}
		for _, path := range g.Paths {
			t.watchedFiles(known, "path = $2", trigger.ID, path)
			digests[api.Shard(path)] = math.MaxUint64 // no listing's, so the next one sends the shard
		}
		for shard, digest := range g.Sighting.Digests {
			t.watchedFiles(known, "shard = $2", trigger.ID, int(shard))
			if digests[shard] = digest; digest == 0 {
				delete(digests, shard)
			}
		}
		progress.Digests = digests

		there := map[string]bool{}
		for _, file := range g.Sighting.Files {
			_, listed := g.Sighting.Digests[api.Shard(file.Path)]
			if (listed || slices.Contains(g.Paths, file.Path)) && !there[file.Path] && trigger.Spec.File.Has(file.Path) { // the agent is not trusted
				there[file.Path] = true
				t.see(trigger, known[file.Path], Change{SeenFile: file})
			}
		}
		for path, file := range known {
			if !there[path] {
				t.see(trigger, file, Change{SeenFile: api.SeenFile{Path: path}, Gone: true})
			}
		}

		const settle = "UPDATE trigger_files SET settled = 1 WHERE trigger_id = $1 AND arrived_at > 0 AND settled = 0 AND changed_at <= $2"
		calmSince := g.Began.Add(-trigger.Spec.File.SettleTime()).UnixMicro()
		for _, path := range g.Paths {
			t.exec(settle+" AND path = $3", trigger.ID, calmSince, path)
			t.exec("DELETE FROM trigger_notices WHERE trigger_id = $1 AND path = $2 AND serial = $3", trigger.ID, path, g.Notices[path])
		}
		if len(g.Paths) == 0 && !g.Sighting.More {
			t.exec(settle, trigger.ID, calmSince)
			progress.Since = time.Time{}
		}
		return nil
	})
}

// see stores how a file is now, and passes over a change that the trigger does not fire on.
func (t *tx) see(trigger *Trigger, was watchedFile, now Change) {
	settings := trigger.Spec.File
	var seen string
	passed := !settings.Wants(spec.FileDeleted) || !settings.Has(now.Path) // a pattern that is narrowed deletes nothing
	if !now.Gone {
		seen = fmt.Sprint(now.Size, " ", now.Modified)
		since := trigger.Since
		if now.Modified%1e6 == 0 { // the store keeps whole seconds, and in doubt a file is new
			since = since.Truncate(time.Second)
		}
		existing := settings.IgnoreExisting && was == watchedFile{} && now.Modified < since.UnixMicro()
		passed = !settings.Wants(spec.FileCreated) || settings.IgnoreEmpty && now.Size == 0 || existing
	}
	if seen == was.seen {
		return
	}
	if passed {
		was.handled = seen
	}
	switch {
	case seen == "" && was.handled == "":
		t.exec("DELETE FROM trigger_files WHERE trigger_id = $1 AND path = $2", trigger.ID, now.Path)
		return
	case seen == was.handled:
		was.arrived = 0
	case was.arrived == 0:
		was.arrived = t.now
	}
	t.exec(`INSERT INTO trigger_files (trigger_id, path, shard, seen, handled, arrived_at, changed_at, settled) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)
		ON CONFLICT (trigger_id, path) DO UPDATE
		SET seen = excluded.seen, handled = excluded.handled, arrived_at = excluded.arrived_at, changed_at = excluded.changed_at, settled = 0`,
		trigger.ID, now.Path, int(api.Shard(now.Path)), seen, was.handled, was.arrived, t.now)
}

// Settled returns up to limit of the changes that have settled, oldest first.
func (s *Store) Settled(ctx context.Context, trigger *Trigger, limit int) (changes []Change, err error) {
	err = s.look(ctx, func(t *tx) {
		var path, seen string
		t.each("SELECT path, seen FROM trigger_files WHERE trigger_id = $1 AND arrived_at > 0 AND settled = 1 ORDER BY arrived_at, path LIMIT $2",
			[]any{trigger.ID, limit}, []any{&path, &seen}, func() {
				change := Change{SeenFile: api.SeenFile{Path: path}, Gone: seen == ""}
				_, _ = fmt.Sscan(seen, &change.Size, &change.Modified) // a file that is gone has neither
				changes = append(changes, change)
			})
	})
	return changes, err
}

// Handle is Advance for changes that fire, or without a launch are passed over.
func (s *Store) Handle(ctx context.Context, trigger *Trigger, changes []Change, l *Launch) error {
	return s.advance(ctx, trigger, l, func(t *tx, _ *Progress) error {
		for _, change := range changes {
			statement := "UPDATE trigger_files SET handled = seen, arrived_at = 0"
			if change.Gone {
				statement = "DELETE FROM trigger_files"
			}
			t.exec(statement+" WHERE trigger_id = $1 AND path = $2", trigger.ID, change.Path)
		}
		return nil
	})
}

// Written returns the folders of a destination that a run and its steps' runs write, each with a / at its end.
func (s *Store) Written(ctx context.Context, run, destination string) (folders []string, err error) {
	err = s.look(ctx, func(t *tx) {
		const family = `run IN (WITH RECURSIVE family (id) AS (SELECT CAST($1 AS TEXT) UNION ALL
			SELECT runs.id FROM runs JOIN family ON parent = family.id WHERE parent <> '') SELECT id FROM family)`
		for _, table := range t.tables(family, run) {
			if table.Destination == destination {
				folders = append(folders, strings.TrimSuffix(table.Path, "/")+"/")
			}
		}
	})
	return folders, err
}
