package e2e

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"outflow/test/testenv"
)

// issuer returns who issued the certificate in an agent's folder.
func (s *site) issuer(dir string) string {
	s.Helper()
	pair, err := s.identity(dir).TLS().GetClientCertificate(nil)
	s.must(err)
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	s.must(err)
	return leaf.Issuer.CommonName
}

func (s *site) restartRelay(settings string) {
	s.Helper()
	s.Relay.Kill()
	s.must(os.WriteFile(filepath.Join(s.Relay.Dir, "relay.yaml"), []byte(settings), 0o600))
	s.must(s.Relay.Start())
}

func TestAnAgentThatWasOffPastItsCertificateComesBackWithinTheGrace(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite, "certificate_lifetime: 3s")
	revoked, err := s.Enrol("gone", "")
	s.must(err)
	s.agent.Kill()
	s.exits(0, "agent revoke gone")
	time.Sleep(time.Until(s.identity(s.agent.Dir).Expires) + 2*time.Second)

	s.restartRelay("certificate_grace: 1s")
	s.must(s.agent.Launch())
	testenv.Eventually(t, "the agent is refused", func() bool { return strings.Contains(s.agent.Log(), "more than 1s ago") })
	s.restartRelay("") // the agent has kept its identity, and goes on trying
	s.copiesOver("tcp")
	if s.must(revoked.Launch()); revoked.Wait() != 3 {
		t.Fatal("a revoked agent came back")
	}
}

func TestTheAuthorityRotatesWithNoAgentEnrolledAgain(t *testing.T) {
	s := newSite(t, testenv.Postgres)
	away, err := s.Enrol("away", "")
	s.must(err)
	token, first := s.exits(0, "agent token late").Out, s.issuer(s.agent.Dir)
	s.throttled("4MB/s")
	id := s.submit(appendQuery, "--detach").ID
	s.sent(1 << 20)
	s.exits(0, "relay rotate-authority")
	testenv.Eventually(t, "the agent has moved", func() bool { return s.issuer(s.agent.Dir) != first })
	if table := s.whole(id); table.Attempts != 1 {
		t.Fatal(table)
	}

	newest := strings.Fields(s.exits(0, "relay rotate-authority").Out)[4]
	s.restartRelay("")
	s.must(away.Start())
	testenv.Eventually(t, "the agent that was away has moved", func() bool { return string(s.identity(away.Dir).Authority)+"." == newest })
	s.mentions(s.Command(token, "outflow-agent", "enroll", "--data-dir", "late", "--token-file", "-").Out, "Enrolled as late")
}

func TestRotateRenewsTheCertificateNow(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	before := s.identity(s.agent.Dir).Certificate
	if s.exits(0, "agent rotate plant", "certificate", "from now"); s.identity(s.agent.Dir).Certificate == before {
		t.Fatal("the certificate is the old one")
	}
	s.copiesOver("tcp")
}

func TestVaultIssuesTheCertificatesInPlaceOfTheRelay(t *testing.T) {
	vault := testenv.SharedVault(t)
	for _, mount := range []string{"corp-root", "corp-issuing"} {
		vault.Write(t, "sys/mounts/"+mount, map[string]any{"type": "pki", "config": map[string]any{"max_lease_ttl": "8760h"}})
	}
	vault.Write(t, "corp-root/root/generate/internal", map[string]any{"common_name": "Corp Root", "key_type": "ec", "ttl": "8760h"})
	request := vault.Write(t, "corp-issuing/intermediate/generate/internal", map[string]any{"common_name": "Corp Issuing", "key_type": "ec"})
	signed := vault.Write(t, "corp-root/root/sign-intermediate", map[string]any{"csr": request.Data["csr"], "common_name": "Corp Issuing", "ttl": "4000h", "format": "pem_bundle"})
	vault.Write(t, "corp-issuing/intermediate/set-signed", map[string]any{"certificate": signed.Data["certificate"]})
	vault.Write(t, "corp-issuing/roles/outflow", map[string]any{
		"key_type": "ec", "allow_any_name": true, "allowed_uri_sans": "outflow://*", "use_csr_common_name": false, "use_csr_sans": false, "max_ttl": "720h",
	})
	token := filepath.Join(t.TempDir(), "token")
	settings := vault.Settings("token: {file: "+token+"}") + "issuer: {vault: corp-issuing/sign/outflow}\n"

	// An agent of the relay's own authority moves over.
	s := newSite(t, testenv.SQLite)
	s.must(os.WriteFile(token, []byte(vault.Token), 0o600))
	s.restartRelay(settings)
	testenv.Eventually(t, "the agent has moved", func() bool { return s.issuer(s.agent.Dir) == "Corp Issuing" })
	s.copiesOver("tcp")

	s = newSite(t, testenv.SQLite, settings)
	s.copiesOver("tcp")
	if _, err := os.Stat(filepath.Join(s.Relay.Dir, "authority.pem")); err == nil || s.issuer(s.agent.Dir) != "Corp Issuing" {
		t.Fatal("the relay has an authority of its own")
	}
	s.exits(2, "relay rotate-authority", "come from Vault")

	closed, err := testenv.FreeAddress()
	s.must(err)
	s.restartRelay(strings.Replace(settings, vault.Address, "https://"+closed, 1))
	s.copiesOver("tcp")
	s.exits(1, "agent rotate plant", "could not issue a certificate")
	s.neverStored(vault.Token)
}
