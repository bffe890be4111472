// Package identity keeps an agent's key and certificate. The key is made on site and never leaves its folder.
package identity

import (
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
	// These are by this machine's clock, which may differ from the one that dated the certificate.
	Received time.Time `json:"received"`
	Expires  time.Time `json:"expires"`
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

// Grant is what the relay sends for a signing request.
type Grant struct {
	Chain     [][]byte
	Authority trust.Fingerprint
	Lifetime  time.Duration
}

// Signer takes a signing request to the relay.
type Signer func(request []byte) (Grant, error)

// Enrol has the relay at the address certify a new key, and saves the identity in place of any earlier one.
func Enrol(dir, address string, sign Signer) (*Identity, error) {
	pendingKey := filepath.Join(dir, pendingKeyName)
	keyPEM, err := loadOrMakeKey(pendingKey)
	if err != nil {
		return nil, err
	}
	unsigned := Identity{dir: dir, stored: stored{Version: formatVersion, Relay: address, Key: string(keyPEM)}}
	block, _ := pem.Decode(keyPEM)
	if block != nil {
		unsigned.pair.PrivateKey, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if block == nil || err != nil {
		return nil, fault.New(fault.Failed, "%s is damaged", pendingKey).Fix("Delete it and enrol again.")
	}
	id, err := unsigned.Renew(sign)
	if err != nil {
		return nil, err
	}
	return id, os.Remove(pendingKey)
}

func loadOrMakeKey(path string) ([]byte, error) {
	if keyPEM, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return keyPEM, err
	}
	key, err := trust.NewKey()
	if err != nil {
		return nil, err
	}
	keyPEM, err := trust.KeyPEM(key)
	if err != nil {
		return nil, err
	}
	return keyPEM, atomicfile.WritePrivate(path, keyPEM)
}

// Renew has the key certified again, and saves and returns the new identity. The old certificate
// stays good until it expires, so a lost reply costs nothing.
func (id *Identity) Renew(sign Signer) (*Identity, error) {
	request, err := trust.SigningRequest(id.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	grant, err := sign(request)
	if err != nil {
		return nil, err
	}
	next := *id
	next.Certificate, next.Authority, next.Received = string(trust.ChainPEM(grant.Chain)), grant.Authority, time.Now().UTC()
	next.Expires = next.Received.Add(grant.Lifetime)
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
	subject, _ := trust.SubjectOf(id.pair.Leaf)
	return subject.Agent
}

// RenewAt is when a third of the certificate's life has passed, which leaves the rest for outages.
func (id *Identity) RenewAt() time.Time {
	return id.Received.Add(max(id.Expires.Sub(id.Received)/3, time.Second))
}

// TLS returns the configuration with which the agent dials its relay.
func (id *Identity) TLS() *tls.Config {
	config := trust.Pinned(id.Authority)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.pair, nil }
	return config
}
