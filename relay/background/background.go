// Package background runs the relay's durable jobs, which is River's work, and the duties of the relay that leads.
// That is a turn in the state, since River takes some 20 seconds to replace a leader that was killed.
//
// A job only hands a run to a relay, which then holds it by a lease in the state. So jobs are short and may
// be repeated, and nothing waits for River to rescue one that was killed.
package background

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/relay/state"
)

const (
	// pollInterval finds the jobs that other relays have queued. This relay's own wake it at once.
	pollInterval   = 2 * time.Second
	orphanInterval = 2 * time.Second
)

// Driver is River's way to the state's database.
type Driver = riverdriver.Driver[*sql.Tx]

// Jobs is a relay's share of the background work. It costs nothing until Need is called.
type Jobs struct {
	// Drive takes over a pipeline's run, unless that has a driver, and returns at once.
	Drive func(ctx context.Context, run string) error

	store  *state.Store
	driver localDriver
	log    *slog.Logger
	life   context.Context
	leadership

	starting sync.Mutex
	client   atomic.Pointer[river.Client[*sql.Tx]]
}

// New becomes the store's queue. Its work goes on until life ends.
func New(life context.Context, store *state.Store, log *slog.Logger) *Jobs {
	var driver Driver = riversqlite.New(store.Database())
	if store.Shared() {
		driver = riverdatabasesql.New(store.Database())
	}
	j := &Jobs{store: store, driver: localDriver{driver, make(bell, 1)}, log: log, life: life}
	j.Lead(j.findOrphans)
	store.Queue = j
	return j
}

// Resume starts the work if an earlier life of the relay has left any, or other relays may make some.
func (j *Jobs) Resume(ctx context.Context) error {
	if needs, err := j.store.NeedsQueue(ctx); !needs && !j.store.Shared() {
		return err
	}
	return j.Need(ctx)
}

// Need starts the work, unless that has happened. It must not be called inside a transaction.
func (j *Jobs) Need(ctx context.Context) error {
	j.starting.Lock()
	defer j.starting.Unlock()
	if j.client.Load() != nil {
		return nil
	}
	if err := errors.Join(j.life.Err(), ctx.Err()); err != nil {
		return fault.New(fault.Transient, "the relay is stopping: %w", err)
	}
	if err := j.start(j.life); err != nil {
		return fault.New(fault.Transient, "starting the relay's background work: %w", err)
	}
	return nil
}

func (j *Jobs) start(ctx context.Context) error {
	log := slog.New(warnings{j.log.Handler(), j.life})
	migrator, err := rivermigrate.New(j.driver.Driver, &rivermigrate.Config{Logger: log})
	if err != nil {
		return err
	}
	if err := j.store.Migrating(ctx, func(ctx context.Context) error {
		_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	}); err != nil {
		return err
	}
	if !j.store.Shared() { // whoever led or drove before is gone, so there is no lease to wait out
		_, err := j.store.Database().ExecContext(ctx, "DELETE FROM river_leader")
		if err := errors.Join(err, j.store.ForgetDrivers(ctx)); err != nil {
			return err
		}
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[drive]) error { return j.Drive(ctx, job.Args.Run) }))
	client, err := river.NewClient(j.driver, &river.Config{
		Logger: log, Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 16}},
		FetchCooldown: time.Millisecond, FetchPollInterval: pollInterval, MaxAttempts: 1, // findOrphans tries again
		CompletedJobRetentionPeriod: time.Minute, DiscardedJobRetentionPeriod: time.Hour, ReindexerSchedule: river.NeverSchedule(),
	})
	if err != nil {
		return err
	}
	j.client.Store(client) // the leader's duties may use it before Start returns
	if err := client.Start(ctx); err != nil {
		j.client.Store(nil)
		return err
	}
	j.onDuty.Go(func() { j.store.Alone(j.life, "leader", j.serve) })
	if err := j.store.EnqueueOrphans(ctx); err != nil {
		j.log.Warn("resuming pipelines", "error", err)
	}
	return nil
}

// Wait returns once life has ended and the work has stopped.
func (j *Jobs) Wait() {
	<-j.life.Done()
	j.starting.Lock()
	defer j.starting.Unlock()
	if client := j.client.Load(); client != nil {
		<-client.Stopped()
	}
	j.onDuty.Wait()
}

// drive is the job of finding a relay for a pipeline's run.
type drive struct {
	Run string `json:"run"`
}

func (drive) Kind() string { return "drive" }

// Enqueue implements state.Queue.
func (j *Jobs) Enqueue(ctx context.Context, tx *sql.Tx, run string) error {
	client := j.client.Load()
	if client == nil {
		return fmt.Errorf("run %s cannot start before the background work has", run)
	}
	_, err := client.InsertTx(ctx, tx, drive{run}, nil)
	return err
}

// Wake implements state.Queue.
func (j *Jobs) Wake() { j.driver.bell.ring() }

func (j *Jobs) findOrphans(ctx context.Context) {
	for backoff.Sleep(ctx, orphanInterval) == nil {
		if err := j.store.EnqueueOrphans(ctx); err != nil && ctx.Err() == nil {
			j.log.Warn("looking for pipelines without a relay", "error", err)
		}
	}
}

// warnings keeps River's routine, and its complaints about being stopped, out of the relay's log.
type warnings struct {
	slog.Handler
	life context.Context
}

func (w warnings) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.life.Err() == nil
}
