// Package destination opens the tables in the lakes that relay.yaml names.
package destination

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
)

// Config is one destination of relay.yaml.
type Config struct {
	URL           string `json:"url"`
	Compatibility string `json:"compatibility,omitempty"`
}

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
}

// Open opens the configured destinations. Relative paths start at dir.
func Open(configs map[string]Config, connectors Connectors, dir string) (*Set, error) {
	set := &Set{lakes: map[string]lake{}, formats: connectors.Formats}
	for name, config := range configs {
		if err := spec.CheckIdentifier("destination", name); err != nil {
			return nil, err
		}
		opened, err := open(config, connectors, dir)
		if err != nil {
			return nil, fmt.Errorf("destination %s: %w", name, err)
		}
		set.lakes[name] = opened
	}
	return set, nil
}

func open(config Config, connectors Connectors, dir string) (lake, error) {
	if config.Compatibility != "" && config.Compatibility != "classic" {
		return lake{}, fault.New(fault.Invalid, "unknown compatibility %q", config.Compatibility).Fix("Use `classic`, or leave it out.")
	}
	location, err := url.Parse(config.URL)
	if err != nil || connectors.Stores[location.Scheme] == nil {
		return lake{}, fault.New(fault.Invalid, "the url is not one of the kinds %v", slices.Sorted(maps.Keys(connectors.Stores))).
			Fix("Write it like file:///data/lake.")
	}
	store, err := connectors.Stores[location.Scheme](location, dir)
	return lake{store, config.Compatibility == "classic"}, err
}

// Check fails if there is no destination of that name.
func (s *Set) Check(name string) error {
	if _, known := s.lakes[name]; !known {
		return fault.New(fault.NotFound, "relay.yaml has no destination named %s", name).Fix("%s", suggest.Hint(name, slices.Collect(maps.Keys(s.lakes))))
	}
	return nil
}

// Table is a table in a destination.
type Table struct {
	sink.Sink
	// Classic says that the destination is for old readers.
	Classic bool
	Files   sink.Files
}

// Table opens the table in a folder of a destination, without touching it.
func (s *Set) Table(name string, format spec.Format, output spec.Output, folder string) (Table, error) {
	if err := s.Check(name); err != nil {
		return Table{}, err
	}
	if s.formats[format] == nil {
		return Table{}, fault.New(fault.Invalid, "this relay cannot write the format %s", format)
	}
	open, err := s.formats[format](output)
	if err != nil {
		return Table{}, err
	}
	lake := s.lakes[name]
	return Table{open(lake.store, folder), lake.classic, sink.Files{Store: lake.store, Folder: folder}}, nil
}
