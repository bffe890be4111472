package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"outflow/internal/fault"
)

// Flow are the kinds of step that steer a pipeline, and move no rows.
type Flow struct {
	Branch *Branch `json:"branch,omitempty" doc:"Run one of two lists of steps."`
	Set    Set     `json:"set,omitempty" doc:"Values to work out once, as this step's outputs."`
	Wait   *Wait   `json:"wait,omitempty" doc:"A length of time to do nothing for."`
	Fail   *Fail   `json:"fail,omitempty" doc:"A message to fail with."`
	List   *List   `json:"list,omitempty" doc:"Look at a share's files, for later steps."`
}

// Branch runs one of two lists of steps.
type Branch struct {
	When string `json:"when" expr:"condition" doc:"An expression that gives true or false."`
	Then []Step `json:"then,omitempty" expr:"later"`
	Else []Step `json:"else,omitempty" expr:"later"`
}

// Validate checks the branch's own settings.
func (b *Branch) Validate() error {
	if b.When == "" {
		return fault.New(fault.Invalid, "`when` has no value").Fix("Give an expression, such as steps.check.outputs.count > 0.")
	}
	return nil
}

// Inner returns the lists of steps that a step holds.
func (w *Work) Inner() [][]Step {
	switch {
	case w.ForEach != nil:
		return [][]Step{w.ForEach.Steps}
	case w.Branch != nil:
		return slices.DeleteFunc([][]Step{w.Branch.Then, w.Branch.Else}, func(steps []Step) bool { return len(steps) == 0 })
	}
	return nil
}

// Shown returns the names that those after a step can read: its own, and those in its branches.
func (s *Step) Shown() []string {
	names := []string{s.Name}
	if s.Branch != nil {
		for _, inner := range slices.Concat(s.Inner()...) {
			names = append(names, inner.Shown()...)
		}
	}
	return names
}

// Set is values by name.
type Set map[string]any

// Validate checks that there is something to set.
func (s Set) Validate() error {
	if len(s) == 0 {
		return fault.New(fault.Invalid, "there is no value").Fix("Write it like {day: \"${{ now() }}\"}.")
	}
	return nil
}

// Wait is a pause.
type Wait struct {
	For string `json:"for" shorthand:"true" doc:"Such as 30s or 2h."`
}

// Length returns how long a valid pause lasts.
func (w *Wait) Length() time.Duration { return duration(w.For, "0") }

// Validate checks the length.
func (w *Wait) Validate() error { return checkTime("for", w.For, 0) }

// Fail is a step that fails.
type Fail struct {
	Message string `json:"message" shorthand:"true"`
}

// Validate checks that there is a message.
func (f *Fail) Validate() error {
	if strings.TrimSpace(f.Message) == "" {
		return fault.New(fault.Invalid, "there is no message").Fix("Say why the run fails.")
	}
	return nil
}

// List asks for the files that match a pattern, or for what is at one path.
type List struct {
	From           From   `json:"from"`
	Match          string `json:"match,omitempty" doc:"A pattern, as in a copy."`
	Path           string `json:"path,omitempty" doc:"In place of match: one file or folder, or . for the root."`
	ModifiedAfter  string `json:"modified_after,omitempty" doc:"Only files changed at or after this date or time."`
	ModifiedBefore string `json:"modified_before,omitempty" doc:"Only files changed before this date or time."`
	AllowMissing   bool   `json:"allow_missing,omitempty" doc:"Do not fail if nothing is at path."`
}

// Files returns the entry that chooses all that the listing looks at.
func (l *List) Files() Files {
	return Files{Match: l.Match + strings.TrimSuffix(l.Path, "/"), ModifiedAfter: l.ModifiedAfter, ModifiedBefore: l.ModifiedBefore}
}

// Validate checks all that can be known without the share.
func (l *List) Validate() error {
	if (l.Match == "") == (l.Path == "") {
		return fault.New(fault.Invalid, "a list needs `match` or `path`").Fix("Give exactly one.")
	}
	_, pathErr := ParsePaths(l.Files().Match)
	_, _, periodErr := l.Files().Period()
	return cmp.Or(within("from", l.From.Validate()), pathErr, periodErr)
}
