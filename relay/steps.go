package relay

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path/filepath"

	"outflow/certs/vault"
	"outflow/connectors/source/duckdb"
	"outflow/internal/budget"
	"outflow/internal/bytesize"
	"outflow/internal/child"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/protocol/spec"
	"outflow/relay/destination"
	"outflow/relay/lineage"
	"outflow/relay/pipeline"
	"outflow/relay/service"
	"outflow/relay/state"
	"outflow/relay/step"
	"outflow/relay/step/command"
	"outflow/relay/step/endpoint"
)

// StepSettings are the parts of relay.yaml that steps use. It is exported for the YAML decoder.
type StepSettings struct {
	SQL struct {
		Program     string `json:"program"`
		Memory      string `json:"memory"`
		Concurrency int    `json:"concurrency"`
		Folder      string `json:"folder"`
	} `json:"sql"`
	Commands  map[string]command.Config  `json:"commands"`
	Endpoints map[string]endpoint.Config `json:"endpoints"`
	Lineage   lineage.Config             `json:"lineage"`
}

// The hidden commands, under `relay`, that call command.Attend and child.Enter.
const (
	AttendCommand  = "attend"
	ConfineCommand = "confine"
)

// steps is what the steps that work outside Outflow need.
type steps struct {
	sql *duckdb.Engine
	// kinds are by the names of spec.Actions.
	kinds     map[string]pipeline.Kind
	lakes     step.Lakes
	endpoints endpoint.Set
	// emitter is nil without a lineage server.
	emitter *lineage.Emitter
}

func openSteps(c *config, destinations *destination.Set, sources map[string]Source, store *state.Store, dir string, secrets *vault.Client, log *slog.Logger) (_ *steps, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("relay.yaml: %w", err)
		}
	}()
	s := &steps{lakes: lakesOf(c, sources, dir)}
	if s.sql, err = c.openSQL(s.lakes, dir, log); err != nil {
		return nil, err
	}
	programs, err := command.Open(c.Commands, dir, secrets)
	if err != nil {
		return nil, err
	}
	endpoints, err := endpoint.Open(c.Endpoints, dir, secrets)
	if err != nil {
		return nil, err
	}
	s.endpoints = endpoints
	commands := &command.Kind{Programs: programs, Folder: filepath.Join(dir, "commands"), Attendant: []string{"relay", AttendCommand}, Locate: s.lakes.Locate}
	s.kinds = map[string]pipeline.Kind{
		"sql":     step.SQL{Destinations: destinations, Lakes: s.lakes},
		"command": step.Declaring{Kind: commands, Lakes: s.lakes, Store: store},
		"http":    step.Declaring{Kind: endpoints, Lakes: s.lakes, Store: store},
	}
	if store.AnnounceFlows = c.Lineage != (lineage.Config{}); store.AnnounceFlows {
		s.emitter = &lineage.Emitter{Store: store, Namespace: c.Lineage.Namespace, Address: s.lakes.Address, Log: log}
		if s.emitter.Endpoint, err = endpoints.Get(c.Lineage.Endpoint); err != nil {
			return nil, fmt.Errorf("lineage.endpoint: %w", err)
		}
	}
	return s, nil
}

func (s *steps) addTo(served *service.Service) {
	served.SQL, served.Lakes = s.sql, s.lakes
	maps.Copy(served.Pipelines.Kinds, s.kinds)
}

func lakesOf(c *config, sources map[string]Source, dir string) step.Lakes {
	lakes := step.Lakes{}
	add := func(name, location string) {
		address, _ := url.Parse(location) // the store has been opened
		if address.Scheme == "file" {
			address = &url.URL{Scheme: "file", Path: filepath.ToSlash(fileurl.Path(address, dir))}
		}
		source, readable := sources[name]
		lakes[name] = step.Lake{URL: address, Readable: readable, Set: source.set, Allow: source.Allow, Vet: source.Folder}
	}
	for name, entry := range c.Sources {
		add(name, entry.URL)
	}
	for name, entry := range c.Destinations {
		add(name, entry.URL)
	}
	return lakes
}

func (c *config) openSQL(lakes step.Lakes, dir string, log *slog.Logger) (e *duckdb.Engine, err error) {
	settings := c.SQL
	if _, taken := lakes[spec.SQLSource.Connection]; taken {
		return nil, fault.New(fault.Invalid, "the name %s is reserved", spec.SQLSource.Connection).Fix("Rename that store.")
	}
	if settings.Concurrency < 0 {
		return nil, fault.New(fault.Invalid, "sql.concurrency: %d is not a number of queries", settings.Concurrency).Fix("Give 1 or more.")
	}
	e = &duckdb.Engine{
		Program: fileurl.Program(dir, cmp.Or(settings.Program, "duckdb")), Folder: fileurl.From(dir, cmp.Or(settings.Folder, "sql")),
		Turns: budget.New(int64(cmp.Or(settings.Concurrency, 2))), Open: lakes.Open, Via: []string{"relay", ConfineCommand},
	}
	if e.Memory, err = bytesize.Parse("sql.memory", settings.Memory, 1<<30, 128<<20); err != nil {
		return nil, err
	}
	if err := e.Sweep(); err != nil {
		log.Warn("the files of earlier queries could not be removed", "error", err)
	}
	if !child.Confines() {
		log.Info("this system has no Landlock, so only DuckDB's own settings confine a query")
	}
	return e, nil
}
