// Package agent runs on site. It listens on nothing: it dials its relay, pulls tasks, and keeps their leases alive.
package agent

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"outflow/agent/config"
	"outflow/agent/link"
	"outflow/agent/task"
	"outflow/agent/upload"
	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/connectors/source"
	"outflow/internal/atomicfile"
	"outflow/internal/backoff"
	"outflow/internal/datadir"
	"outflow/internal/fault"
	"outflow/internal/version"
	"outflow/protocol/wire"
)

const (
	copySlots, lookupSlots = 4, 2
	// Heartbeats carry progress and bring cancellations, so they are frequent while there is work.
	busyBeat, idleBeat = 500 * time.Millisecond, 5 * time.Second
)

// Enrol gives the agent in dir an identity, and an agent.yaml if it has none.
func Enrol(ctx context.Context, dir, token string) (*identity.Identity, error) {
	parsed, err := trust.ParseJoinToken(token)
	if err != nil {
		return nil, err
	}
	dir, release, err := datadir.Claim(dir, "agent")
	if err != nil {
		return nil, err
	}
	defer release()
	if err := atomicfile.Create(filepath.Join(dir, config.FileName), strings.NewReader(config.Example), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return link.Enrol(ctx, dir, parsed)
}

// Options configure an agent.
type Options struct {
	Dir     string
	Sources map[string]source.Opener // by URL scheme
	Log     *slog.Logger
	// LimitMemory, if set, is told the memory budget at the start and whenever it changes.
	LimitMemory func(bytes int64)
	// Ready, if set, is called once the agent has started, whether or not the relay can be reached.
	Ready func()
	// Alive, if set, is called at least once a minute for as long as the agent's main loop turns.
	Alive func()
}

type agent struct {
	Options
	runner *task.Runner

	mu    sync.Mutex
	tasks map[*task.Activity]context.CancelCauseFunc
}

// Run works until ctx ends or the agent is revoked. Runs in hand are taken up again after a restart.
func Run(ctx context.Context, o Options) error {
	dir, release, err := datadir.Claim(o.Dir, "agent")
	if err != nil {
		return err
	}
	defer release()
	id, err := identity.Load(dir)
	if err != nil {
		return err
	}
	watcher := &config.Watcher{Dir: dir, Sources: o.Sources, Log: o.Log}
	defer watcher.Close()
	if _, err := watcher.Current(); err != nil {
		return err
	}
	relay, err := link.New(id)
	if err != nil {
		return err
	}
	defer relay.Close()
	a := &agent{
		Options: o, tasks: map[*task.Activity]context.CancelCauseFunc{},
		runner: &task.Runner{Link: relay, Sender: upload.NewSender(relay), Config: watcher, Log: o.Log},
	}
	o.Log.Info("agent starting", "agent", id.Agent(), "relay", id.Relay, "version", version.Version)

	if o.Ready != nil {
		o.Ready()
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.beat(ctx) })
	group.Go(func() error { return a.pull(ctx, wire.Slot_SLOT_COPY, copySlots) })
	group.Go(func() error { return a.pull(ctx, wire.Slot_SLOT_LOOKUP, lookupSlots) })
	group.Go(func() error { relay.KeepCertified(ctx, o.Log); return nil })
	return group.Wait()
}

// pull takes a task whenever one of its slots is free.
func (a *agent) pull(ctx context.Context, slot wire.Slot, slots int) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	taken := make(chan struct{}, slots)
	pause := backoff.Backoff{First: 20 * time.Millisecond, Max: time.Second}
	for {
		select {
		case taken <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		var reply *wire.PullResponse
		err := a.runner.Link.Once(func(client wire.RelayClient) (err error) {
			reply, err = client.Pull(ctx, &wire.PullRequest{Slot: slot, Held: a.held()})
			return err
		})
		switch {
		case fault.KindOf(err) == fault.Revoked:
			return err
		case err != nil: // the heartbeat logs why
			_ = pause.Wait(ctx)
		default:
			pause.Reset()
		}
		if reply.GetLease() == nil {
			<-taken
			continue
		}
		activity := &task.Activity{Lease: reply.GetLease()}
		taskCtx, done := a.hold(ctx, activity)
		running.Go(func() {
			a.runner.Run(taskCtx, reply.GetTask(), activity)
			done()
			<-taken
		})
	}
}

func (a *agent) hold(ctx context.Context, activity *task.Activity) (taskCtx context.Context, done func()) {
	taskCtx, cancel := context.WithCancelCause(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tasks[activity] = cancel
	return taskCtx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.tasks, activity)
		cancel(nil)
	}
}

func (a *agent) held() (ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for activity := range a.tasks {
		ids = append(ids, activity.Lease.GetTask())
	}
	return ids
}

// beat sends heartbeats, and logs each change in the state of the link and of agent.yaml once.
func (a *agent) beat(ctx context.Context) error {
	host, _ := os.Hostname() // only for display
	linkState := condition{log: a.Log, good: "connected to the relay", bad: "no contact with the relay; trying on"}
	fileState := condition{log: a.Log, good: config.FileName + " is in force", bad: config.FileName + " is not valid; no work is done until it is"}
	var applied *config.Config
	var lastBeat time.Time
	for more := true; more; more = backoff.Sleep(ctx, busyBeat) == nil {
		if a.Alive != nil {
			a.Alive()
		}
		settings, err := a.runner.Config.Current()
		if fileState.set(err); err == nil && settings != applied {
			applied, lastBeat = settings, time.Time{}
			if a.runner.Sender.SetBandwidth(settings.Bandwidth.At(time.Now())); a.LimitMemory != nil {
				a.LimitMemory(settings.Memory)
			}
		}
		request := &wire.HeartbeatRequest{Version: version.Version, Host: wire.Clip(host), Activities: a.activities()}
		if len(request.GetActivities()) == 0 && time.Since(lastBeat) < idleBeat {
			continue
		}
		if applied != nil {
			request.Connections = applied.Names()
		}
		switch err = a.heartbeat(ctx, request); {
		case fault.KindOf(err) == fault.Revoked:
			return err
		case err == nil:
			lastBeat = time.Now()
		}
		if ctx.Err() == nil {
			linkState.set(err)
		}
	}
	return nil
}

func (a *agent) activities() (reports []*wire.Activity) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for activity := range a.tasks {
		reports = append(reports, activity.Report())
	}
	return reports
}

func (a *agent) heartbeat(ctx context.Context, request *wire.HeartbeatRequest) error {
	ctx, cancel := context.WithTimeout(ctx, link.CallTimeout)
	defer cancel()
	return a.runner.Link.Once(func(client wire.RelayClient) error {
		reply, err := client.Heartbeat(ctx, request)
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, ended := range reply.GetCancel() {
			for activity, stop := range a.tasks {
				if proto.Equal(activity.Lease, ended) {
					stop(fault.New(fault.Stale, "the relay has cancelled the task, or given it to another"))
				}
			}
		}
		return err
	})
}

// condition logs when something goes wrong, goes wrong in a new way, or is well again.
type condition struct {
	log       *slog.Logger
	good, bad string
	last      string
}

func (c *condition) set(err error) {
	now := c.good
	if err != nil {
		now = err.Error()
	}
	switch {
	case now == c.last:
	case err == nil:
		c.log.Info(c.good)
	default:
		c.log.Warn(c.bad, "error", err)
	}
	c.last = now
}
