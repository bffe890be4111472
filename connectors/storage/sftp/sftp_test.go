package sftp_test

import (
	"context"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"outflow/connectors/storage/sftp"
	"outflow/connectors/storage/sharetest"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) { sharetest.Run(t, sharetest.Served(sftp.Open, testenv.OpenSSH(t))) }

func reads(t *testing.T, subject sharetest.Subject) {
	t.Helper()
	f := sharetest.New(t, subject)
	f.Expect("file", 0, -1, f.Put("file", 5))
}

func TestHostKeys(t *testing.T) {
	subject := sharetest.Served(sftp.Open, testenv.OpenSSH(t))
	subject.Config.URL.Path = "/~"
	var fingerprint string
	for _, line := range subject.Server.HostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			t.Fatal(err)
		}
		fingerprint = ssh.FingerprintSHA256(key)
		for _, pinned := range []string{line, fingerprint, "256 " + fingerprint + " root@files1 (KEY)", "# files1\r\n[files1]:22 " + line + "\r\n"} {
			subject.Config.HostKeys = []string{pinned}
			reads(t, subject)
		}
	}
	subject.Config.HostKeys = []string{"SHA256:" + strings.Repeat("A", 43)}
	sharetest.New(t, subject).Refuses(fault.Denied, fingerprint)

	for _, pinned := range [][]string{nil, {""}, {"any"}, {"SHA256:short"}, {"@revoked * " + subject.Server.HostKeys[0]}} {
		subject.Config.HostKeys = pinned
		if _, err := sftp.Open(subject.Config); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%q: %v", pinned, err)
		}
	}
}

func TestKeys(t *testing.T) {
	subject := sharetest.Served(sftp.Open, testenv.OpenSSH(t, "PasswordAuthentication no"))
	login := subject.Config.Credentials.(*sharetest.Login)
	sharetest.New(t, subject).Refuses(fault.Denied, "refused the login")

	text, err := os.ReadFile(subject.Server.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	login.Password, subject.Config.Key = "", func(context.Context) (string, error) { return string(text), nil }
	reads(t, subject)

	key, err := ssh.ParseRawPrivateKey(text)
	if err != nil {
		t.Fatal(err)
	}
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("phrase"))
	if err != nil {
		t.Fatal(err)
	}
	text = pem.EncodeToMemory(locked)
	sharetest.New(t, subject).Refuses(fault.Invalid, "passphrase")
	login.Password = "phrase"
	reads(t, subject)
}
