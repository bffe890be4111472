package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
)

// Limits of a pipeline.
const (
	MaxSteps      = 1000 // in one list
	MaxItems      = 10_000
	MaxLookupRows = 10_000
	MaxOutputs    = 2 << 20 // bytes of JSON, for one step
	MaxNesting    = 8       // of loops in loops, and of pipelines in pipelines
	maxParallel   = 100
	maxRetries    = 100
)

// Limit returns how long a run of a valid pipeline may take, or 0.
func (p *Pipeline) Limit() time.Duration { return duration(p.Timeout, "0") }

// Limit returns how long one try of a valid step may take. A step that only holds others, or waits, has no limit of its own.
func (s *Step) Limit() time.Duration {
	if s.ForEach != nil || s.Branch != nil || s.Pipeline != nil || s.Wait != nil {
		return duration(s.Timeout, "0")
	}
	return duration(s.Timeout, "12h")
}

// Pause returns the time between the tries of a valid step.
func (s *Step) Pause() time.Duration { return duration(s.RetryInterval, "30s") }

func duration(text, usual string) time.Duration {
	d, _ := time.ParseDuration(cmp.Or(text, usual))
	return d
}

func checkTime(setting, text string, least time.Duration) error {
	if d, err := time.ParseDuration(text); text != "" && (err != nil || d < least) {
		return fault.New(fault.Invalid, "%s: %.40q is not a length of time", setting, text).Fix("Write it like 30s, 5m or 48h.")
	}
	return nil
}

// Validate checks the graph. What its steps do is checked apart, since that depends on expressions.
func (p *Pipeline) Validate() error {
	return cmp.Or(oneOf("kind", p.Kind, KindPipeline), checkTime("timeout", p.Timeout, time.Millisecond), validateSteps(p.Steps, nil, 0))
}

func validateSteps(steps []Step, outer []string, depth int) error {
	if len(steps) == 0 || len(steps) > MaxSteps {
		return fault.New(fault.Invalid, "there are %d entries under `steps`", len(steps)).Fix("List 1 to %d.", MaxSteps)
	}
	if depth > MaxNesting {
		return fault.New(fault.Invalid, "loops and branches are nested more than %d deep", MaxNesting).Fix("Flatten the lists.")
	}
	var names, shown []string
	for i, step := range steps {
		if err := checkWord("step", step.Name); err != nil {
			return within(fmt.Sprintf("steps[%d]", i), err)
		}
		for _, name := range step.Shown() {
			if slices.Contains(shown, name) || slices.Contains(outer, name) {
				return fault.New(fault.Invalid, "two steps are named %s", name).Fix("Rename one.")
			}
			shown = append(shown, name)
		}
		names = append(names, step.Name)
	}
	for _, step := range steps {
		err := step.validate(names)
		for _, inner := range step.Inner() {
			own := step.Shown()[1:]
			others := slices.DeleteFunc(slices.Concat(outer, shown), func(name string) bool { return slices.Contains(own, name) })
			err = cmp.Or(err, validateSteps(inner, others, depth+1))
		}
		if err != nil {
			return within("step "+step.Name, err)
		}
	}
	_, err := Earlier(steps)
	return err
}

func (s *Step) validate(siblings []string) error {
	if set := s.actions(); len(set) != 1 {
		return fault.New(fault.Invalid, "a step does one thing, and this has %d", len(set)).
			Fix("Give exactly one of %s.", strings.Join(slices.Sorted(maps.Keys(s.fields())), ", "))
	}
	for name, endings := range s.After {
		if !slices.Contains(siblings, name) {
			return fault.New(fault.Invalid, "after: there is no step %.80q in this list", name).Fix("%s", suggest.Hint(name, siblings))
		}
		if len(endings) == 0 || slices.Contains(endings, "") {
			return fault.New(fault.Invalid, "after: nothing says how %s must end", name).Fix("Write succeeded, failed, completed or skipped, or a list of them.")
		}
		for _, ending := range endings {
			if err := oneOf("after."+name, ending, OnSucceeded, OnFailed, OnCompleted, OnSkipped); err != nil {
				return err
			}
		}
	}
	if s.Retries < 0 || s.Retries > maxRetries {
		return fault.New(fault.Invalid, "retries: %d is out of range", s.Retries).Fix("Give 0 to %d.", maxRetries)
	}
	if kind, _ := s.Names(); len(s.With) > 0 && kind == "" {
		return fault.New(fault.Invalid, "`with` is for a step that names a saved copy or pipeline").Fix("Write the expressions in the step itself.")
	}
	return cmp.Or(checkTime("timeout", s.Timeout, time.Millisecond), checkTime("retry_interval", s.RetryInterval, 0))
}

