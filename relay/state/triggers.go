package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// triggersTopic is signalled when triggers may have come or gone.
const triggersTopic = "triggers"

func triggersOfTopic(definition string) string { return "triggers of " + definition }

// Trigger is a definition's trigger, as of one revision.
type Trigger struct {
	ID, Definition string
	Revision       int64
	Spec           spec.Trigger
	Progress
	Error  string
	Paused bool
	// Busy is a run of the definition that has not ended, if there is one.
	Busy string
}

// Progress is how far a trigger has come. It changes in the same transaction that stores a run.
type Progress struct {
	LastRun   string    `json:"last_run,omitempty"`
	LastFired time.Time `json:"last_fired,omitzero"`

	// Next is a schedule's first time that has been neither fired nor skipped, or zero after its last.
	Next time.Time `json:"next,omitzero"`
	// Held says that Next came on time, and waits for another run.
	Held    bool  `json:"held,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`

	// Window is the number of the first window that has had no run.
	Window int64 `json:"window,omitempty"`

	// Digests describe the files in the state, as in spec.Look.
	Digests map[uint8]uint64 `json:"digests,omitempty"`
	// Since is when the trigger began to watch its present patterns. It is zero once all their files have been listed.
	Since time.Time `json:"since,omitzero"`
}

func (t *tx) triggers(clause string, args ...any) (all []*Trigger) {
	var row Trigger
	var body, progress string
	var paused int64
	t.each(`SELECT id, definition, revision, triggers.body, progress, error, COALESCE(paused, 0),
			COALESCE((SELECT min(run) FROM launches WHERE launches.name = definition AND phase <> 'ended'), '')
		FROM triggers LEFT JOIN definitions ON definitions.name = definition `+clause+" ORDER BY definition, position", args,
		[]any{&row.ID, &row.Definition, &row.Revision, &body, &progress, &row.Error, &paused, &row.Busy}, func() {
			trigger := row
			trigger.Paused = paused != 0
			t.decodeExact(body, &trigger.Spec)
			t.decode(progress, &trigger.Progress)
			all = append(all, &trigger)
		})
	return all
}

// Triggers returns a definition's triggers, or without a name everyone's.
func (s *Store) Triggers(ctx context.Context, definition string) (all []*Trigger, err error) {
	err = s.read(ctx, func(t *tx) error {
		if definition == "" {
			all = t.triggers("")
			return nil
		}
		all = t.triggers("WHERE definition = $1", definition)
		_, err := t.definition(definition)
		return err
	})
	return all, err
}

// Trigger returns one trigger, or nil if it has been removed.
func (s *Store) Trigger(ctx context.Context, id string) (trigger *Trigger, err error) {
	err = s.look(ctx, func(t *tx) {
		trigger = cmp.Or(t.triggers("WHERE id = $1", id)...)
	})
	return trigger, err
}

// TriggerChanges announces that a definition's triggers may have something to do, or without a name that triggers
// may have come or gone. It does so until ctx ends.
func (s *Store) TriggerChanges(ctx context.Context, definition string) <-chan struct{} {
	topic := triggersTopic
	if definition != "" {
		topic = triggersOfTopic(definition)
	}
	wake, stop := s.signals.listen(topic)
	context.AfterFunc(ctx, stop)
	return wake
}

// SetTriggerError records why a trigger cannot go on, or that it can.
func (s *Store) SetTriggerError(ctx context.Context, id, text string) error {
	return s.change(ctx, func(t *tx) { t.exec("UPDATE triggers SET error = $1 WHERE id = $2", text, id) })
}

// Advance stores a trigger's progress together with the run that it starts, which may be nil.
// The error is of the kind Stale if the trigger has changed since it was read, or a run has come in the way.
func (s *Store) Advance(ctx context.Context, trigger *Trigger, l *Launch) error {
	return s.advance(ctx, trigger, l, func(*tx, *Progress) error { return nil })
}

var errTriggerMoved = fault.New(fault.Stale, "the trigger has changed")

// advance also makes a change of the caller's, and then brings trigger up to date.
func (s *Store) advance(ctx context.Context, trigger *Trigger, l *Launch, change func(*tx, *Progress) error) error {
	var progress Progress
	err := s.write(ctx, func(t *tx) error {
		if t.exec("UPDATE triggers SET revision = revision + 1 WHERE id = $1 AND revision = $2", trigger.ID, trigger.Revision) == 0 {
			return errTriggerMoved
		}
		progress = trigger.Progress
		if err := change(t, &progress); err != nil {
			return err
		}
		if l != nil {
			launched, err := t.launch(l)
			if err != nil {
				return err
			}
			if launched.Skipped {
				return errTriggerMoved
			}
			progress.LastRun, progress.LastFired = launched.Run, moment(t.now)
		}
		t.exec("UPDATE triggers SET progress = $1 WHERE id = $2", t.encode(progress), trigger.ID)
		return nil
	})
	if err == nil {
		trigger.Progress = progress
		trigger.Revision++
	}
	return err
}

