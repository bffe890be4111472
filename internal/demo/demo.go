// Package demo lays out the demo's folder: a generated shop database, and settings for a relay and an agent.
package demo

import (
	"context"
	"database/sql"
	_ "embed" // for the shop's script
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"outflow/internal/atomicfile"
)

// The demo's agent and its connection.
const (
	Agent      = "demo"
	Connection = "shop"
)

//go:embed shop.sql
var shop string

const (
	agentSettings = `connections:
  shop:
    url: sqlite://../shop.db
    hide: [customers.iban]   # this column never leaves
`
	relaySettings = `destinations:
  lake: {url: "file://../lake"}
`
)

// Prepare makes what is missing in dir, and returns the data folders of the agent and the relay.
func Prepare(ctx context.Context, dir string) (site, cloud string, err error) {
	site, cloud = filepath.Join(dir, "agent"), filepath.Join(dir, "relay")
	for path, content := range map[string]string{filepath.Join(site, "agent.yaml"): agentSettings, filepath.Join(cloud, "relay.yaml"): relaySettings} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return "", "", err
		}
		if err := atomicfile.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", "", err
		}
		if err := atomicfile.Create(path, strings.NewReader(content), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", "", err
		}
	}
	return site, cloud, generate(ctx, filepath.Join(dir, "shop.db"))
}

func generate(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	var tables int
	if err = db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(&tables); err == nil && tables == 0 {
		_, err = db.ExecContext(ctx, shop)
	}
	return errors.Join(err, db.Close())
}
