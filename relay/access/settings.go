package access

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/internal/loopback"
	"outflow/relay/state"
)

// Settings are the guard's part of `api` in relay.yaml.
type Settings struct {
	// URL is where browsers reach the relay.
	URL string `json:"url"`
	// TrustedProxies are the addresses whose X-Forwarded-For is believed.
	TrustedProxies []string      `json:"trusted_proxies"`
	OIDC           *OIDCSettings `json:"oidc"`
}

// New checks the settings, whose relative paths start at dir. It contacts no identity provider.
func New(settings Settings, store *state.Store, dir string, secrets *vault.Client, log *slog.Logger) (_ *Guard, err error) {
	g := &Guard{Store: store, Log: log, url: strings.TrimSuffix(settings.URL, "/")}
	if address, safe := loopback.Confidential(g.url); g.url != "" && (!safe || g.url != address.Scheme+"://"+address.Host) {
		return nil, fault.New(fault.Invalid, "url %q is not usable", settings.URL).Fix("Write it like https://outflow.example.com, without a path. Plain http:// is only for loopback.")
	}
	for _, text := range settings.TrustedProxies {
		network, err := netip.ParsePrefix(text)
		if address, notSingle := netip.ParseAddr(text); notSingle == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "trusted_proxies: %q is not an address or a network", text).Fix("Write it like 10.0.0.7 or 10.0.0.0/24.")
		}
		g.proxies = append(g.proxies, network)
	}
	if settings.OIDC != nil {
		if g.provider, err = newProvider(*settings.OIDC, g.url, dir, secrets); err != nil {
			return nil, fmt.Errorf("oidc: %w", err)
		}
	}
	return g, nil
}
