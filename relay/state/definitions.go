package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
)

// definitionsTopic is signalled when a definition has changed, or one's run has ended.
const definitionsTopic = "definitions"

// Saved is a definition in the state.
type Saved struct {
	spec.Definition
	Version int64
	// Paused stops its triggers. It can still be run by hand, and by pipelines.
	Paused    bool
	AppliedAt time.Time
}

func (t *tx) definitions(clause string, args ...any) map[string]*Saved {
	all := map[string]*Saved{}
	var name, body string
	var version, paused, applied int64
	t.each("SELECT name, version, paused, applied_at, body FROM definitions "+clause, args, []any{&name, &version, &paused, &applied, &body}, func() {
		all[name] = &Saved{Version: version, Paused: paused != 0, AppliedAt: moment(applied)}
		t.decodeExact(body, &all[name].Definition)
	})
	return all
}

func (t *tx) definition(name string) (*Saved, error) {
	if saved := t.definitions("WHERE name = $1", name)[name]; saved != nil {
		return saved, nil
	}
	return nil, UnknownDefinition(name, t.strings("SELECT name FROM definitions ORDER BY name"))
}

// UnknownDefinition is the error for a name that is none of those known.
func UnknownDefinition(name string, known []string) error {
	err := fault.New(fault.NotFound, "there is no saved copy or pipeline named %.80q", name)
	if len(known) == 0 {
		return err.Fix("Save one with `outflow apply -f FILE`.")
	}
	return err.Fix("%s", suggest.Hint(name, known))
}

// Definition returns one definition.
func (s *Store) Definition(ctx context.Context, name string) (saved *Saved, err error) {
	err = s.read(ctx, func(t *tx) error {
		saved, err = t.definition(name)
		return err
	})
	return saved, err
}

// Definitions returns all definitions by name.
func (s *Store) Definitions(ctx context.Context) (all map[string]*Saved, err error) {
	err = s.look(ctx, func(t *tx) { all = t.definitions("") })
	return all, err
}

// Redefine saves and deletes definitions, together or not at all. Check sees all that there would then be.
// It returns those that there were.
func (s *Store) Redefine(ctx context.Context, save []spec.Definition, remove []string, check func(map[string]*spec.Definition) error, expected ...Expected) (before map[string]*Saved, err error) {
	err = s.write(ctx, func(t *tx) error {
		before = t.definitions("")
		for _, e := range expected {
			if err := e.Check(before); err != nil {
				return err
			}
		}
		if err := check(Redefined(before, save, remove)); err != nil {
			return err
		}
		for _, name := range remove {
			if before[name] == nil {
				return UnknownDefinition(name, slices.Sorted(maps.Keys(before)))
			}
			t.exec("DELETE FROM definitions WHERE name = $1", name)
			t.exec("DELETE FROM definition_feeds WHERE name = $1", name)
			t.forgetJob(name)
			if err := t.definitionChanged(before[name], nil); err != nil {
				return err
			}
		}
		for _, definition := range save {
			if err := t.define(before[definition.Name()], definition); err != nil {
				return err
			}
		}
		t.topics = append(t.topics, definitionsTopic)
		return nil
	})
	return before, err
}

// Redefined returns the definitions that there would be after a change.
func Redefined(before map[string]*Saved, save []spec.Definition, remove []string) map[string]*spec.Definition {
	after := map[string]*spec.Definition{}
	for name, saved := range before {
		if !slices.Contains(remove, name) {
			after[name] = &saved.Definition
		}
	}
	for _, definition := range save {
		after[definition.Name()] = &definition
	}
	return after
}

func (t *tx) define(before *Saved, definition spec.Definition) error {
	after := &Saved{Definition: definition, Version: 1, Paused: definition.Starting().Paused, AppliedAt: moment(t.now)}
	body := t.encode(definition)
	if before != nil {
		if t.encode(before.Definition) == body {
			return nil
		}
		after.Version, after.Paused = before.Version+1, before.Paused
	}
	t.exec(`INSERT INTO definitions (name, version, applied_at, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET version = excluded.version, applied_at = excluded.applied_at, body = excluded.body`,
		definition.Name(), after.Version, t.now, body)
	if before == nil && after.Paused {
		t.exec("UPDATE definitions SET paused = 1 WHERE name = $1", definition.Name())
	}
	return t.definitionChanged(before, after)
}

// Pause stops a definition's triggers, or lets them go on.
func (s *Store) Pause(ctx context.Context, name string, paused bool) error {
	return s.write(ctx, func(t *tx) error {
		before, err := t.definition(name)
		if err != nil || before.Paused == paused {
			return err
		}
		after := *before
		after.Paused = paused
		t.exec("UPDATE definitions SET paused = $1 WHERE name = $2", flag(paused), name)
		t.topics = append(t.topics, definitionsTopic)
		return t.definitionChanged(before, &after)
	})
}
