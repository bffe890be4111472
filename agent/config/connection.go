package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	"outflow/agent/policy"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

type connectionEntry struct {
	URL            string `json:"url"`
	LoginEntry     `json:",inline"`
	Allow          []string `json:"allow" nonull:"true"`
	Hide           []string `json:"hide"`
	Queries        bool     `json:"queries"`
	RowSecurity    bool     `json:"row_security"`
	MaxConnections int      `json:"max_connections"`
	MaxSnapshotAge string   `json:"max_snapshot_age"`
}

// Connection is a source that requests may name.
type Connection struct {
	Name           string
	Policy         *policy.Policy
	MaxConnections int
	MaxSnapshotAge time.Duration

	opener source.Opener
	source source.Config
}

// Open prepares the connection's source.
func (c *Connection) Open() (source.Source, error) { return c.opener(c.source) }

func (w *Watcher) connection(name string, entry connectionEntry) (*Connection, error) {
	if err := spec.CheckIdentifier("connection", name); err != nil {
		return nil, err
	}
	// The parser's own error would repeat the URL, with any password in it.
	location, err := url.Parse(entry.URL)
	if err != nil || w.Sources[location.Scheme] == nil {
		return nil, fault.New(fault.Invalid, "the url is not a valid URL of one of the kinds %v", slices.Sorted(maps.Keys(w.Sources))).
			Fix("Write it like postgres://reader@db1/erp, and give the password under `password`.")
	}
	login, err := w.credentials(name, location.User, entry.LoginEntry)
	if err != nil {
		return nil, err
	}
	location.User = nil
	c := &Connection{
		Name: name, MaxConnections: cmp.Or(entry.MaxConnections, 8), opener: w.Sources[location.Scheme],
		source: source.Config{URL: location, Credentials: login, RowSecurity: entry.RowSecurity, Dir: w.Dir},
	}
	if c.MaxConnections < 2 {
		return nil, fault.New(fault.Invalid, "max_connections is too low").Fix("A copy needs 2: one reads, and one watches its locks.")
	}
	if c.MaxSnapshotAge, err = time.ParseDuration(cmp.Or(entry.MaxSnapshotAge, "12h")); err != nil || c.MaxSnapshotAge <= 0 {
		return nil, fault.New(fault.Invalid, "max_snapshot_age %q is not a length of time", entry.MaxSnapshotAge).Fix("Write it like 12h or 90m.")
	}
	c.Policy, err = policy.New(entry.Allow, entry.Hide, entry.Queries)
	return c, err
}
