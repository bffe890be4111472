package vault_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"outflow/certs/secret"
	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func (s *site) auth(method string) string {
	mount := unique(method)
	s.write("sys/auth/"+mount, data{"type": method})
	return mount
}

func (s *site) signsIn(client *vault.Client, words string) {
	s.t.Helper()
	detail, err := client.Check(s.t.Context())
	if must(s.t, err); !strings.Contains(detail, words) {
		s.t.Errorf("%q is not in %q", words, detail)
	}
}

func (s *site) token(settings data) string {
	return s.write("auth/token/create", settings).Auth.ClientToken
}

func (s *site) valid(token string) bool {
	_, err := s.Client.Auth().Token().Lookup(token)
	return err == nil
}

func TestLentTokenIsRenewedFollowedAndNeverRevoked(t *testing.T) {
	s := newSite(t)
	first := s.token(data{"policies": "first", "ttl": "6s"})
	client := s.client(vault.Settings{Token: s.file("token", "\ufeff"+first+" \r\n")})
	s.signsIn(client, "by token, with the policies default, first")
	time.Sleep(7 * time.Second)
	s.signsIn(client, "first")

	second := s.token(data{"policies": "second", "ttl": "1h"})
	s.file("token", second)
	s.signsIn(client, "second")
	if client.Close(); !s.valid(first) || !s.valid(second) {
		t.Error("a lent token was revoked")
	}

	_, err := s.client(vault.Settings{Token: s.file("wrong", "hvs.mistyped")}).Check(t.Context())
	if fails(t, err, fault.Denied, "vault.token"); strings.Contains(err.Error(), "mistyped") {
		t.Error("the error repeats the token")
	}
}

func TestWrappedSecretIDIsOpenedOnceAndKept(t *testing.T) {
	s := newSite(t)
	mount := s.auth("approle")
	s.write("auth/"+mount+"/role/agent", data{"role_id": "id", "token_policies": "wrapped", "token_ttl": "1h"})
	wrapping, err := s.Client.CloneWithHeaders()
	must(t, err)
	wrapping.SetToken(s.Token)
	wrapping.SetWrappingLookupFunc(func(string, string) string { return "10m" })
	wrap := func(path string, body data) string {
		reply, err := wrapping.Logical().Write(path, body)
		must(t, err)
		return reply.WrapInfo.Token
	}
	wrapper := wrap("auth/"+mount+"/role/agent/secret-id", nil)
	settings := vault.Settings{Address: s.Address, CA: s.CA, AppRole: &vault.AppRole{Mount: mount, RoleID: "id", WrappedSecretID: s.file("wrapper", wrapper)}}
	client := s.client(settings)
	testenv.Eventually(t, "the wrapper is opened unasked", func() bool { return !s.valid(wrapper) })
	s.signsIn(client, "wrapped")
	_, err = client.SignInAgain(t.Context())
	must(t, err)

	next, err := client.With(settings)
	must(t, err)
	defer next.Close()
	s.signsIn(next, "wrapped")

	_, err = s.client(settings).Check(t.Context())
	fails(t, err, fault.Denied, "already used")
	s.file("wrapper", wrap("sys/wrapping/wrap", data{"secret_id": "other"}))
	_, err = s.client(settings).Check(t.Context())
	fails(t, err, fault.Denied, "not by an AppRole")
}

