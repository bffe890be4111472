package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/expression"
	"outflow/relay/run"
	"outflow/relay/state"
)

// Start asks for a run of a saved definition.
type Start struct {
	Name string
	// Key and Alone are as in state.Launch.
	Key   string
	Alone bool
	// By says what started the run, such as "schedule 0 2 * * *".
	By string
	// Trigger is what expressions read as trigger.NAME: JSON values, and time.Time. It is empty for a run by hand.
	Trigger map[string]any
	// With gives parameters as a definition's author wrote them, with expressions that may read trigger and vars.
	With map[string]any
	// Parameters gives parameters as data, which is never read as an expression. It wins over With.
	// Text is converted to a parameter's type, and a name that is not declared is an error.
	Parameters map[string]any
}

// Starter is what triggers need of the Engine.
type Starter interface {
	// Prepare checks a start and works out its expressions. It stores no run: the caller hands the result to
	// the state's launch, inside its own transaction, and nothing else is needed for the run to happen.
	// Only an error of the kind Transient is worth another try. It must not be called inside a transaction.
	Prepare(ctx context.Context, start Start) (*state.Launch, error)
}

// Prepare implements Starter.
func (e *Engine) Prepare(ctx context.Context, start Start) (*state.Launch, error) {
	saved, err := e.store.Definition(ctx, start.Name)
	if err != nil {
		return nil, err
	}
	return e.prepare(ctx, saved, nil, start)
}

var namesTrigger = regexp.MustCompile(`trigger\b`)

// prepare takes the definitions that steps name from used, or else from the state. One that is not saved has no version.
func (e *Engine) prepare(ctx context.Context, saved *state.Saved, used map[string]*state.Saved, start Start) (*state.Launch, error) {
	launch := &state.Launch{
		Run: run.NewID(), Name: start.Name, Version: saved.Version, Key: start.Key, Alone: start.Alone,
		Origin: state.Origin{Definition: saved.Definition, Version: saved.Version, Trigger: start.Trigger, StartedBy: start.By},
	}
	for name, value := range start.Trigger {
		if _, isTime := value.(time.Time); isTime {
			launch.Origin.Times = append(launch.Origin.Times, name)
		}
	}
	scope, err := scopeOf(launch.Run, &launch.Origin, time.Now())
	if err != nil {
		return nil, err
	}
	with, err := expression.Render(start.With, scope)
	if err != nil {
		return nil, fmt.Errorf("with: %w", err)
	}
	given := map[string]any{}
	maps.Copy(given, with)
	maps.Copy(given, start.Parameters)
	if launch.Origin.Parameters, err = bind(saved.Starting().Parameters, given); err != nil {
		return nil, err
	}
	if saved.Pipeline != nil {
		launch.Origin.Used = map[string]*state.Saved{}
		err := e.collect(ctx, &saved.Definition, used, launch.Origin.Used)
		if used != nil && !namesTrigger.MatchString(expression.Show([]any{saved, launch.Origin.Used})) {
			launch.Origin.Trigger, launch.Origin.Times = nil, nil // as for a copy, below
		}
		return launch, cmp.Or(err, e.jobs.Need(ctx))
	}
	scope = scope.With("params", launch.Origin.Parameters)
	request, err := expression.Render(saved.Copy.Copy, scope)
	if err != nil {
		return nil, err
	}
	launch.Copy = &request
	launch.Origin.Trigger, launch.Origin.Times = nil, nil // or each copy of a loop over a burst would store all of its files
	return launch, cmp.Or(bindQueries(&request, scope), e.sources.Accept(&request))
}

// collect adds the definitions that a pipeline names, and theirs.
func (e *Engine) collect(ctx context.Context, d *spec.Definition, from, into map[string]*state.Saved) error {
	return eachUse(d, func(step *spec.Step, kind, name string) (err error) {
		saved, seen := into[name]
		if !seen {
			if saved, err = e.find(ctx, from, name); err != nil {
				return err
			}
		}
		if err := checkUse(step, kind, &saved.Definition); err != nil || seen {
			return err
		}
		into[name] = saved
		return e.collect(ctx, &saved.Definition, from, into)
	})
}

