// Package loopback tells whether traffic to a host stays on this machine, and so may go without TLS.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// Host reports whether host is localhost or a loopback address.
func Host(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// Confidential parses an HTTP address, and reports whether what is sent there is safe from eavesdroppers.
func Confidential(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http" && Host(address.Hostname()))
}
