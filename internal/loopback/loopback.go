// Package loopback tells whether traffic to a host stays on this machine, and so may go without TLS.
package loopback

import (
	"net/netip"
	"strings"
)

// Host reports whether host is localhost or a loopback address.
func Host(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
