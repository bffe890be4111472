package step

import (
	"context"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"outflow/connectors/sink/merge"
	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
	"outflow/relay/destination"
)

// Lakes are the destinations and the sources of relay.yaml, by name.
type Lakes map[string]Lake

// Lake is one of them.
type Lake struct {
	// Set has it under its name.
	Set *destination.Set
	// URL is its own, with an absolute path for a folder.
	URL *url.URL
	// Readable says that relay.yaml lets some of it be read, and Allow which parts, unless it is nil.
	Readable bool
	Allow    []string
	// Vet, if it is set, refuses a folder that holds the relay's secrets.
	Vet func() (string, error)
}

// Readable returns a store, if relay.yaml lets some of it be read.
func (l Lakes) Readable(name string) (Lake, error) {
	if !l[name].Readable {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(l)), func(name string) bool { return !l[name].Readable })
		return Lake{}, fault.New(fault.NotFound, "relay.yaml has no store named %s that may be read", name).
			Fix("%s Stores are listed under `destinations` and `sources`.", suggest.Hint(name, names))
	}
	return l[name], nil
}

// Permit returns a table's store, if relay.yaml lets all of the table be read.
func (l Lakes) Permit(place spec.Place) (Lake, error) {
	lake, err := l.Readable(place.Store)
	if err == nil && lake.Vet != nil {
		_, err = lake.Vet()
	}
	if err != nil {
		return Lake{}, err
	}
	if lake.Allow != nil && !slices.ContainsFunc(lake.Allow, func(pattern string) bool { return covers(pattern, place.Path) }) {
		return Lake{}, fault.New(fault.Denied, "the `allow` list of %s does not hold the whole table", place.Store).Fix("Add %s to it, under `sources` in relay.yaml.", place.Path)
	}
	return lake, nil
}

// Open finds a table for a query.
func (l Lakes) Open(ctx context.Context, place spec.Place) (*merge.Version, error) {
	lake, err := l.Permit(place)
	if err != nil {
		return nil, err
	}
	for _, format := range []spec.Format{spec.Delta, spec.Parquet} {
		table, err := lake.Set.Table(place.Store, format, spec.Output{}, place.Path)
		if err != nil {
			return nil, err
		}
		if exporter, is := table.Sink.(merge.Exporter); is {
			if version, err := exporter.Exportable(ctx, place.Version); version != nil || err != nil {
				return version, err
			}
		}
	}
	return nil, fault.New(fault.NotFound, "there is no Delta table there, and no Parquet folder that Outflow wrote").
		Fix("Name the table's own folder, as `outflow runs show` gives it. Copy other files into a table first.")
}

// covers reports whether a valid pattern matches every file below a folder.
func covers(text, folder string) bool {
	pattern, _ := spec.ParsePaths(text)
	for ; folder != "."; folder = path.Dir(folder) {
		if pattern.Covers(folder) {
			return true
		}
	}
	return pattern == "**"
}

// Address returns a table's URL as Spark and lineage servers write it, with no parameter or credential.
// A store that relay.yaml does not name keeps the name that a step gave it.
func (l Lakes) Address(place spec.Place) *url.URL {
	store := l[place.Store].URL
	if store == nil {
		return &url.URL{Scheme: "outflow", Host: place.Store, Path: "/" + place.Path}
	}
	address := &url.URL{Scheme: store.Scheme, Host: store.Host, Path: path.Join("/", store.Path, place.Path)}
	if account := store.Query().Get("storage_account"); store.Scheme == "azblob" && account != "" {
		address.Scheme, address.User, address.Host = "abfss", url.User(store.Host), account+".dfs.core.windows.net"
	}
	return address
}

// Locate returns Address as a program takes it: for a folder, its path.
func (l Lakes) Locate(place spec.Place) string {
	address := l.Address(place)
	if address.Scheme == "file" {
		return filepath.Join(filepath.FromSlash(l[place.Store].URL.Path), filepath.FromSlash(place.Path))
	}
	root := url.URL{Scheme: address.Scheme, User: address.User, Host: address.Host}
	return strings.TrimSuffix(root.String(), "/") + address.Path
}
