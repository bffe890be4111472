package state

import (
	"context"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
)

// Drive is a relay's lease on a pipeline's run. Changes under a lease that has been replaced are fault.Stale.
type Drive struct {
	Run   string
	Lease int64
}

// Driven is all that is known of a pipeline's run.
type Driven struct {
	Drive
	Origin Origin
	// OpenedAt is when it was last let start, after any wait or retry.
	CreatedAt, OpenedAt time.Time
	Cancelled           bool
	// Retried is the tick before which failed steps are to be done again.
	Retried int64
	Steps   []*Step
}

func driveTopic(run string) string { return "drive " + run }

// TakeDrive leases a pipeline's run. It returns nil if the run is not open, or has a driver.
func (s *Store) TakeDrive(ctx context.Context, run string) (driven *Driven, err error) {
	err = s.write(ctx, func(t *tx) error {
		driven = &Driven{Drive: Drive{Run: run}}
		var body string
		var created, opened, cancelled int64
		if !t.one(`UPDATE launches SET lease = lease + 1, expires_at = $1 WHERE run = $2 AND phase = 'open' AND expires_at < $3
				RETURNING lease, opened_at, cancelled, retried, body`,
			[]any{t.now + LeaseTime.Microseconds(), run, t.now}, &driven.Lease, &opened, &cancelled, &driven.Retried, &body) {
			driven = nil
			return nil
		}
		t.one("UPDATE runs SET status = $1 WHERE id = $2 RETURNING created_at", []any{string(api.Running), run}, &created)
		driven.CreatedAt = moment(created)
		t.decodeExact(body, &driven.Origin)
		driven.OpenedAt, driven.Cancelled, driven.Steps = moment(opened), cancelled != 0, t.steps(run, "outputs, note")
		return nil
	})
	return driven, err
}

func (t *tx) checkDrive(d Drive) (cancelled bool, err error) {
	if !t.one("SELECT cancelled FROM launches WHERE run = $1 AND lease = $2 AND phase = 'open'", []any{d.Run, d.Lease}, &cancelled) {
		return false, fault.New(fault.Stale, "lease %d on run %s has ended", d.Lease, d.Run)
	}
	return cancelled, nil
}

func (s *Store) drive(ctx context.Context, d Drive, change func(*tx) error) error {
	return s.write(ctx, func(t *tx) error {
		if _, err := t.checkDrive(d); err != nil {
			return err
		}
		return change(t)
	})
}

// KeepDrive makes a lease last for some more time, which is 0 to give it up.
func (s *Store) KeepDrive(ctx context.Context, d Drive, more time.Duration) error {
	return s.drive(ctx, d, func(t *tx) error {
		t.exec("UPDATE launches SET expires_at = $1 WHERE run = $2", t.now+more.Microseconds(), d.Run)
		return nil
	})
}

// AwaitCancel waits up to patience for someone to cancel the run.
func (s *Store) AwaitCancel(ctx context.Context, d Drive, patience time.Duration) (cancelled bool, err error) {
	err = s.signals.await(ctx, driveTopic(d.Run), patience, func() (bool, error) {
		err := s.read(ctx, func(t *tx) (err error) {
			cancelled, err = t.checkDrive(d)
			return err
		})
		return cancelled, err
	})
	return cancelled, err
}

// EndDrive gives a pipeline's run its final status.
func (s *Store) EndDrive(ctx context.Context, d Drive, status api.Status, failure string, outputs map[string]any) error {
	return s.drive(ctx, d, func(t *tx) error {
		t.exec("UPDATE launches SET outputs = $1 WHERE run = $2", t.encode(outputs), d.Run)
		t.endPipeline(d.Run, status, failure)
		return nil
	})
}

func (t *tx) endPipeline(run string, status api.Status, failure string) {
	t.exec("UPDATE runs SET status = $1, error = $2, ended_at = $3 WHERE id = $4", string(status), storable(failure), t.now, run)
	t.account(t.forebears(run), nil)
	t.ended(run, status)
	t.topics = append(t.topics, taskTopic(run))
}

// CancelPipeline asks a run's driver to stop it, or ends a run that is still held.
func (s *Store) CancelPipeline(ctx context.Context, run string) error {
	return s.change(ctx, func(t *tx) {
		for _, phase := range t.strings("UPDATE launches SET cancelled = 1 WHERE run = $1 AND phase <> 'ended' RETURNING phase", run) {
			if phase == "held" {
				t.endPipeline(run, api.Cancelled, "")
			}
		}
		t.topics = append(t.topics, driveTopic(run))
	})
}

func (t *tx) heldFor(run string) string {
	for _, name := range t.strings("SELECT name FROM launches WHERE run = $1 AND phase = 'held'", run) {
		return earlierRuns(name)
	}
	return ""
}

// addLaunch adds what is known of a run's start, and its steps.
func (t *tx) addLaunch(run *api.Run, view View) {
	var body, outputs string
	if !t.one("SELECT body, outputs FROM launches WHERE run = $1", []any{run.ID}, &body, &outputs) {
		return
	}
	var origin struct {
		Version    int64          `json:"version"`
		Parameters map[string]any `json:"parameters"`
		StartedBy  string         `json:"started_by"`
	}
	t.decodeExact(body, &origin)
	t.decodeExact(outputs, &run.Outputs)
	run.Version, run.Parameters, run.StartedBy = origin.Version, origin.Parameters, origin.StartedBy
	shown := "CASE WHEN length(outputs) < 1024 THEN outputs ELSE 'null' END"
	if run.Status.Ended() {
		shown = "outputs"
	}
	run.Steps = t.viewSteps(run.ID, shown, view)
}
