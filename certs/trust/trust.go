// Package trust is what agents, clients and the relay share: the join token, and TLS pinned to the relay's authority.
package trust

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"outflow/internal/fault"
)

// Fingerprint is the SHA-256 of a public key, in hexadecimal.
type Fingerprint string

// FingerprintOf returns the fingerprint of a certificate's key.
func FingerprintOf(certificate *x509.Certificate) Fingerprint {
	return FingerprintOfKey(certificate.RawSubjectPublicKeyInfo)
}

// FingerprintOfKey returns the fingerprint of a key in PKIX form.
func FingerprintOfKey(der []byte) Fingerprint {
	sum := sha256.Sum256(der)
	return Fingerprint(hex.EncodeToString(sum[:]))
}

// Pinned returns a TLS configuration that accepts only a server certified by the given authority.
// That authority certifies no server but its relay, so the relay may be reached under any name.
func Pinned(authority Fingerprint) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain, against the pin and not the system's roots
		VerifyConnection: func(state tls.ConnectionState) error {
			roots := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates {
				if FingerprintOf(certificate) == authority {
					roots.AddCert(certificate)
				}
			}
			server := state.PeerCertificates[0]
			if _, err := server.Verify(x509.VerifyOptions{Roots: roots}); err != nil {
				if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
					return fmt.Errorf("the server's certificate was issued by %q, not by this relay's authority; "+
						"check the address, or enrol again if the relay was set up anew", server.Issuer)
				}
				return err
			}
			return nil
		},
	}
}

const (
	tokenPrefix = "ofj1_"
	// SecretSize is the length of a join token's secret.
	SecretSize = 16
)

// JoinToken is all that a new agent needs: where the relay is, how to recognise it, and a one-time secret.
type JoinToken struct {
	Address   string
	Authority Fingerprint
	Secret    []byte
}

// Encode returns the token as one word that is safe to paste into any shell.
func (t JoinToken) Encode() string {
	authority, _ := hex.DecodeString(string(t.Authority))
	return encode(string(t.Secret) + string(authority) + t.Address)
}

// encode adds a check, so that a token that was cut short is not taken for one with another address.
func encode(body string) string {
	return fmt.Sprintf("%s%s%08x", tokenPrefix, base64.RawURLEncoding.EncodeToString([]byte(body)), crc32.ChecksumIEEE([]byte(body)))
}

// ParseJoinToken is the reverse of Encode. It ignores white space, which mail and terminals add.
func ParseJoinToken(text string) (JoinToken, error) {
	text = strings.Join(strings.Fields(text), "")
	encoded := strings.TrimPrefix(text, tokenPrefix)
	body, _ := base64.RawURLEncoding.DecodeString(encoded[:max(0, len(encoded)-8)])
	if len(body) <= SecretSize+sha256.Size || encode(string(body)) != text {
		return JoinToken{}, fault.New(fault.Invalid, "that is not a whole join token").
			Fix("Paste all that `outflow agent token NAME` prints; it starts with %s.", tokenPrefix)
	}
	return JoinToken{
		Secret:    body[:SecretSize],
		Authority: Fingerprint(hex.EncodeToString(body[SecretSize:][:sha256.Size])),
		Address:   string(body[SecretSize+sha256.Size:]),
	}, nil
}
