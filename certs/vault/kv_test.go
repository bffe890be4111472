package vault_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"outflow/certs/vault"
	"outflow/internal/fault"
)

func (s *site) reads(client *vault.Client, reference, want string) {
	s.t.Helper()
	if value, err := client.Secret(s.t.Context(), reference); err != nil || value.Text != want {
		s.t.Errorf("%s: got %q, %v", reference, value.Text, err)
	}
}

func TestKV(t *testing.T) {
	s := newSite(t)
	one, two := s.mount("kv", data{"version": "1"}), "secret"
	s.write("sys/policies/acl/"+one, data{"policy": `path "` + one + `/*" {capabilities = ["read"]}
		path "secret/data/team/*" {capabilities = ["read"]}`})
	client := s.client(vault.Settings{Token: s.file("token", s.token(data{"policies": one}))})
	for _, password := range []string{"first", ` s#cönd "'` + "\n"} {
		fields := data{"password": password, "pin": 123456789012, "nested": data{}}
		s.write(one+"/team/erp db", fields)
		s.write(two+"/data/team/erp db", data{"data": fields})
		for _, mount := range []string{one, two} {
			s.reads(client, mount+"/team/erp db#password", password)
			s.reads(client, "/"+mount+"/team/erp db#pin", "123456789012")
		}
	}
	s.write(two+"/delete/team/erp db", data{"versions": []int{2}})
	for reference, want := range map[string]struct {
		kind  fault.Kind
		words string
	}{
		one + "/team/erp db#pasword":       {fault.NotFound, "nested, password, pin"},
		one + "/team/erp db#nested":        {fault.NotFound, "no text"},
		one + "/absent#password":           {fault.NotFound, "no secret at"},
		"secret/team/erp db#password":      {fault.NotFound, "no secret at"},
		"secret/data/team/erp db#password": {fault.Denied, "secret/team/erp db#password"},
		"secret/other#password":            {fault.Denied, "denied secret/data/other"},
		"nowhere/erp#password":             {fault.Denied, "no mount"},
		"secret/team/erp":                  {fault.Invalid, "a path and a field"},
	} {
		_, err := client.Secret(t.Context(), reference)
		fails(t, err, want.kind, want.words)
	}
}

func TestSecretInHandOutlastsAnOutageButNotADenial(t *testing.T) {
	s := newSite(t)
	mount := s.mount("kv", nil)
	s.write(mount+"/erp", data{"password": "held"})
	var status atomic.Int64
	const silent = -1
	address := s.front(func(w http.ResponseWriter, r *http.Request) bool {
		code := status.Load()
		if code == silent {
			<-r.Context().Done()
		} else if code != 0 {
			w.WriteHeader(int(code))
		}
		return code == 0
	})
	status.Store(http.StatusServiceUnavailable)
	client, reference := s.client(vault.Settings{Address: address, Token: s.file("token", s.Token)}), mount+"/erp#password"
	_, err := client.Secret(t.Context(), reference)
	fails(t, err, fault.Transient, "not available")
	for _, code := range []int64{0, http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		status.Store(code)
		s.reads(client, reference, "held")
	}
	status.Store(http.StatusForbidden)
	_, err = client.Secret(t.Context(), reference)
	fails(t, err, fault.Transient, "does not accept the token")

	status.Store(0)
	s.reads(client, reference, "held")
	status.Store(silent)
	started := time.Now()
	for range 20 {
		s.reads(client, reference, "held")
	}
	if waited := time.Since(started); waited > 14*time.Second {
		t.Errorf("a silent Vault cost %s", waited)
	}
}
