package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"strings"

	"outflow/internal/certpool"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/internal/suggest"
)

var urlParameters = []string{"tls", "ca", "socket", "time_zone"}

// address is what a URL says.
type address struct {
	network, server, database string
	utc                       bool
	tls                       *tls.Config
}

// parseAddress finds files from dir.
func parseAddress(u *url.URL, dir string) (a address, err error) {
	parameters := u.Query()
	for name := range parameters {
		if !slices.Contains(urlParameters, name) {
			return a, fault.New(fault.Invalid, "the URL has the unknown parameter `%s`", name).Fix("%s", suggest.Hint(name, urlParameters))
		}
	}
	host, zone := cmp.Or(u.Hostname(), "localhost"), parameters.Get("time_zone")
	a = address{network: "tcp", server: net.JoinHostPort(host, cmp.Or(u.Port(), "3306")), database: strings.TrimPrefix(u.Path, "/"), utc: zone == "UTC"}
	if socket := parameters.Get("socket"); socket != "" {
		a.network, a.server = "unix", socket
	}
	if zone != "" && !a.utc {
		return a, fault.New(fault.Invalid, "the URL has time_zone=%s", zone).Fix("Use UTC, or leave it out for the server's zone.")
	}

	mode := parameters.Get("tls")
	if !slices.Contains([]string{"", "true", "false", "skip-verify"}, mode) {
		return a, fault.New(fault.Invalid, "the URL has tls=%s", mode).Fix("Use true, skip-verify or false.")
	}
	secured := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	switch path := fileurl.From(dir, parameters.Get("ca")); {
	case path != "":
		if secured.RootCAs = x509.NewCertPool(); !certpool.AddFile(secured.RootCAs, path) {
			return a, fault.New(fault.Invalid, "no certificate could be read from ca=%s", path).Fix("Name a PEM file that the agent may read.")
		}
	case mode == "skip-verify":
		secured.InsecureSkipVerify = true
	case mode == "false" || mode == "" && (a.network != "tcp" || loopback.Host(host)):
		return a, nil
	}
	a.tls = secured
	return a, nil
}
