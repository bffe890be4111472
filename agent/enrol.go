package agent

import (
	"context"
	"log/slog"

	"outflow/agent/config"
	"outflow/agent/link"
	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/internal/datadir"
)

// Enrol keeps the way out in the folder's agent.yaml, and takes it to trade the token for an identity.
func Enrol(ctx context.Context, dir string, token trust.JoinToken, way config.WayOut) (*identity.Identity, error) {
	dir, release, err := datadir.Claim(dir, "agent")
	if err != nil {
		return nil, err
	}
	defer release()
	watcher := &config.Watcher{Dir: dir, Log: slog.New(slog.DiscardHandler)}
	defer watcher.Close()
	if err := watcher.SetWayOut(way); err != nil {
		return nil, err
	}
	route, err := watcher.Route()
	if err != nil {
		return nil, err
	}
	return link.Enrol(ctx, dir, token, route)
}
