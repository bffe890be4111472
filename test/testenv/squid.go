package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// ProxyPassword is the only password that the proxies accept.
const ProxyPassword = "pr0xy:s3cret@"

// The kinds of Squid, as the settings that make them. Inspecting re-signs TLS with the authority in Squid.Root,
// and itself verifies servers against the authority that it is given.
const (
	BasicSquid = `http_port {address}
auth_param basic program /bin/sh {dir}/basic.sh
acl signed_in proxy_auth REQUIRED
http_access deny !signed_in`
	NTLMSquid = `http_port {address}
auth_param ntlm program /usr/bin/ntlm_auth --helper-protocol=squid-2.5-ntlmssp --configfile=/dev/null --password=` + ProxyPassword + `
auth_param ntlm children 4
acl signed_in proxy_auth REQUIRED
http_access deny !signed_in`
	InspectingSquid = `http_port {address} ssl-bump tls-cert={dir}/root.pem tls-key={dir}/root.key generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
acl first at_step SslBump1
ssl_bump peek first
ssl_bump bump all
tls_outgoing_options cafile={dir}/upstream.pem
http_upgrade_request_protocols websocket allow all`
)

const squidSettings = `
acl here dst 127.0.0.1
http_access allow here
http_access deny all
cache deny all
cache_mem 1 MB
max_filedescriptors 1024
pinger_enable off
dns_nameservers 127.0.0.1
hosts_file {dir}/hosts
visible_hostname proxy
pid_filename none
netdb_filename none
cache_log {dir}/cache.log
access_log stdio:{dir}/access.log
`

// ProxiedHost is a name for loopback that only the proxies know.
const ProxiedHost = "relay.outflow.test"

// Squid is a running proxy, which only leads to loopback.
type Squid struct {
	Address string
	Root    string // a PEM file
}

var squidProgram = Shared(func() (string, error) {
	_, ntlmErr := find("ntlm_auth", "/usr/bin/ntlm_auth")
	_, squidErr := find("Squid", "/usr/lib/squid/security_file_certgen")
	return "/usr/sbin/squid", errors.Join(squidErr, ntlmErr)
})

// StartSquid runs a Squid of one of the kinds until the test ends.
func StartSquid(t testing.TB, kind string, upstreamAuthority []byte) *Squid {
	t.Helper()
	program := squidProgram(t)
	dir, dirErr := os.MkdirTemp("", "outflow-squid")
	address, addressErr := FreeAddress()
	root, key, rootErr := NewRoot("Example Corp Inspection")
	err := errors.Join(dirErr, addressErr, rootErr)
	for name, content := range map[string]string{
		"squid.conf":   strings.NewReplacer("{dir}", dir, "{address}", address).Replace(kind + squidSettings),
		"basic.sh":     `while read -r _ password; do case $password in pr0xy*s3cret*) echo OK;; *) echo ERR;; esac; done`,
		"hosts":        "127.0.0.1 " + ProxiedHost + "\n",
		"upstream.pem": string(upstreamAuthority), "root.pem": string(root), "root.key": string(key),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	command := Bind(exec.Command(program, "-N", "-n", fmt.Sprint("test", time.Now().UnixNano()), "-f", filepath.Join(dir, "squid.conf")))
	if err = errors.Join(err, dropRoot(command, dir)); err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = command.Process.Kill(), command.Wait()
		if t.Failed() {
			for _, name := range []string{"cache.log", "access.log"} {
				log, _ := os.ReadFile(filepath.Join(dir, name))
				t.Logf("%s:\n%s", name, log)
			}
		}
		_ = os.RemoveAll(dir)
	})
	Eventually(t, "Squid listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return &Squid{address, filepath.Join(dir, "root.pem")}
}

// NewRoot returns a self-signed authority and its key in PEM form. It can also serve as the given hosts' own certificate.
func NewRoot(name string, hosts ...string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: hosts, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), errors.Join(err, keyErr)
}
