package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
)

// Triggering are a definition's triggers.
type Triggering struct {
	Triggers []Trigger `json:"triggers,omitempty" doc:"What starts its runs."`
}

// Trigger starts runs. Exactly one of Schedule, Every, Window and File is set.
type Trigger struct {
	Name     string       `json:"name,omitempty" doc:"The default is its kind: schedule, window or file."`
	Schedule string       `json:"schedule,omitempty" doc:"A cron line, such as 0 2 * * *."`
	Every    string       `json:"every,omitempty" doc:"An interval, such as 15m, 1d or 1mo."`
	Window   string       `json:"window,omitempty" doc:"The size of adjacent windows that each get a run, such as 1h, 1d or 1mo."`
	File     *FileTrigger `json:"file,omitempty" doc:"Files whose coming or going starts a run."`

	Zone    string `json:"zone,omitempty" doc:"A time zone, such as Europe/Paris. The default is UTC."`
	Start   string `json:"start,omitempty" doc:"The first window's start, or a schedule's earliest time."`
	End     string `json:"end,omitempty" doc:"No time or window starts at or after this."`
	Overlap string `json:"overlap,omitempty" doc:"While another run is under way: wait (default), skip or allow."`
	Missed  string `json:"missed,omitempty" doc:"Which of a schedule's missed times get a run: latest (default), all or none."`

	Delay         string `json:"delay,omitempty" doc:"How long after its end a window's run starts."`
	Concurrency   int    `json:"concurrency,omitempty" doc:"How many windows run at once. The default is 1."`
	Retries       int    `json:"retries,omitempty" doc:"How often a failed window is tried again."`
	RetryInterval string `json:"retry_interval,omitempty" doc:"The pause between a window's tries. The default is 30s."`
	AfterPrevious bool   `json:"after_previous,omitempty" doc:"A window waits until the one before it has succeeded."`

	With map[string]any `json:"with,omitempty" expr:"later" doc:"The run's parameters. Expressions may read trigger."`
}

// The kinds of trigger.
const (
	ScheduleKind = "schedule"
	WindowKind   = "window"
	FileKind     = "file"
)

// The values of Overlap and Missed.
const (
	OverlapWait  = "wait"
	OverlapSkip  = "skip"
	OverlapAllow = "allow"

	MissedLatest = "latest"
	MissedAll    = "all"
	MissedNone   = "none"
)

// The names of a window's bounds, under trigger and as parameters.
const (
	WindowStart = "window_start"
	WindowEnd   = "window_end"
)

const (
	maxTriggers       = 50
	maxWindowsAtOnce  = 50
	defaultRetryPause = "30s"
)

// Kind returns ScheduleKind, WindowKind or FileKind.
func (t *Trigger) Kind() string {
	switch {
	case t.File != nil:
		return FileKind
	case t.Window != "":
		return WindowKind
	}
	return ScheduleKind
}

// Rule says in a few words when the trigger fires.
func (t *Trigger) Rule() string {
	switch {
	case t.File != nil:
		return "file " + t.File.From.String() + " " + t.File.Match
	case t.Window != "":
		return strings.TrimSpace("window " + t.Window + " " + t.Zone)
	case t.Every != "":
		return strings.TrimSpace("every " + t.Every + " " + t.Zone)
	}
	return strings.TrimSpace("schedule " + t.Schedule + " " + t.Zone)
}

// Values names what expressions can read under trigger.
func (t *Trigger) Values() []string {
	return append([]string{"name", "kind", "time"}, map[string][]string{WindowKind: {WindowStart, WindowEnd}, FileKind: {"files", "paths"}}[t.Kind()]...)
}

// Pause returns the time between a window's tries.
func (t *Trigger) Pause() time.Duration { return duration(t.RetryInterval, defaultRetryPause) }

// Lag returns how long after its end a window is due.
func (t *Trigger) Lag() time.Duration { return duration(t.Delay, "0") }

// Completed returns the triggers with their default names, and with a window's bounds given to the parameters of those names.
func (g Triggering) Completed(parameters map[string]Parameter) []Trigger {
	triggers, unnamed := slices.Clone(g.Triggers), map[string]int{}
	for i := range triggers {
		t := &triggers[i]
		if t.Name == "" {
			unnamed[t.Kind()]++
			t.Name = strings.TrimSuffix(fmt.Sprint(t.Kind(), "-", unnamed[t.Kind()]), "-1")
		}
		with := map[string]any{}
		for _, bound := range []string{WindowStart, WindowEnd} {
			if _, declared := parameters[bound]; declared && t.Window != "" {
				with[bound] = "${{ trigger." + bound + " }}"
			}
		}
		maps.Copy(with, t.With)
		t.With = with
	}
	return triggers
}

