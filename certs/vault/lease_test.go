package vault_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"outflow/certs/vault"
	"outflow/test/testenv"
)

// leasing is a site with a database role, and a client that signs in by AppRole.
type leasing struct {
	*site
	db     *testenv.Database
	role   string
	client *vault.Client
	down   atomic.Bool
}

func newLeasing(t *testing.T, lease, token [2]string) *leasing {
	l := &leasing{site: newSite(t), db: testenv.New(t, testenv.Postgres)}
	mount, auth := l.Manage(t, l.db), l.auth("approle")
	l.write(mount+"/roles/reader", l.db.Role(lease[0], lease[1]))
	l.role = mount + "/creds/reader"
	l.write("sys/policies/acl/"+mount, data{"policy": `path "` + l.role + `" {capabilities = ["read"]}`})
	l.write("auth/"+auth+"/role/agent", data{"role_id": "id", "token_policies": mount, "token_ttl": token[0], "token_max_ttl": token[1]})
	id := l.write("auth/"+auth+"/role/agent/secret-id", nil).Data["secret_id"].(string)
	address := l.front(func(w http.ResponseWriter, _ *http.Request) bool {
		down := l.down.Load()
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return !down
	})
	l.client = l.site.client(vault.Settings{Address: address, AppRole: &vault.AppRole{Mount: auth, RoleID: "id", SecretID: l.file("id", id)}})
	return l
}

func (l *leasing) login() vault.Login {
	l.t.Helper()
	login, err := l.client.Login(l.t.Context(), l.role)
	must(l.t, err)
	return login
}

func (l *leasing) exists(login vault.Login) bool {
	return len(l.db.Texts("SELECT 1 FROM pg_roles WHERE rolname = '"+login.User+"'")) > 0
}

var short, long = [2]string{"6s", "12s"}, [2]string{"1h", "2h"}

func TestLeaseIsRenewedAndThenReplacedInTime(t *testing.T) {
	for name, terms := range map[string][2][2]string{"by its own age": {short, long}, "by its token's": {long, short}} {
		t.Run(name, func(t *testing.T) {
			l := newLeasing(t, terms[0], terms[1])
			first := l.login()
			testenv.Eventually(t, "the lease is replaced unasked", first.Lease.Replaced)
			if age := time.Since(first.Issued); age < 7*time.Second || !l.exists(first) {
				t.Errorf("replaced after %s; its user exists: %v", age, l.exists(first))
			}
			second := l.login()
			if second.User == first.User || !l.exists(second) {
				t.Error("there is no new user")
			}
			l.client.Close()
			testenv.Eventually(t, "both users are dropped", func() bool { return !l.exists(first) && !l.exists(second) })
		})
	}
}

func TestLeaseMovesToANewlyLentTokenBeforeTheOldOneEnds(t *testing.T) {
	l := newLeasing(t, long, long)
	policy, _, _ := strings.Cut(l.role, "/")
	old := l.token(data{"policies": policy, "ttl": "12s", "explicit_max_ttl": "12s"})
	l.client = l.site.client(vault.Settings{Token: l.file("token", old)})
	first := l.login()
	l.file("token", l.token(data{"policies": policy, "ttl": "1h"}))
	testenv.Eventually(t, "the lease is replaced unasked", first.Lease.Replaced)
	if !l.valid(old) || !l.exists(first) {
		t.Error("it was replaced too late")
	}
}

func TestLeaseThroughAnOutageARevocationAndARefusal(t *testing.T) {
	l := newLeasing(t, long, long)
	first := l.login()
	l.down.Store(true)
	if _, err := l.client.NewLogin(t.Context(), l.role); err == nil || first.Lease.Lapsed(t.Context()) || l.login().User != first.User {
		t.Error("an outage cost the login in hand")
	}
	if l.down.Store(false); first.Lease.Lapsed(t.Context()) {
		t.Error("a good lease has lapsed")
	}
	l.write("sys/leases/revoke-prefix/"+l.role, nil)
	if !first.Lease.Lapsed(t.Context()) {
		t.Error("a revoked lease has not lapsed")
	}
	second := l.login()
	if second.Lease.Refused(); second.User == first.User || l.login().User == second.User {
		t.Error("a login was handed out again")
	}
}
