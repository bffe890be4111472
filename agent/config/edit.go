package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"outflow/internal/atomicfile"
	"outflow/internal/fault"
	"outflow/internal/yamlfile"
	"outflow/protocol/spec"
	"outflow/protocol/transport"
)

// edit is a change to agent.yaml, with the files beside it that the change names.
type edit struct {
	*Watcher
	content []byte
	files   map[string][]byte
	err     error
}

func (w *Watcher) edit() *edit {
	e := &edit{Watcher: w, files: map[string][]byte{}}
	e.content, e.err = w.read()
	return e
}

func (e *edit) set(value string, path ...string) {
	if e.err == nil {
		e.content, e.err = yamlfile.Set(FileName, e.content, path, value)
	}
}

// login returns the block for a URL. Its password, or else the one in the URL, goes to a file of its own.
func (e *edit) login(address, password, fileName string) string {
	if location, err := url.Parse(address); err == nil {
		if own, has := location.User.Password(); has {
			location.User = url.User(location.User.Username())
			address, password = location.String(), cmp.Or(password, own)
		}
	}
	block := "\nurl: " + strconv.Quote(address)
	if password != "" {
		e.files[fileName] = []byte(password)
		block += fmt.Sprintf("\npassword: {file: %q}", fileName)
	}
	return block
}

// save changes nothing unless check accepts the new content.
func (e *edit) save(check func(content []byte) error) error {
	if e.err != nil {
		return e.err
	}
	if err := check(e.content); err != nil {
		return err
	}
	for name, content := range e.files {
		if err := atomicfile.WritePrivate(filepath.Join(e.Dir, name), content); err != nil {
			return err
		}
	}
	return atomicfile.WritePrivate(filepath.Join(e.Dir, FileName), e.content)
}

// WayOut is what the command line says about reaching the relay. Empty fields leave the file as it is.
type WayOut struct{ Proxy, ProxyPassword, TrustedRoot string }

// SetWayOut keeps the way out in agent.yaml, which it creates if there is none. The trusted root is
// copied in, since a service may not be able to read it where it was.
func (w *Watcher) SetWayOut(way WayOut) error {
	e := w.edit()
	if way.Proxy != "" {
		if _, err := transport.ParseProxy(way.Proxy); err != nil {
			return err
		}
		if way.Proxy != "none" && !strings.Contains(way.Proxy, "://") {
			way.Proxy = "http://" + way.Proxy
		}
		e.set(e.login(strings.ReplaceAll(way.Proxy, `\`, "%5C"), way.ProxyPassword, "proxy.secret"), "proxy")
	} else if way.ProxyPassword != "" {
		return fault.New(fault.Invalid, "there is a proxy password but no proxy").Fix("Add --proxy http://USER@HOST:PORT.")
	}
	if way.TrustedRoot != "" {
		const name = "trusted-root.crt"
		_, err := withRoot(way.TrustedRoot)
		if err == nil {
			e.files[name], err = os.ReadFile(way.TrustedRoot)
		}
		if err != nil {
			return err
		}
		e.set(name, "trusted_root")
	}
	if _, err := os.Stat(filepath.Join(w.Dir, FileName)); err == nil && way == (WayOut{}) {
		return nil
	}
	return e.save(func(content []byte) error { return yamlfile.Decode(FileName, content, new(file)) })
}

// SetConnection adds a connection to agent.yaml, or replaces the one of that name. Settings are further lines of YAML.
func (w *Watcher) SetConnection(name, address, password string, settings []string) error {
	if err := spec.CheckIdentifier("connection", name); err != nil {
		return err
	}
	e := w.edit()
	e.set(strings.Join(append([]string{e.login(address, password, name+".password")}, settings...), "\n"), "connections", name)
	return e.save(func(content []byte) error {
		_, err := w.parse(content)
		return err
	})
}

// Summary is a connection without its secrets.
type Summary struct {
	Name    string   `json:"name"`
	URL     string   `json:"url"`
	Allow   []string `json:"allow"` // nil for all
	Hide    []string `json:"hide"`
	Queries bool     `json:"queries"`
}

// Summaries lists the connections.
func (w *Watcher) Summaries() ([]Summary, error) {
	f, err := w.decode()
	summaries := []Summary{}
	for _, name := range slices.Sorted(maps.Keys(f.Connections)) {
		entry, shown := f.Connections[name], "(not a URL)"
		if location, err := url.Parse(entry.URL); err == nil {
			location.RawQuery = "" // a parameter may be a password too
			shown = location.Redacted()
		}
		summaries = append(summaries, Summary{name, shown, entry.Allow, entry.Hide, entry.Queries})
	}
	return summaries, err
}
