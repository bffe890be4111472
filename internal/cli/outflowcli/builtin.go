package outflowcli

import (
	"context"
	"net/url"

	"outflow/agent"
	"outflow/agent/config"
	"outflow/connectors/source"
	"outflow/connectors/source/files"
	"outflow/connectors/source/lake"
	"outflow/connectors/storage/local"
	"outflow/connectors/storage/share"
	"outflow/internal/memlimit"
	"outflow/protocol/spec"
	"outflow/relay"
)

// runBuiltIn is the agent "relay", whose connections are the relay's stores.
func runBuiltIn(ctx context.Context, given relay.BuiltIn) error {
	stores := map[string]config.Store{}
	for name, store := range given.Sources {
		stores[name] = config.Store{Allow: store.Allow, Open: func() (source.Source, error) { return openStore(store) }}
	}
	stores[spec.SQLSource.Connection] = config.Store{Queries: true, Open: func() (source.Source, error) { return given.SQL, nil }}
	settings, err := config.ForStores(stores, memlimit.Overhead+given.Memory.Size())
	if err != nil {
		return err
	}
	return agent.RunBuiltIn(ctx, given.Pipes, settings, given.Memory, given.Log)
}

// openStore reads the relay's disk as a share, out of which no link leads.
func openStore(store relay.Source) (source.Source, error) {
	if store.Folder == nil {
		objects, err := lake.Objects(store.Store)
		return files.Over(lake.Of(objects)), err
	}
	folder, err := store.Folder()
	if err != nil {
		return nil, err
	}
	disk, err := local.OpenShare(share.Config{URL: &url.URL{Scheme: "file", Opaque: folder}})
	return files.Over(lake.Of(disk)), err
}
