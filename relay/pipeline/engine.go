package pipeline

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/background"
	"outflow/relay/run"
	"outflow/relay/state"
)

// Sources is what the engine needs of the layer above it.
type Sources interface {
	// Accept checks a copy against relay.yaml, and completes it.
	Accept(request *spec.Copy) error
	// LookUp has an agent read rows.
	LookUp(ctx context.Context, request *spec.Lookup) (api.Preview, error)
	// RemoveFeeds returns those that were there.
	RemoveFeeds(ctx context.Context, from spec.From, names ...string) ([]api.Feed, error)
}

// Engine is safe for concurrent use.
type Engine struct {
	// Kinds has the kinds of step by name. It is complete before the relay serves.
	Kinds map[string]Kind

	store   *state.Store
	runs    *run.Runs
	jobs    *background.Jobs
	sources Sources
	log     *slog.Logger
	life    context.Context
	drivers sync.WaitGroup
}

// New returns an engine that drives runs until life ends.
func New(life context.Context, runs *run.Runs, jobs *background.Jobs, sources Sources) *Engine {
	e := &Engine{store: runs.Store, runs: runs, jobs: jobs, sources: sources, log: runs.Log, life: life}
	e.Kinds = map[string]Kind{"lookup": plain(e.lookup), "list": plain(e.list), "set": plain(set), "wait": plain(wait), "fail": plain(fail)}
	jobs.Drive = e.adopt
	return e
}

// Wait returns once life has ended, and every run has been left for the next relay to continue.
func (e *Engine) Wait() {
	e.jobs.Wait()
	e.drivers.Wait()
}

func (e *Engine) adopt(ctx context.Context, id string) error {
	driven, err := e.store.TakeDrive(ctx, id)
	if err == nil && driven != nil {
		e.drivers.Go(func() { e.drive(driven) })
	}
	return err
}

// cancelPatience is how long a request to cancel waits for the steps to stop.
const cancelPatience = 10 * time.Second

// Cancel stops a run of either kind, and returns it. One that has ended stays as it is.
func (e *Engine) Cancel(ctx context.Context, id string) (api.Run, error) {
	current, err := e.store.Run(ctx, id, 0)
	if err != nil || current.Status.Ended() {
		return current, err
	}
	if current.Kind == spec.KindPipeline {
		if err := e.store.CancelPipeline(ctx, id); err != nil {
			return api.Run{}, err
		}
		return e.store.Run(ctx, id, cancelPatience)
	}
	if err := e.runs.Stop(ctx, id, api.Cancelled, nil); err != nil {
		return api.Run{}, err
	}
	return e.store.Run(ctx, id, 0)
}

// Retry continues a run from what failed. See state.Store.Retry.
func (e *Engine) Retry(ctx context.Context, id string) (api.Run, error) {
	current, err := e.store.Run(ctx, id, 0)
	if err == nil && current.Kind == spec.KindPipeline {
		err = e.jobs.Need(ctx)
	}
	if err != nil {
		return api.Run{}, err
	}
	next, err := e.store.Retry(ctx, id, run.NewID())
	if err != nil {
		return api.Run{}, err
	}
	e.log.Info("run retried", "run", id, "as", next)
	return e.store.Run(ctx, next, 0)
}
