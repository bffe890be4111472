// Package relay puts a relay together in its data folder, and serves agents and the API.
package relay

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"outflow/certs/authority"
	"outflow/certs/trust"
	"outflow/internal/datadir"
	"outflow/relay/access"
	"outflow/relay/background"
	"outflow/relay/commit"
	"outflow/relay/destination"
	"outflow/relay/gateway"
	"outflow/relay/pipeline"
	"outflow/relay/run"
	"outflow/relay/service"
	"outflow/relay/state"
)

// Options are what the command line says.
type Options struct {
	Dir string
	// Listen is where agents are served, and Advertise the address that they are told to dial, or several with commas between.
	Listen, Advertise string
	APIListen         string
	Connectors        destination.Connectors
	Log               *slog.Logger
	// Agent runs the built-in agent until the context ends.
	Agent func(context.Context, BuiltIn) error
	// Ready is called once the relay is about to serve.
	Ready func(context.Context, Running) error
}

// Running describes a relay that has started.
type Running struct {
	Advertise string
	APIURL    string
	// Authority is set if the API is served with TLS.
	Authority trust.Fingerprint
	Memory    int64
	Store     *state.Store
	// Routes are all that the API's listener serves, but for what /openapi.json describes.
	Routes []access.Route
}

// relay is what one has opened, before it listens.
type relay struct {
	folder
	log          *slog.Logger
	destinations *destination.Set
	sources      map[string]Source
	store        *state.Store
	steps        *steps
	monitor      *monitor
}

// Run serves until ctx ends.
func Run(ctx context.Context, o Options) error {
	dir, release, err := datadir.Claim(o.Dir, "relay")
	if err != nil {
		return err
	}
	defer release()
	config, err := loadConfig(dir)
	if err != nil {
		return err
	}
	r := &relay{log: o.Log}
	if r.folder, err = openFolder(dir, config, o.Log); err != nil {
		return err
	}
	defer r.close()
	if r.destinations, err = destination.Open(config.Destinations, o.Connectors, dir, r.secrets); err != nil {
		return err
	}
	if r.sources, err = openSources(config, r.destinations, o.Connectors, dir, r.secrets); err != nil {
		return err
	}
	if r.store, err = openState(ctx, config, dir, r.secrets); err != nil {
		return err
	}
	defer r.store.Close()
	if r.steps, err = openSteps(config, r.destinations, r.sources, r.store, dir, r.secrets, o.Log); err != nil {
		return err
	}
	if r.monitor, err = openMonitor(config, r.steps.endpoints, r.store, o.Log); err != nil {
		return err
	}
	return r.listen(ctx, o)
}

// ports are the relay's two listeners, secured.
type ports struct {
	agents, clients net.Listener
	issuer          *authority.Authority
}

// listen opens the ports, and serves on them.
func (r *relay) listen(ctx context.Context, o Options) error {
	agents, err := listen("--listen", o.Listen)
	if err != nil {
		return err
	}
	defer agents.Close()
	clients, err := listen("--api-listen", o.APIListen)
	if err != nil {
		return err
	}
	defer clients.Close()
	running := Running{Advertise: cmp.Or(o.Advertise, reachable(agents.Addr(), hostname())), Memory: r.config.memory, Store: r.store}
	host, err := advertisedHost(running.Advertise)
	if err != nil {
		return err
	}
	var p ports
	if p.issuer, err = openAuthority(ctx, authority.Options{Dir: r.dir, Keeper: authorityKeeper(r.store, r.dir), Host: host, Log: r.log}, r.config, r.secrets); err != nil {
		return err
	}
	if p.agents, err = listenSecured(r.dir, agents, p.issuer, r.config, r.log); err != nil {
		return err
	}
	defer p.agents.Close()
	if p.clients, err = secureClients(clients, &running, r.dir, p.issuer, r.config, r.log); err != nil {
		return err
	}
	return r.serve(ctx, o, p, running)
}

func (r *relay) serve(ctx context.Context, o Options, p ports, running Running) error {
	config, store := r.config, r.store
	guard, err := access.New(config.API.Settings, store, r.dir, r.secrets, r.log)
	if err != nil {
		return fmt.Errorf("relay.yaml: api: %w", err)
	}
	memory := divide(config.memory)
	committer := commit.New(store, r.destinations, memory.uploads, memory.work, r.log)
	defer committer.Close()
	runs := &run.Runs{Store: store, Committer: committer, Destinations: r.destinations, Log: r.log}
	gate := &gateway.Gateway{Runs: runs, Authority: p.issuer, CertificateLifetime: config.certificateLifetime, CertificateGrace: config.certificateGrace, Log: r.log}
	group, ctx := errgroup.WithContext(ctx)
	life, end := context.WithCancel(ctx)
	served := &service.Service{Runs: runs, Store: store, Advertise: running.Advertise, Authority: p.issuer, CutOff: gate.CutOff, Readable: slices.Sorted(maps.Keys(r.sources))}
	jobs := background.New(life, store, r.log)
	served.Pipelines = pipeline.New(life, runs, jobs, served)
	r.steps.addTo(served)
	defer served.Pipelines.Wait()
	defer end()
	if err := addTriggers(served, jobs, config, r.dir, r.secrets); err != nil {
		return err
	}
	if err := jobs.Resume(ctx); err != nil {
		return err
	}
	handler := clientHandler(served, r.monitor, guard)
	running.Routes = guard.Routes()
	if err := o.Ready(ctx, running); err != nil {
		return err
	}
	r.log.Info("relay ready", "listen", p.agents.Addr().String(), "advertise", running.Advertise, "api", running.APIURL, "authority", p.issuer.Fingerprint())

	group.Go(func() error { return serveAgents(ctx, gate.NewServer(), gate.Guard(p.agents)) })
	group.Go(func() error { return serveClients(ctx, handler, p.clients, r.log) })
	if emitter := r.steps.emitter; emitter != nil {
		group.Go(func() error { store.Alone(ctx, "lineage", emitter.Run); return nil })
	}
	group.Go(func() error { r.monitor.run(ctx, served); return nil })
	group.Go(func() error { p.issuer.KeepCertified(ctx); return nil })
	group.Go(func() error { p.issuer.Follow(ctx); return nil })
	group.Go(func() error { store.WatchRevocations(ctx, gate.CutOff); return nil })
	group.Go(func() error { runs.Sweep(ctx); return nil })
	group.Go(func() error {
		return serveBuiltIn(ctx, gate, o.Agent, BuiltIn{Sources: r.sources, SQL: r.steps.sql.Source(), Memory: memory.agent, Log: r.log.With("agent", state.BuiltIn.Agent)})
	})
	return group.Wait()
}