// definitionChanged is called inside each transaction that applies, pauses, resumes or deletes a definition.
// Before is nil for a new definition, and after for a deleted one. An error undoes the whole transaction.
func (t *tx) definitionChanged(before, after *Saved) error {
	var name string
	var wanted []spec.Trigger
	if after == nil {
		name = before.Name()
	} else {
		name, wanted = after.Name(), after.Starting().Completed(after.Starting().Parameters)
	}
	heirs, removed := inherit(t.triggers("WHERE definition = $1", name), wanted)
	for _, trigger := range removed {
		t.exec("DELETE FROM triggers WHERE id = $1", trigger.ID)
		if trigger.Window > 0 && slices.ContainsFunc(wanted, func(w spec.Trigger) bool { return w.Name == trigger.Spec.Name && w.Window != "" }) {
			return fault.New(fault.Invalid, "%s: the trigger %s has run windows, so its `window`, `start` and `zone` are fixed", name, trigger.Spec.Name).
				Fix("To begin another series, give the trigger a new `name`, and a `start` where the old one stopped.")
		}
	}
	for i, heir := range heirs {
		if heir == nil {
			heir = &Trigger{ID: rand.Text()}
		}
		if err := heir.become(wanted[i], moment(t.now), before != nil && before.Paused && !after.Paused); err != nil {
			return err
		}
		t.exec(`INSERT INTO triggers (id, definition, position, revision, body, progress) VALUES ($1, $2, $3, 1, $4, $5) ON CONFLICT (id) DO UPDATE
			SET position = excluded.position, revision = triggers.revision + 1, body = excluded.body, progress = excluded.progress, error = ''`,
			heir.ID, name, i, t.encode(wanted[i]), t.encode(heir.Progress))
	}
	t.topics = append(t.topics, triggersTopic, triggersOfTopic(name))
	return nil
}

// inherit finds the stored trigger, if any, that each wanted one continues. Renaming and reordering keep progress.
func inherit(stored []*Trigger, wanted []spec.Trigger) (heirs, removed []*Trigger) {
	heirs = make([]*Trigger, len(wanted))
	for _, alike := range []func(a, b *spec.Trigger) bool{
		func(a, b *spec.Trigger) bool { return a.Name == b.Name && sameFirings(a, b) },
		sameFirings,
		func(a, b *spec.Trigger) bool {
			return a.Name == b.Name && a.Kind() == b.Kind() && a.Window == "" && (a.File == nil || a.File.From == b.File.From)
		},
	} {
		for i := range wanted {
			if at := slices.IndexFunc(stored, func(old *Trigger) bool { return alike(&old.Spec, &wanted[i]) }); heirs[i] == nil && at >= 0 {
				heirs[i] = stored[at]
				stored = slices.Delete(stored, at, at+1)
			}
		}
	}
	return heirs, stored
}

func sameFirings(a, b *spec.Trigger) bool {
	switch {
	case a.Kind() != b.Kind():
		return false
	case a.File != nil:
		return reflect.DeepEqual(a.File.Watched, b.File.Watched)
	case a.Window != "":
		these, _ := a.Windows() // both have been checked
		those, _ := b.Windows()
		return these.Same(those.Grid)
	}
	return a.Schedule == b.Schedule && a.Every == b.Every && a.Zone == b.Zone && a.Start == b.Start && a.End == b.End
}

// become fits a trigger's progress to its new settings.
func (r *Trigger) become(wanted spec.Trigger, now time.Time, resumed bool) error {
	changed := r.Revision == 0 || !sameFirings(&r.Spec, &wanted)
	switch {
	case wanted.File != nil && changed:
		r.Since = now
	case wanted.Kind() == spec.ScheduleKind && (changed || resumed):
		times, err := wanted.Times()
		if err != nil {
			return err
		}
		r.Next, r.Held = times.After(now), false
	}
	return nil
}

// launchEnded is called inside the transaction that ends a run of a saved definition, with its Launch.Key.
// After `outflow runs retry` it is called again with that key.
func (t *tx) launchEnded(name, key, run string, status api.Status) {
	t.windowEnded(name, key, run, status)
	t.topics = append(t.topics, triggersOfTopic(name))
}
