package state

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Turn is what a window trigger does next.
type Turn struct {
	// Ready says that the window Number can start now, for its Try-th time.
	Ready  bool
	Number int64
	Try    int
	// Continues is the run that it takes up from what failed, or empty if it needs a new one.
	Continues string
	// Otherwise Due is when to ask again, or zero if only the end of a run, or a user, can change the answer.
	Due        time.Time
	WaitingFor string
}

// Key names the try among its definition's launches.
func (u Turn) Key(trigger *Trigger) string {
	return fmt.Sprint("window ", trigger.ID, " ", u.Number, " ", u.Try)
}

// retried selects a window whose last run `outflow runs retry` has taken up. $2 is the definition.
const retried = "w.idempotency IN (SELECT idempotency FROM launches WHERE name = $2 AND phase <> 'ended')"

// WindowTurn returns the oldest window that can start.
func (s *Store) WindowTurn(ctx context.Context, trigger *Trigger) (turn Turn, err error) {
	err = s.read(ctx, func(t *tx) error {
		turn, err = t.windowTurn(trigger)
		return err
	})
	return turn, err
}

func (t *tx) windowTurn(trigger *Trigger) (turn Turn, err error) {
	windows, err := trigger.Spec.Windows()
	if err != nil {
		return turn, err
	}
	var running int
	t.one(`SELECT count(*) FROM launches JOIN trigger_windows w ON w.idempotency = launches.idempotency
		WHERE trigger_id = $1 AND name = $2 AND phase <> 'ended'`, []any{trigger.ID, trigger.Definition}, &running)
	if running >= cmp.Or(trigger.Spec.Concurrency, 1) {
		return Turn{WaitingFor: "a running window to end"}, nil
	}

	queued := "FROM trigger_windows w WHERE trigger_id = $1 AND status = 'queued' AND number < $3 AND NOT " + retried
	if trigger.Spec.AfterPrevious {
		queued += " AND NOT EXISTS (SELECT 1 FROM trigger_windows WHERE trigger_id = $1 AND number = w.number - 1 AND status <> 'succeeded')"
	}
	args := []any{trigger.ID, trigger.Definition, windows.Total}
	var run string
	var failures int
	if t.one("SELECT number, tries + 1, run, failures "+queued+" AND due_at <= $4 ORDER BY number LIMIT 1", append(args, t.now), &turn.Number, &turn.Try, &run, &failures) {
		if turn.Ready = true; t.canContinue(run, failures > 0) {
			turn.Continues = run
		}
		return turn, nil
	}
	var retryAt int64
	t.one("SELECT COALESCE(min(due_at), 0) "+queued, args, &retryAt)
	turn.Due = moment(retryAt)

	var previous api.Status
	switch due := windows.Due(trigger.Window); {
	case trigger.Window >= windows.Total:
	case trigger.Spec.AfterPrevious && t.one("SELECT status FROM trigger_windows WHERE trigger_id = $1 AND number = $2 AND status <> 'succeeded'",
		[]any{trigger.ID, trigger.Window - 1}, &previous):
		turn.WaitingFor = fmt.Sprintf("the window from %s (%s) to succeed", windows.At(trigger.Window-1).Format(time.RFC3339), previous)
	case !due.After(moment(t.now)):
		return Turn{Ready: true, Number: trigger.Window, Try: 1}, nil
	case turn.Due.IsZero() || due.Before(turn.Due):
		turn.Due = due
	}
	return turn, nil
}

// canContinue reports whether a window's next try should keep what its last run got done, which an append must not
// get twice. A user who has changed the definition, or one that it names, and asks for the window again gets a new run.
func (t *tx) canContinue(run string, automatic bool) bool {
	var origin Origin
	var body string
	var version int64
	if !t.one(`SELECT launches.body, version FROM runs JOIN launches ON run = id JOIN definitions ON definitions.name = launches.name
			WHERE id = $1 AND status IN ('failed', 'cancelled')`, []any{run}, &body, &version) {
		return false
	}
	t.decode(body, &origin)
	changed := origin.Version != version
	for name, used := range origin.Used {
		changed = changed || len(t.strings("SELECT name FROM definitions WHERE name = $1 AND version = $2", name, used.Version)) == 0
	}
	return automatic || !changed
}

// ContinueWindow takes up the run that a turn continues. If that is a copy's, it goes on under the id next.
func (s *Store) ContinueWindow(ctx context.Context, trigger *Trigger, turn Turn, next string) error {
	return s.advance(ctx, trigger, nil, func(t *tx, progress *Progress) error {
		if err := t.checkTurn(trigger, turn); err != nil {
			return err
		}
		run, err := t.retry(turn.Continues, next)
		t.exec("UPDATE trigger_windows SET status = 'running', due_at = 0, tries = $1, run = $2 WHERE trigger_id = $3 AND number = $4", turn.Try, run, trigger.ID, turn.Number)
		progress.LastRun, progress.LastFired = run, moment(t.now)
		return err
	})
}