func TestWrongSecretIDDoesNotLockTheRoleOut(t *testing.T) {
	s := newSite(t)
	mount := s.auth("approle")
	s.write("auth/"+mount+"/role/agent", data{"role_id": "id"})
	client := s.client(vault.Settings{AppRole: &vault.AppRole{Mount: mount, RoleID: "id", SecretID: s.file("id", "mistyped")}})
	for range 10 {
		_, err := client.Check(t.Context())
		if fails(t, err, fault.Denied, "Check vault.approle"); strings.Contains(err.Error(), "mistyped") {
			t.Error("the error repeats the secret ID")
		}
	}
	s.file("id", s.write("auth/"+mount+"/role/agent/secret-id", nil).Data["secret_id"].(string))
	s.signsIn(client, "approle")
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestCertificateIsReadAgainForEachSignIn(t *testing.T) {
	s := newSite(t)
	mount := s.auth("cert")
	client := s.client(vault.Settings{Cert: &vault.Cert{Mount: mount, CertFile: "cert.pem", KeyFile: "key.pem"}})
	_, err := client.Check(t.Context())
	fails(t, err, fault.Denied, "reading vault.cert")
	for _, name := range []string{"older", "newer"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		template := &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		must(t, err)
		private, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		s.write("auth/"+mount+"/certs/"+name, data{"certificate": encode("CERTIFICATE", certificate), "token_policies": name})
		s.file("cert.pem", encode("CERTIFICATE", certificate))
		s.file("key.pem", encode("PRIVATE KEY", private))
		_, err = client.SignInAgain(t.Context())
		must(t, err)
		s.signsIn(client, name)
	}
}

// Vault is real, but the cluster that it asks about the service account is a stand-in.
func TestKubernetes(t *testing.T) {
	s := newSite(t)
	const account = "system:serviceaccount:data:agent"
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	jwt := part(`{"alg":"RS256"}`) + "." + part(fmt.Sprintf(`{"sub":%q,"aud":["vault"],"iat":%d,"exp":%d,"kubernetes.io":{"namespace":"data","serviceaccount":{"name":"agent","uid":"1"}}}`,
		account, time.Now().Unix(), time.Now().Add(time.Hour).Unix())) + "." + part("signature")
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		fmt.Fprintf(w, `{"status":{"authenticated":%v,"audiences":["vault"],"user":{"username":%q,"uid":"1"}}}`, review.Spec.Token == jwt, account)
	}))
	defer cluster.Close()
	mount := s.auth("kubernetes")
	s.write("auth/"+mount+"/config", data{"kubernetes_host": cluster.URL, "kubernetes_ca_cert": encode("CERTIFICATE", cluster.Certificate().Raw), "disable_local_ca_jwt": true})
	s.write("auth/"+mount+"/role/agent", data{"bound_service_account_names": "agent", "bound_service_account_namespaces": "data", "audience": "vault", "token_policies": "pod"})
	s.signsIn(s.client(vault.Settings{Kubernetes: &vault.Kubernetes{Mount: mount, Role: "agent", TokenFile: s.file("jwt", jwt).File}}), "pod")
}

// Namespaces need Vault Enterprise, so this only shows that every request names the namespace.
func TestNamespaceIsOnEveryRequest(t *testing.T) {
	s := newSite(t)
	mount := s.auth("approle")
	s.write("auth/"+mount+"/role/agent", data{"role_id": "id"})
	id := s.write("auth/"+mount+"/role/agent/secret-id", nil).Data["secret_id"].(string)
	var requests atomic.Int64
	address := s.front(func(_ http.ResponseWriter, r *http.Request) bool {
		if requests.Add(1); r.Header.Get("X-Vault-Namespace") != "corp/data" {
			t.Errorf("%s names no namespace", r.URL)
		}
		r.Header.Del("X-Vault-Namespace")
		return true
	})
	client := s.client(vault.Settings{Address: address, Namespace: "corp/data", AppRole: &vault.AppRole{Mount: mount, RoleID: "id", SecretID: s.file("id", id)}})
	s.signsIn(client, "approle")
	if client.Close(); requests.Load() != 3 {
		t.Errorf("%d requests for a sign-in, a look-up and a revocation", requests.Load())
	}
}

func TestEnvironmentCannotSwitchVerificationOff(t *testing.T) {
	server := testenv.SharedVault(t)
	t.Setenv("VAULT_SKIP_VERIFY", "true")
	t.Setenv("OUTFLOW_TEST_TOKEN", server.Token)
	client, err := vault.New(vault.Settings{Address: server.Address, Token: &secret.Ref{Env: "OUTFLOW_TEST_TOKEN"}}, "", nil)
	must(t, err)
	defer client.Close()
	_, err = client.Check(t.Context())
	fails(t, err, fault.Failed, "vault.ca")
}
