package trust

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"outflow/internal/certpool"
	"outflow/internal/fault"
)

// ReadAuthorities returns the certificates in the PEM file that a setting names.
func ReadAuthorities(setting, path string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !certpool.AddFile(pool, path) {
		return nil, fault.New(fault.Invalid, "%s: %s cannot be read, or holds no certificate", setting, path).Fix("Give a PEM file that this account may read.")
	}
	return pool, nil
}

// Transport returns the usual way to call a server. Given a ca_file, it trusts that in place of the system's authorities.
func Transport(caFile string) (_ *http.Transport, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		transport.TLSClientConfig = new(tls.Config)
		transport.TLSClientConfig.RootCAs, err = ReadAuthorities("ca_file", caFile)
	}
	return transport, err
}
