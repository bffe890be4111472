// Package destination opens the tables in the lakes that relay.yaml names.
package destination

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"outflow/certs/vault"
	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/connectors/storage/probe"
	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Connectors are the stores, by URL scheme, and the formats that a relay is built with.
type Connectors struct {
	Stores  map[string]storage.Opener
	Formats map[spec.Format]sink.Format
}

// Set is the relay's destinations.
type Set struct {
	lakes   map[string]lake
	formats map[spec.Format]sink.Format
}

type lake struct {
	store   storage.Storage
	classic bool
	url     string // without its parameters
}

// Open opens the configured destinations. Relative paths start at dir. Secrets is nil without Vault.
func Open(configs map[string]Config, connectors Connectors, dir string, secrets *vault.Client) (*Set, error) {
	set := &Set{lakes: map[string]lake{}, formats: connectors.Formats}
	for name, config := range configs {
		if err := spec.CheckIdentifier("destination", name); err != nil {
			return nil, err
		}
		opened, err := config.open(connectors, dir, secrets)
		if err != nil {
			return nil, fmt.Errorf("destination %s: %w", name, err)
		}
		set.lakes[name] = opened
	}
	return set, nil
}

// Check fails if there is no destination of that name.
func (s *Set) Check(name string) error {
	if _, known := s.lakes[name]; !known {
		return fault.New(fault.NotFound, "relay.yaml has no destination named %s", name).Fix("%s", suggest.Hint(name, slices.Collect(maps.Keys(s.lakes))))
	}
	return nil
}

// List describes the destinations.
func (s *Set) List() (all []api.Destination) {
	for _, name := range slices.Sorted(maps.Keys(s.lakes)) {
		all = append(all, api.Destination{Name: name, URL: s.lakes[name].url, Classic: s.lakes[name].classic})
	}
	return all
}

// Probe tries all that a commit needs of a destination, with files of its own that it then deletes.
func (s *Set) Probe(ctx context.Context, name string) (api.Check, error) {
	if err := s.Check(name); err != nil {
		return api.Check{}, err
	}
	store, detail := s.lakes[name].store, "writes, reads, lists and deletes, and lets one of several racing writers win"
	err := probe.Check(ctx, store)
	if warehouse, is := store.(sink.Warehouse); is && err == nil {
		detail, err = warehouse.Check(ctx)
	}
	if err != nil {
		cause, remedy := fault.Parts(err)
		return api.Check{Name: name, Verdict: api.Fail, Detail: cause, Fix: cmp.Or(remedy, "Check the destination in relay.yaml, and that the relay may write there.")}, nil
	}
	return api.Check{Name: name, Verdict: api.Pass, Detail: detail}, nil
}

// Table opens the table in a folder of a destination, without touching it.
func (s *Set) Table(name string, format spec.Format, output spec.Output, folder string) (Table, error) {
	if err := s.Check(name); err != nil {
		return Table{}, err
	}
	lake := s.lakes[name]
	folder = sink.FolderOf(folder, output)
	files := sink.Files{Store: lake.store, Folder: folder}
	if warehouse, is := lake.store.(sink.Warehouse); is {
		if output.Loose {
			return Table{}, fault.New(fault.Invalid, "the destination %s holds tables, not loose files", name).Fix("Leave out `loose`.")
		}
		table, err := warehouse.Table(format, folder)
		return Table{table, lake.classic, files}, err
	}
	if s.formats[format] == nil {
		return Table{}, fault.New(fault.Invalid, "this relay cannot write the format %s", format)
	}
	open, err := s.formats[format](output)
	if err != nil {
		return Table{}, err
	}
	return Table{open(lake.store, folder), lake.classic, files}, nil
}

// Accept refuses a request that its destination cannot serve, without touching it.
func (s *Set) Accept(request *spec.Copy) error {
	to := request.To
	if _, err := s.Table(to.Destination, cmp.Or(to.Format, spec.Delta), to.Output, to.Path); err != nil {
		return err
	}
	_, warehouse := s.lakes[to.Destination].store.(sink.Warehouse)
	for entry := range request.Entries() {
		switch settings := request.Settings(entry); {
		case warehouse && settings.Write == spec.History: // the sink would not know before the snapshot had landed
			return fault.New(fault.Invalid, "the destination %s cannot take `write: history`", to.Destination).Fix("Use `write: append` for a log of the changes, or copy to a lake.")
		case settings.BigQuery == nil:
		case !warehouse:
			return fault.New(fault.Invalid, "bigquery: these settings do not apply to the destination %s", to.Destination).Fix("Leave them out, or choose a bigquery:// destination.")
		default:
			if err := settings.BigQuery.Validate(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Files returns a destination's files, or nil if it is a warehouse, whose files are only on their way to its tables.
func (s *Set) Files(name string) storage.Reader {
	if _, warehouse := s.lakes[name].store.(sink.Warehouse); warehouse {
		return nil
	}
	return s.lakes[name].store
}
