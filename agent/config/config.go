// Package config reads agent.yaml, and notices when it changes.
package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"outflow/agent/policy"
	"outflow/certs/secret"
	"outflow/connectors/source"
	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
	"outflow/internal/suggest"
	"outflow/internal/yamlfile"
	"outflow/protocol/spec"
)

// FileName is the file's name in the agent's data folder.
const FileName = "agent.yaml"

// Example is written for a new agent.
const Example = `# What this agent may read. Changes take effect without a restart.
#
# connections:
#   erp:
#     url: postgres://reader@db1/erp      # or mysql://, sqlite://
#     password: {env: ERP_PASSWORD}       # or {file: PATH}
#     allow: ["sales.*"]                  # omitted: all that this login can read
#     hide: ["sales.customers.iban"]      # columns that never leave
`

// file is agent.yaml as written.
type file struct {
	Connections map[string]connectionEntry `json:"connections"`
	Limits      struct {
		Memory    string `json:"memory"`
		Bandwidth string `json:"bandwidth"`
	} `json:"limits"`
}

type connectionEntry struct {
	URL            string      `json:"url"`
	Password       *secret.Ref `json:"password"`
	Allow          []string    `json:"allow" nonull:"true"`
	Hide           []string    `json:"hide"`
	Queries        bool        `json:"queries"`
	RowSecurity    bool        `json:"row_security"`
	MaxConnections int         `json:"max_connections"`
	MaxSnapshotAge string      `json:"max_snapshot_age"`
}

// Config is agent.yaml, checked. It is immutable.
type Config struct {
	Memory      int64
	Bandwidth   int64 // bytes a second; 0 for no cap
	connections map[string]*Connection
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

// Names lists the connections.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.connections)) }

// Connection returns the connection of that name.
func (c *Config) Connection(name string) (*Connection, error) {
	if connection := c.connections[name]; connection != nil {
		return connection, nil
	}
	return nil, fault.New(fault.NotFound, "the agent's %s has no connection named %s", FileName, name).Fix("%s", suggest.Hint(name, c.Names()))
}

// Watcher follows the file.
type Watcher struct {
	Dir     string
	Sources map[string]source.Opener // by URL scheme

	mu      sync.Mutex
	content []byte
	config  *Config
}

// Current returns what the file says now: the same pointer for as long as it is unchanged.
// A broken file is an error, not the last good one, which might allow what the site has just tried to forbid.
func (w *Watcher) Current() (*Config, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	content, err := os.ReadFile(filepath.Join(w.Dir, FileName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if w.config == nil || !bytes.Equal(content, w.content) {
		w.content = content
		if w.config, err = w.parse(content); err != nil {
			return nil, err
		}
	}
	return w.config, nil
}

func (w *Watcher) parse(content []byte) (*Config, error) {
	var f file
	if err := yamlfile.Decode(FileName, content, &f); err != nil {
		return nil, err
	}
	c := &Config{connections: map[string]*Connection{}}
	var err error
	if c.Memory, err = bytesize.Parse(FileName+": limits.memory", f.Limits.Memory, memlimit.Default, memlimit.Least); err != nil {
		return nil, err
	}
	if c.Bandwidth, err = bytesize.Parse(FileName+": limits.bandwidth", f.Limits.Bandwidth, 0, 1000); err != nil {
		return nil, err
	}
	for name, entry := range f.Connections {
		if c.connections[name], err = w.connection(name, entry); err != nil {
			return nil, fmt.Errorf("%s: connection %s: %w", FileName, name, err)
		}
	}
	return c, nil
}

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
	login := &login{user: location.User, password: entry.Password}
	if login.password != nil && login.password.File != "" && !filepath.IsAbs(login.password.File) {
		login.password.File = filepath.Join(w.Dir, login.password.File)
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

// login reads the password anew for each connection, so it has nothing to forget when one is refused.
type login struct {
	user     *url.Userinfo
	password *secret.Ref
}

func (l *login) Get(context.Context) (got source.Login, err error) {
	got.User = l.user.Username()
	if got.Password, _ = l.user.Password(); l.password != nil {
		got.Password, err = l.password.Resolve()
	}
	return got, err
}

func (*login) Refused(source.Login) {}
