package state

import (
	"context"
	"slices"
	"time"

	"outflow/protocol/api"
)

// Step is how far one step of a run has come.
type Step struct {
	api.Step
	// Order is its place in the definition, and in the loops around it.
	Order []int `json:"order"`
	// Tick orders the changes to a run's steps, whatever the clock does. Began is the tick of the latest try's start.
	Tick  int64 `json:"-"`
	Began int64 `json:"began,omitempty"`
	// Try names the try that is under way, and is empty between tries.
	Try string `json:"try,omitempty"`
	// Failures counts the tries that have used up retries.
	Failures  int       `json:"failures,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Earlier are the children of earlier tries, whose work the next one continues.
	Earlier []string `json:"earlier,omitempty"`
	Note    string   `json:"-"`
}

// steps returns a run's steps in order. Large is SQL for their outputs and their note.
func (t *tx) steps(run, large string) []*Step {
	return t.stepsAmong("steps WHERE run = $1", large, run)
}

// stepsAmong takes SQL for the table of steps, with whatever narrows it.
func (t *tx) stepsAmong(from, large string, args ...any) (steps []*Step) {
	var tick int64
	var body, outputs, note string
	t.each("SELECT tick, steps.body, "+large+" FROM "+from, args, []any{&tick, &body, &outputs, &note}, func() {
		step := &Step{Tick: tick, Note: note}
		t.decode(body, step)
		if outputs != "null" {
			t.decodeExact(outputs, &step.Outputs)
		}
		steps = append(steps, step)
	})
	slices.SortFunc(steps, func(a, b *Step) int { return slices.Compare(a.Order, b.Order) })
	return steps
}

func (t *tx) saveStep(run string, step Step) {
	outputs := t.encode(step.Outputs)
	step.Outputs = nil
	t.exec(`INSERT INTO steps (`+stepColumns+`, run, path, tick, body, outputs, note) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (run, path) DO UPDATE SET status = $1, place = $2, defined_as = $3, tick = $6, body = $7, outputs = $8, note = $9`,
		stepValues(&step, run, step.Name, step.Tick, t.encode(step), outputs, step.Note)...)
}

// StepChange is what one transaction does for a run's steps.
type StepChange struct {
	Steps []Step
	// Forget is the path of a loop whose inner steps are void.
	Forget string
	// Launch starts a step's child, and Reopen continues a child pipeline that failed.
	Launch *Launch
	Reopen string
}

// SaveSteps stores a change.
func (s *Store) SaveSteps(ctx context.Context, d Drive, change StepChange) error {
	return s.drive(ctx, d, func(t *tx) error {
		if change.Forget != "" {
			const inside = " WHERE run = $1 AND substr(path, 1, length(CAST($2 AS TEXT))) = $2"
			t.exec("DELETE FROM steps"+inside, d.Run, change.Forget+"[")
			t.exec("DELETE FROM step_logs"+inside, d.Run, change.Forget+"[")
		}
		for _, step := range change.Steps {
			t.saveStep(d.Run, step)
		}
		if change.Reopen != "" {
			t.reopen(change.Reopen)
		}
		// The change may be repeated after an unclear outcome.
		if change.Launch != nil && len(t.strings("SELECT id FROM runs WHERE id = $1", change.Launch.Run)) == 0 {
			_, err := t.launch(change.Launch)
			return err
		}
		return nil
	})
}

// SaveLog replaces a step's log.
func (s *Store) SaveLog(ctx context.Context, d Drive, path, text string) error {
	return s.drive(ctx, d, func(t *tx) error {
		t.exec("INSERT INTO step_logs (run, path, body) VALUES ($1, $2, $3) ON CONFLICT (run, path) DO UPDATE SET body = excluded.body", d.Run, path, storable(text))
		return nil
	})
}

// Logs returns the logs of a run's steps, in their order, or that of the step at a path.
func (s *Store) Logs(ctx context.Context, run, path string) (logs []api.StepLog, err error) {
	err = s.read(ctx, func(t *tx) error {
		logs = []api.StepLog{}
		if len(t.strings("SELECT id FROM runs WHERE id = $1", run)) == 0 {
			return unknownRun(run)
		}
		if path != "" {
			for _, text := range t.strings("SELECT body FROM step_logs WHERE run = $1 AND path = $2", run, path) {
				logs = append(logs, api.StepLog{Step: path, Text: text})
			}
			return nil
		}
		// CROSS JOIN has SQLite start from the logs, which may be far fewer.
		const logged = "step_logs CROSS JOIN steps WHERE step_logs.run = $1 AND steps.run = $1 AND steps.path = step_logs.path"
		for _, step := range t.stepsAmong(logged, "'null', step_logs.body", run) {
			logs = append(logs, api.StepLog{Step: step.Name, Text: step.Note})
		}
		return nil
	})
	return logs, err
}