func (t *tx) checkTurn(trigger *Trigger, turn Turn) error {
	current, err := t.windowTurn(trigger)
	if err == nil && current != turn {
		return errTriggerMoved
	}
	return err
}

// StartWindow is Advance for a window whose turn it is. The launch has the turn's Key.
func (s *Store) StartWindow(ctx context.Context, trigger *Trigger, turn Turn, l *Launch) error {
	return s.advance(ctx, trigger, l, func(t *tx, progress *Progress) error {
		if err := t.checkTurn(trigger, turn); err != nil {
			return err
		}
		t.exec(`INSERT INTO trigger_windows (trigger_id, number, status, tries, run, idempotency) VALUES ($1, $2, 'running', $3, $4, $5)
			ON CONFLICT (trigger_id, number) DO UPDATE SET status = 'running', due_at = 0, tries = excluded.tries, run = excluded.run, idempotency = excluded.idempotency`,
			trigger.ID, turn.Number, turn.Try, l.Run, l.Key)
		progress.Window = max(progress.Window, turn.Number+1)
		return nil
	})
}

func (t *tx) windowEnded(definition, key, run string, status api.Status) {
	var id, body string
	var number, due int64
	var failures int
	if key == "" || !t.one(`SELECT id, body, number, failures FROM trigger_windows JOIN triggers ON id = trigger_id WHERE idempotency = $1 AND definition = $2`,
		[]any{key, definition}, &id, &body, &number, &failures) {
		return
	}
	if status == api.Failed {
		var trigger spec.Trigger
		t.decode(body, &trigger)
		if failures++; failures <= trigger.Retries {
			status, due = api.Queued, t.now+trigger.Pause().Microseconds()
		}
	}
	t.exec("UPDATE trigger_windows SET status = $1, due_at = $2, failures = $3, run = $4 WHERE trigger_id = $5 AND number = $6",
		string(status), due, failures, run, id, number)
}

// Requeue has the windows from first up to last run again, if they have ended, and returns how many those are.
func (s *Store) Requeue(ctx context.Context, trigger *Trigger, first, last int64, onlyFailed bool) (count int64, err error) {
	ended := "'failed', 'cancelled'"
	if !onlyFailed {
		ended += ", 'succeeded'"
	}
	err = s.change(ctx, func(t *tx) {
		count = t.exec(`UPDATE trigger_windows AS w SET status = 'queued', due_at = $3, failures = 0
			WHERE trigger_id = $1 AND number >= $4 AND number < $5 AND status IN (`+ended+`) AND NOT `+retried,
			trigger.ID, trigger.Definition, t.now, first, last)
		t.topics = append(t.topics, triggersOfTopic(trigger.Definition))
	})
	return count, err
}

const shownStatus = "CASE WHEN " + retried + " THEN 'running' ELSE w.status END"

// unsettled lets the index pass over the windows that have succeeded, which are nearly all, and are never retried.
const unsettled = " AND w.status IN ('queued', 'running', 'failed', 'cancelled')"

// Windows returns windows that have had a run and are numbered below before, newest first. Status may be empty.
func (s *Store) Windows(ctx context.Context, trigger *Trigger, status api.Status, before int64, limit int) (listed []api.Window, err error) {
	windows, err := trigger.Spec.Windows()
	if err != nil {
		return nil, err
	}
	err = s.look(ctx, func(t *tx) {
		var row api.Window
		var number, due int64
		chosen := "trigger_id = $1 AND number < $3"
		if status != "" && status != api.Succeeded {
			chosen += unsettled
		}
		t.each(`SELECT number, `+shownStatus+`, due_at, tries, run, COALESCE(error, '') FROM trigger_windows w LEFT JOIN runs ON id = run
			WHERE `+chosen+` AND $4 IN ('', `+shownStatus+`) ORDER BY number DESC LIMIT $5`,
			[]any{trigger.ID, trigger.Definition, before, string(status), limit}, []any{&number, &row.Status, &due, &row.Tries, &row.Run, &row.Error}, func() {
				if row.Start, row.End, row.Due = windows.At(number), windows.At(number+1), nil; row.Status == api.Queued {
					row.Due = new(moment(due).In(row.Start.Location()))
				}
				listed = append(listed, row)
			})
	})
	return listed, err
}

// CountWindows counts the windows that have had a run, by status.
func (s *Store) CountWindows(ctx context.Context, trigger *Trigger) (map[api.Status]int64, error) {
	counts := map[api.Status]int64{}
	return counts, s.look(ctx, func(t *tx) {
		var status api.Status
		var count, succeeded int64
		t.one("SELECT coalesce(max(number), -1) + 1 FROM trigger_windows WHERE trigger_id = $1", []any{trigger.ID}, &succeeded) // no number is left out
		t.each("SELECT "+shownStatus+", count(*) FROM trigger_windows w WHERE trigger_id = $1"+unsettled+" GROUP BY 1",
			[]any{trigger.ID, trigger.Definition}, []any{&status, &count}, func() { counts[status], succeeded = count, succeeded-count })
		if succeeded > 0 {
			counts[api.Succeeded] = succeeded
		}
	})
}
