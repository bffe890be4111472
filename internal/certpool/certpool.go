// Package certpool makes pools of certificates.
package certpool

import (
	"bytes"
	"crypto/x509"
	"os"
)

// Of returns a pool of the certificates.
func Of(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// AddFile reports whether it could add a file's certificates. Windows exports them as DER, or as PEM after a byte order mark.
func AddFile(pool *x509.CertPool, path string) bool {
	content, err := os.ReadFile(path)
	if certificate, notDER := x509.ParseCertificate(content); notDER == nil {
		pool.AddCert(certificate)
		return true
	}
	return err == nil && pool.AppendCertsFromPEM(bytes.TrimPrefix(content, []byte("\uFEFF")))
}
