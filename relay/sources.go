package relay

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"outflow/certs/secret"
	"outflow/certs/vault"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
	"outflow/relay/destination"
)

// sourceConfig is an entry of `sources`: a store that is only read, or without a url the rules for reading a destination.
type sourceConfig struct {
	destination.Config `json:",inline"`
	Allow              []string `json:"allow" nonull:"true"`
}

// Source is a store that the built-in agent may read.
type Source struct {
	Store storage.Reader
	// Allow is as for a share in agent.yaml.
	Allow []string
	// Folder is set for a store on the relay's disk. It refuses a folder that holds any of the relay's secrets.
	Folder func() (string, error)

	set *destination.Set
}

// openSources returns the sources, and the destinations that `sources` does not close.
func openSources(c *config, destinations *destination.Set, connectors destination.Connectors, dir string, secrets *vault.Client) (map[string]Source, error) {
	readOnly := map[string]destination.Config{}
	for name, entry := range c.Sources {
		if err := entry.check(name, c.Destinations); err != nil {
			return nil, fmt.Errorf("relay.yaml: source %s: %w", name, err)
		}
		if entry.URL != "" {
			readOnly[name] = entry.Config
		}
	}
	others, err := destination.Open(readOnly, connectors, dir, secrets)
	if err != nil {
		return nil, fmt.Errorf("relay.yaml: sources: %w", err)
	}
	sources, private := map[string]Source{}, c.privateFiles(dir)
	for set, configs := range map[*destination.Set]map[string]destination.Config{destinations: c.Destinations, others: readOnly} {
		for name, config := range configs {
			source := Source{Store: set.Files(name), Allow: c.Sources[name].Allow, set: set}
			if location, err := url.Parse(config.URL); err == nil && location.Scheme == "file" {
				source.Folder = func() (string, error) { return checkFolder(fileurl.Path(location, dir), set == destinations, private) }
			}
			if closed := source.Allow != nil && len(source.Allow) == 0; source.Store != nil && !closed {
				sources[name] = source
			}
		}
	}
	return sources, nil
}

func (s sourceConfig) check(name string, destinations map[string]destination.Config) error {
	_, isDestination := destinations[name]
	switch {
	case isDestination && !reflect.ValueOf(s.Config).IsZero():
		return fault.New(fault.Invalid, "a destination has that name").Fix("Give only `allow`, to limit what is read of it, or choose another name.")
	case !isDestination && s.URL == "":
		return fault.New(fault.Invalid, "it has no url, and no destination has that name").Fix("%s", suggest.Hint(name, slices.Collect(maps.Keys(destinations))))
	}
	for _, pattern := range s.Allow {
		if _, err := spec.ParsePaths(pattern); err != nil {
			return fmt.Errorf("allow: %w", err)
		}
	}
	return nil
}

// privateFiles returns the relay's state, which its keys lie beside, and the secrets that relay.yaml refers to.
func (c *config) privateFiles(dir string) (paths []string) {
	files := append(secretFiles(reflect.ValueOf(c)), stateFile, c.WebSocket.Key, c.API.Key)
	if c.Vault != nil && c.Vault.Cert != nil {
		files = append(files, c.Vault.Cert.KeyFile)
	}
	if c.Vault != nil && c.Vault.Kubernetes != nil {
		files = append(files, c.Vault.Kubernetes.TokenFile)
	}
	for _, file := range files {
		if file != "" {
			paths = append(paths, fileurl.From(dir, file))
		}
	}
	return paths
}

// secretFiles finds every reference to a file in some settings, so that a new kind of secret cannot be forgotten.
func secretFiles(settings reflect.Value) (files []string) {
	switch settings.Kind() {
	case reflect.Pointer:
		return secretFiles(settings.Elem())
	case reflect.Map:
		for _, entry := range settings.Seq2() {
			files = append(files, secretFiles(entry)...)
		}
	case reflect.Struct:
		switch known := settings.Interface().(type) {
		case secret.Ref:
			return []string{known.File}
		case destination.Config:
			if location, err := url.Parse(known.URL); err == nil {
				files = append(files, location.Query().Get("keytab"))
			}
		}
		for field, value := range settings.Fields() {
			if field.IsExported() {
				files = append(files, secretFiles(value)...)
			}
		}
	}
	return files
}

// checkFolder compares the folders themselves, not their names, which links and letter case could disguise.
func checkFolder(folder string, isDestination bool, private []string) (string, error) {
	if isDestination {
		_ = os.MkdirAll(folder, 0o777) // as its first write would; a failure shows below
	}
	root, err := os.Stat(folder)
	if err != nil {
		return "", fault.New(fault.NotFound, "%s", err.Error()).Fix("Check the url in relay.yaml, and that the folder is mounted.")
	}
	for _, file := range private {
		for _, resolved := range []string{file, filepath.Dir(file)} { // the file may be a link, or not there yet
			for at, err := filepath.EvalSymlinks(resolved); err == nil; at = filepath.Dir(at) {
				if info, err := os.Stat(at); err == nil && os.SameFile(root, info) {
					return "", fault.New(fault.Denied, "its folder holds the relay's own keys, state or secrets, so it is not read").
						Fix("Add a folder inside it that holds only data to `sources` in relay.yaml.")
				}
				if at == filepath.Dir(at) {
					break
				}
			}
		}
	}
	return folder, nil
}
