// Package authority is the relay's own certificate authority. It certifies the relay and its agents,
// and says whom a certificate names. Who is enrolled or revoked is kept in the relay's state.
package authority

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"outflow/certs/trust"
	"outflow/internal/atomicfile"
	"outflow/internal/fault"
)

const (
	authorityLifetime = 20 * 365 * 24 * time.Hour
	serverLifetime    = 30 * 24 * time.Hour
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 24 * time.Hour
)

// Authority issues and checks certificates.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.PrivateKey
	roots       *x509.CertPool
}

// Subject is whom an agent's certificate names: a group, which requests call the agent, and one machine in it.
type Subject struct{ Agent, Node string }

// Open loads the authority from its file, which it creates at first.
func Open(path string) (*Authority, error) {
	bundle, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if bundle, err = generate(); err == nil {
			err = atomicfile.WritePrivate(path, bundle)
		}
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return nil, fault.New(fault.Failed, "%s is damaged: %w", path, err).
			Fix("Restore it from a backup. If you delete it instead, every agent must enrol again.")
	}
	a := &Authority{certificate: pair.Leaf, key: pair.PrivateKey, roots: x509.NewCertPool()}
	a.roots.AddCert(pair.Leaf)
	return a, nil
}

func generate() ([]byte, error) {
	key, keyPEM, err := trust.NewKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Outflow relay authority " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return append(trust.CertificatePEM(der), keyPEM...), err
}

// Fingerprint identifies the authority to agents and clients.
func (a *Authority) Fingerprint() trust.Fingerprint { return trust.FingerprintOf(a.certificate) }

func (a *Authority) issue(template *x509.Certificate, key crypto.PublicKey, lifetime time.Duration) (*x509.Certificate, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-backdate), time.Now().Add(lifetime)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}

// Issue certifies an agent's key.
func (a *Authority) Issue(subject Subject, key crypto.PublicKey, lifetime time.Duration) (*x509.Certificate, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: subject.Node, OrganizationalUnit: []string{subject.Agent}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, lifetime)
}

// Identify checks a certificate that a client has proved to be its own.
func (a *Authority) Identify(certificate *x509.Certificate) (Subject, error) {
	_, err := certificate.Verify(x509.VerifyOptions{Roots: a.roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil || len(certificate.Subject.OrganizationalUnit) != 1 {
		problem := "was not issued to an agent by this relay"
		if certificate.CheckSignatureFrom(a.certificate) == nil && time.Now().After(certificate.NotAfter) {
			problem = "expired on " + certificate.NotAfter.Format(time.DateTime)
		}
		return Subject{}, fault.New(fault.Denied, "the agent's certificate %s", problem).
			Fix("Enrol it again, with a token from `outflow agent token NAME`.")
	}
	return Subject{Agent: certificate.Subject.OrganizationalUnit[0], Node: certificate.Subject.CommonName}, nil
}

// ServerTLS returns the relay's TLS configuration, whose certificate renews itself.
// It does not check clients: Identify does, for each call, so that a refusal can say why.
func (a *Authority) ServerTLS(host string) *tls.Config {
	var mu sync.Mutex
	var current *tls.Certificate
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetCertificate: func(*tls.ClientHelloInfo) (_ *tls.Certificate, err error) {
			mu.Lock()
			defer mu.Unlock()
			if current == nil || time.Until(current.Leaf.NotAfter) < serverLifetime/2 {
				current, err = a.serverCertificate(host)
			}
			return current, err
		},
	}
}

func (a *Authority) serverCertificate(host string) (*tls.Certificate, error) {
	key, _, err := trust.NewKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Outflow relay"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, err := a.issue(template, key.Public(), serverLifetime)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw, a.certificate.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
