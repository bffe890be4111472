package trust

import (
	"crypto/rand"
	"crypto/x509"
	"net/url"
	"strings"
	"testing"
	"time"
)

// chainFor returns a certificate that was issued just now, with no allowance for skew, and its root.
func chainFor(t *testing.T, uri string) []*x509.Certificate {
	key, _ := NewKey()
	name, _ := url.Parse(uri)
	root := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotBefore: time.Now(), NotAfter: time.Now().AddDate(1, 0, 0)}
	root.Subject.CommonName = "root"
	rootDER, _ := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	leafKey, _ := NewKey()
	leafDER, _ := x509.CreateCertificate(rand.Reader, &x509.Certificate{URIs: []*url.URL{name}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 0, 20)}, root, leafKey.Public(), key)
	chain, err := ParseChain([][]byte{leafDER, rootDER})
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func TestASkewedClockStillRecognisesTheRelay(t *testing.T) {
	chain := chainFor(t, RelayURI)
	for skew, tolerated := range map[time.Duration]bool{-10 * time.Minute: true, 9 * time.Hour: true, -2 * MaxSkew: false, 30 * 24 * time.Hour: false} {
		err := verifyRelay(chain, FingerprintOf(chain[1]), time.Now().Add(skew))
		if (err == nil) != tolerated || err != nil && !strings.Contains(err.Error(), "this machine's clock") {
			t.Errorf("%s: %v", skew, err)
		}
	}
}

func TestAnotherServerOfTheSameAuthorityIsNotTheRelay(t *testing.T) {
	subject := Subject{Agent: "größe.1", Node: "n"}
	chain := chainFor(t, subject.URI())
	if got, isAgent := SubjectOf(chain[0]); !isAgent || got != subject {
		t.Fatal(got)
	}
	if verifyRelay(chain, FingerprintOf(chain[1]), time.Now()) == nil {
		t.Fatal("an agent passed for the relay")
	}
	if _, isAgent := SubjectOf(chainFor(t, RelayURI)[0]); isAgent {
		t.Fatal("the relay passed for an agent")
	}
}
