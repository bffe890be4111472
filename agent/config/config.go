// Package config reads agent.yaml, and notices when it changes.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"outflow/connectors/source"
	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
	"outflow/internal/suggest"
	"outflow/internal/yamlfile"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

// FileName is the file's name in the agent's data folder.
const FileName = "agent.yaml"

// The default of limits.runs, and the most that it or a connection's max_runs may be.
const (
	UsualRuns = 5
	MostRuns  = 256
)

// example is written for a new agent.
const example = `# What this agent may read. Changes take effect without a restart.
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
	SecretsSection `json:",inline"`
	Network        `json:",inline"`
	Connections    map[string]connectionEntry `json:"connections"`
	Limits         struct {
		Memory    string        `json:"memory"`
		Runs      *int          `json:"runs"`
		Bandwidth string        `json:"bandwidth"`
		Windows   []windowEntry `json:"bandwidth_windows"`
	} `json:"limits"`
}

// File shows the keys of agent.yaml to the manual's index.
type File = file

// Config is agent.yaml, checked. It is immutable.
type Config struct {
	Memory int64
	// Runs caps this machine's copies, and MaxRuns those of all the agent's machines on each connection that has a cap.
	Runs      int
	MaxRuns   map[string]int32
	Bandwidth Bandwidth
	Route     transport.Route
	// RouteKey changes when Route does.
	RouteKey    string
	connections map[string]*Connection
}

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
	Log     *slog.Logger

	keeper  keeper
	mu      sync.Mutex
	content []byte
	config  *Config
}

// Current returns what the file says now: the same pointer for as long as it is unchanged.
// A broken file is an error, not the last good one, which might allow what the site has just tried to forbid.
func (w *Watcher) Current() (*Config, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	content, err := w.read()
	if err != nil {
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

// read takes a missing file for a new agent's.
func (w *Watcher) read() ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(w.Dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return []byte(example), nil
	}
	return content, err
}

func (w *Watcher) parse(content []byte) (*Config, error) {
	var f file
	if err := yamlfile.Decode(FileName, content, &f); err != nil {
		return nil, err
	}
	if len(f.Connections) > wire.MaxListed {
		return nil, fault.New(fault.Invalid, "%s has %d connections, and may have %d", FileName, len(f.Connections), wire.MaxListed).Fix("Divide them between several agents.")
	}
	c := &Config{connections: map[string]*Connection{}, MaxRuns: map[string]int32{}}
	var err error
	if c.Runs, err = parseRuns("limits.runs", f.Limits.Runs, UsualRuns); err != nil {
		return nil, err
	}
	if c.Memory, err = bytesize.Parse(FileName+": limits.memory", f.Limits.Memory, memlimit.Default, memlimit.Least); err != nil {
		return nil, err
	}
	if c.Bandwidth, err = parseBandwidth(f.Limits.Bandwidth, f.Limits.Windows); err != nil {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	if c.Route, c.RouteKey, err = w.route(f); err != nil {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	for name, entry := range f.Connections {
		if c.connections[name], err = w.connection(name, entry); err != nil {
			return nil, fmt.Errorf("%s: connection %s: %w", FileName, name, err)
		}
		if most, err := parseRuns("connection "+name+": max_runs", entry.MaxRuns, 0); err != nil {
			return nil, err
		} else if most > 0 {
			c.MaxRuns[name] = int32(most)
		}
	}
	return c, nil
}

func parseRuns(key string, given *int, usual int) (int, error) {
	if given == nil {
		return usual, nil
	}
	if *given < 1 || *given > MostRuns {
		return 0, fault.New(fault.Invalid, "%s: %s is %d", FileName, key, *given).Fix("Choose 1 to %d. To keep all work from a machine, use `outflow agent drain`.", MostRuns)
	}
	return *given, nil
}