func (e *Engine) find(ctx context.Context, used map[string]*state.Saved, name string) (*state.Saved, error) {
	if saved := used[name]; saved != nil {
		return saved, nil
	}
	return e.store.Definition(ctx, name)
}

// scopeOf returns what a run's expressions can read, apart from its steps. It is the same after a restart.
func scopeOf(id string, origin *state.Origin, started time.Time) (scope expression.Scope, err error) {
	stored, err := expression.Decode([]byte(expression.Show(origin.Trigger)))
	trigger, _ := stored.(map[string]any)
	for _, name := range origin.Times {
		trigger[name] = parseTime(expression.Show(trigger[name]))
	}
	var parameters map[string]any
	if err == nil && origin.Parameters != nil {
		parameters, err = bind(origin.Definition.Starting().Parameters, origin.Parameters)
	}
	return expression.Scope{
		"vars": expression.Plain(origin.Definition.Vars), "trigger": trigger, "params": parameters,
		"run": map[string]any{"id": id, "name": origin.Definition.Name(), "started_at": started.UTC()},
	}.At(started), err
}

func bindQueries(request *spec.Copy, scope expression.Scope) (err error) {
	for i, entry := range request.Tables {
		if expression.In(entry.Query) {
			if request.Tables[i].Statement, err = scope.Statement(entry.Query); err != nil {
				return fmt.Errorf("query: %w", err)
			}
		}
	}
	return nil
}

// Run starts a saved definition at a user's request. Requests with one key that is not empty share one run.
func (e *Engine) Run(ctx context.Context, name, key string, request api.Start) (api.Run, error) {
	const longestKey = 200
	if len(key) > longestKey || strings.ContainsFunc(key, unicode.IsControl) || !utf8.ValidString(key) {
		return api.Run{}, fault.New(fault.Invalid, "an idempotency key is one line of at most %d bytes", longestKey).Fix("Shorten it.")
	}
	if key != "" {
		key = "api " + key
	}
	for {
		launch, err := e.Prepare(ctx, Start{Name: name, Key: key, Parameters: request.Parameters})
		if err != nil {
			return api.Run{}, err
		}
		if started, err := e.launch(ctx, launch, request); fault.KindOf(err) != fault.Stale {
			return started, err
		}
	}
}

// Try runs a definition without saving it. Its triggers are left aside.
func (e *Engine) Try(ctx context.Context, request api.Trial) (api.Run, error) {
	definition, err := checker{e}.settle(request.Definition)
	if err != nil {
		return api.Run{}, err
	}
	launch, err := e.prepare(ctx, &state.Saved{Definition: definition}, nil, Start{Parameters: request.Parameters})
	if err != nil {
		return api.Run{}, err
	}
	return e.launch(ctx, launch, request.Start)
}

func (e *Engine) launch(ctx context.Context, launch *state.Launch, request api.Start) (api.Run, error) {
	if err := adjust(launch, request); err != nil {
		return api.Run{}, err
	}
	launched, err := e.store.Launch(ctx, launch)
	if err != nil {
		return api.Run{}, err
	}
	if !launched.Repeated {
		e.log.Info("run queued", "run", launched.Run, "name", launch.Origin.Definition.Name())
	}
	return e.store.Run(ctx, launched.Run, 0)
}

// adjust applies to a copy what one run of it asks for.
func adjust(launch *state.Launch, request api.Start) error {
	job := launch.Copy
	switch {
	case len(request.Reload) == 0 && request.Capturing == spec.Capturing{} && request.Verify == nil:
		return nil
	case job == nil:
		return fault.New(fault.Invalid, "%s is a pipeline, and verify, --reload, --follow and --interval are for a copy", launch.Origin.Definition.Name()).
			Fix("Name one of its copies.")
	case request.Verify != nil:
		if launch.Key != "" { // keys are told apart by the name
			launch.Key = launch.Name + " " + launch.Key
		}
		launch.Name = "" // it is not one of the job's own runs: it neither waits for those, nor makes a trigger skip
	}
	return request.Adjust(job)
}