// validateTriggers checks all that can be known without the relay.
func (g Triggering) validateTriggers(parameters map[string]Parameter) error {
	if len(g.Triggers) > maxTriggers {
		return fault.New(fault.Invalid, "there are %d triggers", len(g.Triggers)).Fix("List at most %d.", maxTriggers)
	}
	names := map[string]bool{}
	for i, t := range g.Completed(parameters) {
		if names[t.Name] {
			return fault.New(fault.Invalid, "two triggers are named %s", t.Name).Fix("Rename one.")
		}
		names[t.Name] = true
		if err := cmp.Or(checkWord("trigger", t.Name), t.validate(), t.checkWith(parameters)); err != nil {
			return within(fmt.Sprintf("triggers[%d]", i), err)
		}
	}
	return nil
}

func (t *Trigger) validate() error {
	if rules := slices.DeleteFunc([]bool{t.Schedule != "", t.Every != "", t.Window != "", t.File != nil}, func(set bool) bool { return !set }); len(rules) != 1 {
		return fault.New(fault.Invalid, "a trigger has one rule, and this has %d", len(rules)).Fix("Give exactly one of schedule, every, window and file.")
	}
	timed, windows := []string{ScheduleKind, WindowKind}, []string{WindowKind}
	for _, setting := range []struct {
		name  string
		set   bool
		kinds []string
	}{
		{"zone", t.Zone != "", timed}, {"start", t.Start != "", timed}, {"end", t.End != "", timed},
		{"overlap", t.Overlap != "", []string{ScheduleKind, FileKind}}, {"missed", t.Missed != "", []string{ScheduleKind}},
		{"delay", t.Delay != "", windows}, {"concurrency", t.Concurrency != 0, windows}, {"retries", t.Retries != 0, windows},
		{"retry_interval", t.RetryInterval != "", windows}, {"after_previous", t.AfterPrevious, windows},
	} {
		if setting.set && !slices.Contains(setting.kinds, t.Kind()) {
			return fault.New(fault.Invalid, "`%s` does not apply to a %s trigger", setting.name, t.Kind()).
				Fix("Leave it out. It is for %s triggers.", strings.Join(setting.kinds, " and "))
		}
	}
	switch t.Kind() {
	case FileKind:
		return cmp.Or(oneOf("overlap", t.Overlap, OverlapWait, OverlapAllow), within("file", t.File.validate()))
	case WindowKind:
		return t.validateWindow()
	}
	_, err := t.Times()
	return cmp.Or(err, oneOf("overlap", t.Overlap, OverlapWait, OverlapSkip, OverlapAllow), oneOf("missed", t.Missed, MissedLatest, MissedAll, MissedNone))
}

func (t *Trigger) validateWindow() error {
	switch {
	case t.Start == "":
		return fault.New(fault.Invalid, "windows need a `start`").Fix("Give the first one's start, like 2027-01-01. One in the past is backfilled.")
	case t.Concurrency < 0 || t.Concurrency > maxWindowsAtOnce:
		return fault.New(fault.Invalid, "concurrency: %d is out of range", t.Concurrency).Fix("Give 1 to %d.", maxWindowsAtOnce)
	case t.Concurrency > 1 && t.AfterPrevious:
		return fault.New(fault.Invalid, "with `after_previous`, windows run one at a time").Fix("Leave out that or `concurrency`.")
	case t.Retries < 0 || t.Retries > maxRetries:
		return fault.New(fault.Invalid, "retries: %d is out of range", t.Retries).Fix("Give 0 to %d.", maxRetries)
	}
	_, err := t.Windows()
	return cmp.Or(err, checkTime("delay", t.Delay, 0), checkTime("retry_interval", t.RetryInterval, 0))
}

func (t *Trigger) checkWith(parameters map[string]Parameter) error {
	declared := slices.Sorted(maps.Keys(parameters))
	for _, name := range slices.Sorted(maps.Keys(t.With)) {
		if !slices.Contains(declared, name) {
			return fault.New(fault.Invalid, "with: no parameter %.80q is declared under `parameters`", name).Fix("%s", suggest.Hint(name, declared))
		}
	}
	for _, name := range declared {
		if t.With[name] == nil && parameters[name].Default == nil {
			return fault.New(fault.Invalid, "the trigger gives no value for the parameter %s", name).Fix("Give one under the trigger's `with`, or give the parameter a default.")
		}
	}
	return nil
}
