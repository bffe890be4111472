// Package trigger starts runs of saved definitions on schedules, for windows, and when files come or go.
//
// A trigger keeps nothing that matters in memory. Each step reads its progress from the state, and stores the new
// progress in the transaction that stores the run, unless the trigger has changed meanwhile. So neither a crash nor
// a second relay can lose or double a firing.
package trigger

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
	"outflow/relay/state"
)

const (
	// longestSleep bounds how late a firing is after the system's clock was set, or the machine was suspended.
	longestSleep = 30 * time.Second
	// sharedSleep finds what other relays have changed, should its notification be lost.
	sharedSleep = 5 * time.Second
	// A trigger that fails tries again after a pause that doubles between these.
	firstPause, longestPause = 500 * time.Millisecond, 15 * time.Second
)

// Triggers is safe for concurrent use.
type Triggers struct {
	Store   *state.Store
	Starter pipeline.Starter
	// Look has an agent look at files.
	Look    func(context.Context, spec.Look) (api.Sighting, error)
	Buckets map[string]Bucket
	Log     *slog.Logger
}

// Run fires triggers until ctx ends. Without any, it only waits to be told of one.
func (s *Triggers) Run(ctx context.Context) {
	var drivers sync.WaitGroup
	defer drivers.Wait()
	changes := s.Store.TriggerChanges(ctx, "")
	stops := map[string]context.CancelFunc{}
	for ctx.Err() == nil {
		all, err := s.Store.Triggers(ctx, "")
		if err != nil {
			if backoff.Sleep(ctx, time.Second) == nil {
				s.Log.Warn("reading the triggers", "error", err)
			}
			continue
		}
		left := stops
		stops = map[string]context.CancelFunc{}
		for _, trigger := range all {
			if stops[trigger.ID] = left[trigger.ID]; stops[trigger.ID] == nil {
				driving, stop := context.WithCancel(ctx)
				stops[trigger.ID] = stop
				drivers.Go(func() { s.drive(driving, trigger.ID, trigger.Definition) })
			}
			delete(left, trigger.ID)
		}
		for _, stop := range left {
			stop()
		}
		s.sleep(ctx, changes, time.Time{})
	}
}

// sleep waits for a change, or until a time unless that is zero.
func (s *Triggers) sleep(ctx context.Context, changes <-chan struct{}, until time.Time) {
	var alarm <-chan time.Time
	switch wait := min(until.Sub(s.Store.Now()), longestSleep); {
	case s.Store.Shared() && (until.IsZero() || wait > sharedSleep):
		alarm = time.After(sharedSleep)
	case !until.IsZero():
		alarm = time.After(wait)
	}
	select {
	case <-changes:
	case <-alarm:
	case <-ctx.Done():
	}
}

func (s *Triggers) drive(ctx context.Context, id, definition string) {
	changes := s.Store.TriggerChanges(ctx, definition)
	d := &driver{Triggers: s, id: id}
	for ctx.Err() == nil {
		s.sleep(ctx, changes, d.step(ctx))
	}
}

// driver takes one trigger forward.
type driver struct {
	*Triggers
	id    string
	pause time.Duration
	looks
}

// step does one thing, and returns when there is more to do, or the zero time if that takes a change in the state.
func (d *driver) step(ctx context.Context) time.Time {
	var next time.Time
	trigger, err := d.Store.Trigger(ctx, d.id)
	switch {
	case err != nil:
	case trigger == nil || trigger.Paused:
		d.looks = looks{}
		return next
	case trigger.Spec.Kind() == spec.FileKind:
		next, err = d.stepFiles(ctx, trigger)
	case trigger.Spec.Kind() == spec.WindowKind:
		next, err = d.stepWindows(ctx, trigger)
	default:
		next, err = d.stepSchedule(ctx, trigger)
	}
	if fault.KindOf(err) == fault.Stale || ctx.Err() != nil {
		return d.Store.Now()
	}
	if trigger != nil {
		d.report(ctx, trigger, err)
	}
	if err != nil {
		d.pause = min(max(2*d.pause, firstPause), longestPause)
		return d.Store.Now().Add(d.pause)
	}
	d.pause = 0
	return next
}

// report keeps the trigger's error up to date, and logs each new one once.
func (d *driver) report(ctx context.Context, trigger *state.Trigger, failure error) {
	var text string
	if failure != nil {
		text = failure.Error()
	}
	if text == trigger.Error {
		return
	}
	if failure != nil {
		d.Log.Warn("trigger cannot fire", "name", trigger.Definition, "trigger", trigger.Spec.Name, "error", failure)
	}
	_ = d.Store.SetTriggerError(ctx, trigger.ID, text) // the next step tries again
}

// firing is a run that a trigger is about to start.
type firing struct {
	at     time.Time
	key    string
	values map[string]any
	// alone refuses the run while another of the definition is under way.
	alone bool
}

// occasions name each file that the run is for, or else its time and try. They leave out the trigger's id,
// which a definition that is applied again after a restore does not get back.
func (f firing) occasions(trigger *state.Trigger) (occasions []string) {
	add := func(what ...any) {
		sum := sha256.Sum256(fmt.Appendln(nil, trigger.Definition, trigger.Spec.Name, what))
		occasions = append(occasions, base64.RawURLEncoding.EncodeToString(sum[:12]))
	}
	files, _ := f.values["files"].([]any)
	for _, file := range files {
		if file := file.(map[string]any); file["event"] == spec.FileCreated { // one deletion of a path looks like the next
			add(file["path"], file["size"], file["modified"])
		}
	}
	if len(occasions) == 0 {
		add(f.at.UnixMicro(), strings.Replace(f.key, trigger.ID, "", 1))
	}
	return occasions
}

// fire prepares a run, and has store keep it together with the trigger's progress.
func (d *driver) fire(ctx context.Context, trigger *state.Trigger, f firing, store func(*state.Launch) error) error {
	start := pipeline.Start{
		Name: trigger.Definition, Key: f.key, Alone: f.alone, By: trigger.Spec.Rule(), With: trigger.Spec.With,
		Trigger: map[string]any{"name": trigger.Spec.Name, "kind": trigger.Spec.Kind(), "time": f.at},
	}
	maps.Copy(start.Trigger, f.values)
	launch, err := d.Starter.Prepare(ctx, start)
	if err == nil {
		launch.Origin.Occasions = f.occasions(trigger)
		err = store(launch)
	}
	if err == nil {
		d.Log.Info("trigger fired", "name", trigger.Definition, "trigger", trigger.Spec.Name, "run", launch.Run)
	}
	return err
}

// blocked reports whether a run is under way that the trigger's next must not overlap.
func blocked(trigger *state.Trigger) bool {
	return trigger.Busy != "" && trigger.Spec.Overlap != spec.OverlapAllow
}