// Names returns the kind and name of the saved definition that the step uses, if it uses one.
func (s *Step) Names() (kind, name string) {
	switch {
	case s.Pipeline != nil:
		return KindPipeline, s.Pipeline.Name
	case s.Verify != nil:
		return KindCopy, s.Verify.Job
	case s.Copy != nil && s.Copy.Job != "":
		return KindCopy, s.Copy.Job
	}
	return "", ""
}

// Earlier returns, for each step, the steps that it waits for, directly or not. It fails on a cycle.
func Earlier(steps []Step) (map[string]map[string]bool, error) {
	after := map[string]After{}
	for _, step := range steps {
		after[step.Name] = step.After
	}
	earlier := map[string]map[string]bool{}
	var visit func(trail []string, name string) error
	visit = func(trail []string, name string) error {
		if earlier[name] != nil {
			return nil
		}
		if at := slices.Index(trail, name); at >= 0 {
			return fault.New(fault.Invalid, "steps wait for each other: %s after %s", strings.Join(trail[at:], " after "), name).Fix("Remove one of those from `after`.")
		}
		all := map[string]bool{}
		for _, before := range slices.Sorted(maps.Keys(after[name])) {
			if err := visit(append(trail, name), before); err != nil {
				return err
			}
			all[before] = true
			maps.Copy(all, earlier[before])
		}
		earlier[name] = all
		return nil
	}
	for _, step := range steps {
		if err := visit(nil, step.Name); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

// Validate checks a copy step whose expressions have been worked out.
func (c *CopyStep) Validate() error {
	switch {
	case c.Job == "":
		return c.Copy.Validate()
	case !reflect.ValueOf(c.Copy).IsZero():
		return fault.New(fault.Invalid, "`job` names a saved copy, and cannot change its settings").Fix("Give that copy parameters, and set them under `with`.")
	}
	return CheckIdentifier("copy", c.Job)
}

// Validate checks the name.
func (v *VerifyStep) Validate() error { return CheckIdentifier("copy", v.Job) }

// Validate checks the name.
func (p *PipelineStep) Validate() error { return CheckIdentifier("pipeline", p.Name) }

// Validate checks all that can be known without the source.
func (l *Lookup) Validate() error {
	switch given := slices.DeleteFunc([]string{l.Table, l.Query, l.File}, func(s string) bool { return s == "" }); {
	case l.List != nil:
		return l.List.Validate()
	case l.Limit < 0 || l.Limit > MaxLookupRows:
		return fault.New(fault.Invalid, "limit: %d is out of range", l.Limit).Fix("Give 1 to %d.", MaxLookupRows)
	case len(given) != 1:
		return fault.New(fault.Invalid, "a lookup needs `table`, `query` or `file`").Fix("Give exactly one.")
	case l.File == "" && l.Read != nil:
		return fault.New(fault.Invalid, "`read` says how to parse a file").Fix("Leave it out, or name a `file`.")
	case l.File != "" && len(l.Select)+len(l.Where) > 0:
		return fault.New(fault.Invalid, "a lookup reads the whole of a file").Fix("Leave out `select` and `where`, and use filter() on its rows.")
	case l.Read != nil:
		return cmp.Or(within("from", l.From.Validate()), within("read", l.Read.Validate()))
	}
	if l.Table != "" {
		pattern, err := ParsePattern(l.Table)
		if err != nil {
			return within("table", err)
		}
		if pattern.Wild() {
			return fault.New(fault.Invalid, "a lookup reads one table, and %s is a pattern", l.Table).Fix("Name the table in full.")
		}
	}
	return cmp.Or(within("from", l.From.Validate()), Settings{Where: l.Where}.validate(), l.Statement.validate())
}

// Validate checks the loop's own settings.
func (f *ForEach) Validate() error {
	if f.Items == nil {
		return fault.New(fault.Invalid, "`items` has no value").Fix(`Give a list, or an expression such as "${{ steps.tables.outputs.rows }}".`)
	}
	if f.Parallel < 0 || f.Parallel > maxParallel {
		return fault.New(fault.Invalid, "parallel: %d is out of range", f.Parallel).Fix("Give 1 to %d.", maxParallel)
	}
	return checkWord("item", f.Item())
}

// Item returns what expressions call the item.
func (f *ForEach) Item() string { return cmp.Or(f.As, "item") }
