package vault_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/vault/api"

	"outflow/certs/secret"
	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type data = map[string]any

// site is one test's folder, and its view of the shared Vault.
type site struct {
	*testenv.Vault
	t   *testing.T
	dir string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{Vault: testenv.SharedVault(t), t: t, dir: t.TempDir()}
}

var names atomic.Int64

func unique(prefix string) string { return fmt.Sprint(prefix, names.Add(1)) }

func (s *site) write(path string, body data) *api.Secret {
	s.t.Helper()
	return s.Write(s.t, path, body)
}

func (s *site) mount(engine string, options data) string {
	path := unique(engine)
	s.write("sys/mounts/"+path, data{"type": engine, "options": options})
	return path
}

func (s *site) file(name, content string) *secret.Ref {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	return &secret.Ref{File: name}
}

func (s *site) client(settings vault.Settings) *vault.Client {
	s.t.Helper()
	if settings.Address == "" {
		settings.Address, settings.CA = s.Address, cmp.Or(settings.CA, s.CA)
	}
	client, err := vault.New(settings, s.dir, nil)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if fault.KindOf(err) != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %q error %v, want %q with %q", fault.KindOf(err), err, kind, words)
	}
}

// front returns the address of a server that passes requests on to Vault if admit says so.
func (s *site) front(admit func(http.ResponseWriter, *http.Request) bool) string {
	target, _ := url.Parse(s.Address)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = s.Client.CloneConfig().HttpClient.Transport
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(server.Close)
	return server.URL
}
