// Package task does what the relay asks, as far as agent.yaml allows: copies, and look-ups of tables and rows.
package task

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"outflow/agent/choose"
	"outflow/agent/config"
	"outflow/agent/link"
	"outflow/agent/upload"
	"outflow/connectors/source"
	"outflow/connectors/source/files"
	"outflow/internal/backoff"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// Runner runs tasks. It is safe for concurrent use.
type Runner struct {
	Link   *link.Link
	Sender *upload.Sender
	Config interface {
		Current() (*config.Config, error)
	}
	// Memory, if set, is the budget that the settings' memory is reserved from.
	Memory *budget.Budget
	Log    *slog.Logger
	// Upkeep answers the tasks that are about the agent itself.
	Upkeep func(context.Context, spec.Upkeep) (any, error)

	resources resources
	watches   watches
	meter     meter
}

// errDeferred ends a lease that the relay has taken back for later.
var errDeferred = fault.New(fault.Stale, "another run is writing one of the tables")

// Run does a task and tells the relay how it ended, unless ctx or the lease ends first.
func (r *Runner) Run(ctx context.Context, request []byte, activity *Activity) {
	log := r.Log.With("run", activity.Lease.GetTask())
	stop := r.meter.start(activity)
	answer, failure := r.perform(ctx, request, activity, log)
	stop()
	if ctx.Err() == nil && fault.KindOf(failure) != fault.Stale {
		if failure != nil {
			log.Warn("task failed", "error", failure)
		}
		_, failure = link.Call(ctx, r.Link, wire.RelayClient.Finish, &wire.FinishRequest{Lease: activity.Lease, Failure: wire.NewFailure(failure), Answer: answer, Work: activity.Work()})
	}
	if failure != nil {
		log.Info("task stopped", "reason", failure)
	}
}

func (r *Runner) perform(ctx context.Context, request []byte, activity *Activity, log *slog.Logger) ([]byte, error) {
	task, err := spec.DecodeTask(request)
	if err != nil {
		return nil, err
	}
	var answer any
	switch {
	case task.Copy != nil:
		defer logCopy(log, task.Copy, activity)()
		return nil, (&copier{Runner: r, request: task.Copy, activity: activity, log: log}).run(ctx)
	case task.Upkeep != "":
		answer, err = r.Upkeep(ctx, task.Upkeep)
	case task.Lookup != nil:
		answer, err = r.lookUp(ctx, task.Lookup)
	case task.Feeds != nil:
		answer, err = r.feeds(ctx, task.Feeds)
	case task.Look != nil:
		answer, err = r.look(ctx, task.Look)
	case task.Tables != nil:
		answer, err = r.tables(ctx, task.Tables)
	case task.Browse != nil:
		answer, err = r.browse(ctx, task.Browse)
	case task.Advise != nil:
		answer, err = r.advise(ctx, task.Advise)
	case task.Preview != nil:
		answer, err = r.preview(ctx, task.Preview)
	}
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(answer)
	if len(encoded) > wire.MaxMessage/2 {
		return nil, fault.New(fault.Invalid, "the answer is larger than %d MiB", wire.MaxMessage/2>>20).Fix("Ask for fewer rows or tables.")
	}
	return encoded, err
}

// session is a connection under one version of agent.yaml.
type session struct {
	settings            *config.Config
	connection          *config.Connection
	source              source.Source
	catalog             *choose.Catalog // nil for a share
	share               *files.Source   // the source, if it is one
	memory, connections *budget.Budget
}

// open lists the connection's tables, trying for as long as patience if the server is away.
// The caller closes the session's source.
func (r *Runner) open(ctx context.Context, name string, patience time.Duration) (*session, error) {
	s := new(session)
	var err error
	if s.settings, err = r.Config.Current(); err != nil {
		return nil, err
	}
	if s.connection, err = s.settings.Connection(name); err != nil {
		return nil, err
	}
	if s.source, err = s.connection.Open(); err != nil {
		return nil, fmt.Errorf("connection %s: %w", name, err)
	}
	r.Sender.SetBandwidth(s.settings.Bandwidth.At(time.Now()))
	s.memory, s.connections = r.resources.budgets(s.settings, s.connection, r.Memory)
	if err := s.connections.Reserve(ctx, 1); err != nil {
		return nil, err
	}
	defer s.connections.Release(1)

	pause := backoff.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	for deadline := time.Now().Add(patience); ; {
		err := s.reach(ctx)
		if err == nil {
			return s, nil
		}
		if kind := fault.KindOf(err); kind != fault.Transient && kind != fault.Busy || time.Now().After(deadline) || pause.Wait(ctx) != nil {
			s.source.Close()
			return nil, err
		}
	}
}

func (s *session) reach(ctx context.Context) error {
	if s.share, _ = s.source.(*files.Source); s.share != nil {
		return s.share.Reach(ctx)
	}
	tables, err := s.source.Tables(ctx)
	s.catalog = choose.NewCatalog(tables, s.connection.Policy)
	return err
}

// snapshot opens a snapshot that cannot outlast the connection's max_snapshot_age.
func (s *session) snapshot(ctx context.Context, relations []source.Relation, readers int) (snapshot source.Snapshot, release func(), err error) {
	age := s.connection.MaxSnapshotAge
	ctx, cancel := context.WithTimeoutCause(ctx, age, fault.New(fault.Failed, "the snapshot was open for more than %s", age).
		Fix("An old snapshot keeps the source from cleaning up. Copy less in one run, or raise `max_snapshot_age` on the connection in agent.yaml."))
	if snapshot, err = s.source.Snapshot(ctx, relations, readers); err != nil {
		cancel()
		return nil, nil, err
	}
	return snapshot, func() { snapshot.Close(); cancel() }, nil
}
