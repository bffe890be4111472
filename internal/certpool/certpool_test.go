package certpool

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsReadInEachFormThatWindowsExports(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	der, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	for form, content := range map[string]string{"DER": string(der), "PEM": text, "marked PEM": "\uFEFF" + text, "other": "no certificate"} {
		path, pool := filepath.Join(t.TempDir(), "root"), x509.NewCertPool()
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		added, want := AddFile(pool, path), form != "other"
		if added != want || pool.Equal(Of([]*x509.Certificate{certificate})) != want {
			t.Errorf("%s: added is %t", form, added)
		}
	}
	if AddFile(x509.NewCertPool(), filepath.Join(t.TempDir(), "missing")) {
		t.Error("a missing file was added")
	}
}
