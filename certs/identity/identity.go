// Package identity keeps an agent's key and certificate. The key is made on site and never leaves its folder.
package identity

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"outflow/certs/trust"
	"outflow/internal/atomicfile"
	"outflow/internal/fault"
)

const (
	fileName = "identity.json"
	// pendingKeyName holds the key of an enrolment that has not finished. The relay lets the same
	// key use its token again, so a lost reply does not spend the token.
	pendingKeyName = "enrolling.key"
	formatVersion  = 1
)

// Identity is an enrolled agent. It is immutable; renewal makes a new one.
type Identity struct {
	stored
	dir  string
	pair tls.Certificate
}

// stored is the file. It is one file so that key and certificate always change together.
type stored struct {
	Version     int               `json:"version"`
	Relay       string            `json:"relay"`
	Authority   trust.Fingerprint `json:"authority"`
	Key         string            `json:"key"`
	Certificate string            `json:"certificate"`
	Received    time.Time         `json:"received"`
}

// Load reads the identity in an agent's data folder.
func Load(dir string) (*Identity, error) {
	path := filepath.Join(dir, fileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Invalid, "the agent in %s is not enrolled", dir).
			Fix("Get a token with `outflow agent token NAME`, and give it to `outflow-agent enroll`.")
	}
	if err != nil {
		return nil, err
	}
	id := &Identity{dir: dir}
	if err = json.Unmarshal(data, &id.stored); err == nil {
		id.pair, err = tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	}
	if err != nil || id.Version != formatVersion {
		return nil, fault.New(fault.Failed, "%s is damaged, or from a newer release", path).Fix("Upgrade the agent, or enrol it again.")
	}
	return id, nil
}

// Enrol has the relay certify a new key, through sign, and saves the identity in place of any earlier one.
func Enrol(ctx context.Context, dir string, token trust.JoinToken, sign func(ctx context.Context, request []byte) ([]byte, error)) (*Identity, error) {
	pendingKey := filepath.Join(dir, pendingKeyName)
	keyPEM, err := os.ReadFile(pendingKey)
	if errors.Is(err, fs.ErrNotExist) {
		if _, keyPEM, err = trust.NewKey(); err == nil {
			err = atomicfile.WritePrivate(pendingKey, keyPEM)
		}
	}
	if err != nil {
		return nil, err
	}
	request, err := signingRequest(keyPEM)
	if err != nil {
		return nil, fault.New(fault.Failed, "%s: %w", pendingKey, err).Fix("Delete it and enrol again.")
	}
	der, err := sign(ctx, request)
	if err != nil {
		return nil, err
	}
	unsigned := Identity{dir: dir, stored: stored{Version: formatVersion, Relay: token.Address, Authority: token.Authority, Key: string(keyPEM)}}
	id, err := unsigned.Renewed(der)
	if err != nil {
		return nil, err
	}
	return id, os.Remove(pendingKey)
}

func signingRequest(keyPEM []byte) ([]byte, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, errors.New("it holds no key")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// Renewed saves and returns the identity with a new certificate for the same key.
func (id *Identity) Renewed(der []byte) (*Identity, error) {
	next := *id
	next.Certificate, next.Received = string(trust.CertificatePEM(der)), time.Now().UTC()
	var err error
	if next.pair, err = tls.X509KeyPair([]byte(next.Certificate), []byte(next.Key)); err != nil {
		return nil, fault.New(fault.Failed, "the relay sent an unusable certificate: %w", err)
	}
	data, err := json.MarshalIndent(next.stored, "", "  ")
	if err != nil {
		return nil, err
	}
	return &next, atomicfile.WritePrivate(filepath.Join(id.dir, fileName), data)
}

// Agent is the name that the agent is enrolled under.
func (id *Identity) Agent() string {
	if units := id.pair.Leaf.Subject.OrganizationalUnit; len(units) > 0 {
		return units[0]
	}
	return ""
}

// RenewAt is when a third of the certificate's life has passed, which leaves the rest for outages.
func (id *Identity) RenewAt() time.Time {
	return id.Received.Add(max(id.pair.Leaf.NotAfter.Sub(id.Received)/3, time.Second))
}

// TLS returns the configuration with which the agent dials its relay.
func (id *Identity) TLS() *tls.Config {
	config := trust.Pinned(id.Authority)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.pair, nil }
	return config
}
