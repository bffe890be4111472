package trust

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strings"

	"outflow/internal/fault"
)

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
