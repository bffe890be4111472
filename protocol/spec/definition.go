package spec

import (
	"cmp"
	"regexp"
	"unicode/utf8"

	"outflow/internal/fault"
)

// The kinds of definition.
const (
	KindCopy     = "copy"
	KindPipeline = "pipeline"
)

// Definition is a copy or a pipeline that can be saved under its name. Exactly one of the two is set.
// Its text may hold expressions, which only the relay reads.
type Definition struct {
	Copy     *SavedCopy `json:"copy,omitempty"`
	Pipeline *Pipeline  `json:"pipeline,omitempty"`
	// Vars holds the environment's values for those expressions that had to be left for the run.
	Vars map[string]any `json:"vars,omitempty"`
}

// SavedCopy is a copy with what only the relay needs to know of it.
type SavedCopy struct {
	Copy     `json:",inline"`
	Starting `json:",inline"`
}

// Starting says how the runs of a definition start.
type Starting struct {
	Description string               `json:"description,omitempty"`
	Parameters  map[string]Parameter `json:"parameters,omitempty" doc:"What a run is given. Expressions read them as params.NAME."`
	Concurrency int                  `json:"concurrency,omitempty" doc:"How many runs may be under way at once; others queue. The default is no limit."`
	StaleAfter  string               `json:"stale_after,omitempty" doc:"How old its tables may get, such as 26h, or never. The default follows from its schedule."`
	Paused      bool                 `json:"paused,omitempty" doc:"Its triggers wait for outflow resume when it is first applied."`

	Triggering `json:",inline"`
}

// Parameter is a value that a run is given.
type Parameter struct {
	Type        string `json:"type,omitempty" doc:"text, integer, number, boolean, time, list or object. The default is the type of default, or else text."`
	Default     any    `json:"default,omitempty" shorthand:"true" doc:"Without one, every run must give the parameter."`
	Description string `json:"description,omitempty"`
}

// Kind returns KindCopy or KindPipeline.
func (d *Definition) Kind() string {
	if d.Pipeline != nil {
		return KindPipeline
	}
	return KindCopy
}

// Name returns the name, which copies and pipelines draw from one stock.
func (d *Definition) Name() string {
	if d.Pipeline != nil {
		return d.Pipeline.Name
	}
	return d.Copy.Name
}

// Starting returns the parameters and triggers.
func (d *Definition) Starting() *Starting {
	if d.Pipeline != nil {
		return &d.Pipeline.Starting
	}
	return &d.Copy.Starting
}

// Validate checks the parameters and triggers.
func (s *Starting) Validate() error {
	for name, parameter := range s.Parameters {
		err := cmp.Or(checkWord("parameter", name),
			oneOf("parameters."+name+".type", parameter.Type, "text", "integer", "number", "boolean", "time", "list", "object"))
		if err != nil {
			return err
		}
	}
	if s.Concurrency < 0 {
		return fault.New(fault.Invalid, "concurrency: %d is not a number of runs", s.Concurrency).Fix("Give 1 or more, or leave it out.")
	}
	return cmp.Or(s.validateStaleAfter(), s.validateTriggers(s.Parameters))
}

var word = regexp.MustCompile(`^[\p{L}_][\p{L}\p{N}_-]*$`)

// checkWord checks a name that expressions refer to.
func checkWord(what, name string) error {
	if word.MatchString(name) && utf8.RuneCountInString(name) <= 63 {
		return nil
	}
	return fault.New(fault.Invalid, "%.80q is not a valid %s name", name, what).
		Fix("Use 1 to 63 letters, digits, dashes and underscores, starting with a letter.")
}
