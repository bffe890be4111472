package access_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/state"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fleet is two relays on one state, each with a few routes.
type fleet struct {
	*testing.T
	store  *state.Store
	guard  *access.Guard
	sites  [2]string
	ahead  atomic.Int64
	served atomic.Int64
}

// newFleet asks for the settings once the relays' addresses are known.
func newFleet(t *testing.T, engine testenv.Engine, settings func(*fleet) access.Settings) *fleet {
	f := &fleet{T: t}
	var err error
	if engine == testenv.Postgres {
		db, _ := sql.Open("pgx", testenv.New(t, engine).URL)
		f.store, err = state.OpenPostgres(t.Context(), db)
	} else {
		f.store, err = state.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "state.db"))
	}
	f.must(err)
	t.Cleanup(func() { _ = f.store.Close() })
	f.store.Now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
	var servers [2]*httptest.Server
	for i := range servers {
		servers[i] = httptest.NewUnstartedServer(nil)
		f.sites[i] = "http://" + servers[i].Listener.Addr().String()
	}
	var chosen access.Settings
	if settings != nil {
		chosen = settings(f)
	}
	for _, server := range servers {
		f.guard, err = access.New(chosen, f.store, t.TempDir(), nil, slog.New(slog.DiscardHandler))
		f.must(err)
		router := f.guard.NewRouter()
		me := func(w http.ResponseWriter, r *http.Request) {
			f.served.Add(1)
			fmt.Fprint(w, access.Caller(r.Context()))
		}
		router.Handle("GET /me", access.View, me)
		router.Handle("POST /change", "create-run", me)
		router.Handle("POST /forgotten", "not-in-the-table", me)
		router.Expose("GET /api", access.View, me)
		server.Config.Handler = router.Beside(http.NotFoundHandler())
		server.Start()
		t.Cleanup(server.Close)
	}
	return f
}

func onBoth(t *testing.T, test func(*fleet)) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.SQLite, testenv.Postgres} {
		t.Run(string(engine), func(t *testing.T) { t.Parallel(); test(newFleet(t, engine, nil)) })
	}
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) mentions(text string, words ...string) {
	f.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			f.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

func (f *fleet) visitor() *testenv.Visitor { return testenv.NewVisitor(f.T, f.sites[0]) }

func (f *fleet) token(name string, role api.Role, lifetime time.Duration) string {
	f.Helper()
	token, err := f.guard.CreateToken(f.Context(), api.NewToken{Name: name, Role: role, Seconds: int64(lifetime.Seconds())})
	f.must(err)
	return token.Secret
}

func (f *fleet) signedIn(token string) *testenv.Visitor {
	f.Helper()
	v := f.visitor()
	v.Gets(http.StatusSeeOther, "POST /sign-in", "token="+token)
	return v
}

// as runs something inside a request with the token.
func (f *fleet) as(token string, do func(context.Context)) {
	request := httptest.NewRequestWithContext(f.Context(), http.MethodGet, "/", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	f.must(f.guard.Call(request, access.View, func(ctx context.Context) int { do(ctx); return http.StatusOK }))
}

func (f *fleet) link(token string) (path string) {
	f.as(token, func(ctx context.Context) {
		link, err := f.guard.Link(ctx)
		f.must(err)
		path = link.Path
	})
	return path
}

func (f *fleet) audit(filter api.AuditFilter) []api.AuditEntry {
	filter.Limit = max(filter.Limit, 100)
	entries, err := f.store.AuditEntries(f.Context(), filter)
	f.must(err)
	return entries
}

func (f *fleet) auditText() string {
	text, _ := json.Marshal(f.audit(api.AuditFilter{}))
	return string(text)
}

func TestASessionHoldsOnEveryRelayUntilItOrItsTokenEnds(t *testing.T) {
	onBoth(t, func(f *fleet) {
		short, long := f.token("short", api.Viewer, time.Hour), f.token("long", api.Operator, 0)
		leaving, expiring, aging := f.signedIn(long), f.signedIn(short), f.signedIn(long)
		f.mentions(leaving.At(f.sites[1]).Gets(200, "GET /me", "").Body, "long token operator")
		site, _ := url.Parse(f.sites[0])
		copied := leaving.Jar.Cookies(site)[0].String()
		leaving.At(f.sites[1]).Gets(303, "POST /sign-out", "")
		f.mentions(f.visitor().Gets(303, "GET /me?a=b", "", "Cookie", copied).Header.Get("Location"), "/sign-in?next=%2Fme%3Fa%3Db")

		f.ahead.Store(int64(time.Hour))
		expiring.Gets(303, "GET /me", "")
		f.mentions(f.visitor().Gets(401, "GET /api", "", "Authorization", "Bearer "+short).Body, "short is expired")
		aging.Gets(200, "GET /me", "")
		f.ahead.Store(int64(12 * time.Hour))
		aging.Gets(401, "GET /me", "", "Sec-Fetch-Mode", "cors")

		revoked, unspent := f.signedIn(long), f.link(long)
		_, err := f.store.RevokeAPIToken(f.Context(), "long")
		f.must(err)
		revoked.Gets(303, "GET /me", "")
		f.token("long", api.Admin, 0) // a successor of the same name revives nothing
		revoked.Gets(303, "GET /me", "")
		f.visitor().Gets(401, "GET "+unspent, "")
		f.visitor().Gets(401, "GET /api", "", "Authorization", "Bearer "+long)
	})
}

func TestALinkSignsInOneBrowserOnce(t *testing.T) {
	onBoth(t, func(f *fleet) {
		token := f.token("ada", api.Viewer, 0)
		link, late := f.link(token), f.link(token)
		_, code, _ := strings.Cut(link, "=")
		f.visitor().Gets(303, "GET /me", "", "Cookie", "outflow_session="+code)
		f.visitor().Gets(400, "HEAD "+link, "")
		f.visitor().Gets(400, "GET "+link, "", "Sec-Purpose", "prefetch")

		answers := make([]testenv.Answer, 6)
		var racing sync.WaitGroup
		for i := range answers {
			racing.Go(func() { answers[i] = f.visitor().At(f.sites[i%2]).Do("GET "+link, "") })
		}
		racing.Wait()
		if answers = slices.DeleteFunc(answers, func(a testenv.Answer) bool { return a.Status == 401 }); len(answers) != 1 {
			f.Fatal(answers)
		}
		f.mentions(answers[0].Header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax", "Max-Age=43200")
		f.ahead.Store(int64(10 * time.Minute))
		f.mentions(f.visitor().Gets(401, "GET "+late, "").Body, "outflow console")
		if log := f.auditText(); strings.Contains(log, code) || strings.Contains(log, token) {
			f.Fatal(log)
		}
	})
}

func TestAChangeMustComeFromTheConsolesOwnPages(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testenv.SQLite, nil)
	token := f.token("ada", api.Operator, 0)
	v := f.signedIn(token)
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", ""},
		{"Sec-Fetch-Site", "", "Origin", f.sites[1]}, {"Sec-Fetch-Site", "", "Origin", "null"},
	} {
		v.Gets(403, "POST /change", "", headers...)
		f.visitor().Gets(403, "POST /sign-in", "token="+token, headers...)
	}
	v.Gets(403, "POST /forgotten", "")
	v.Gets(401, "GET /api", "")
	if refused := f.audit(api.AuditFilter{Actor: "token:ada", Outcome: "refused"}); f.served.Load() != 0 || len(refused) != 6 {
		t.Fatal(f.served.Load(), refused)
	}
	v.Gets(200, "POST /change", "")
	v.Gets(200, "POST /change", "", "Sec-Fetch-Site", "", "Origin", f.sites[0])

	for next, want := range map[string]string{
		"/runs?a=b": "/runs?a=b", "//other.example": "/", `/\other.example`: "/", "https://other.example": "/", "/\t/other.example": "/", "/a/../\\other.example": "/",
	} {
		if got := v.Gets(303, "POST /sign-in", url.Values{"token": {token}, "next": {next}}.Encode()).Header.Get("Location"); got != want {
			t.Errorf("%q leads to %q", next, got)
		}
	}
}

func TestFailedSignInsAreLimitedAcrossRelaysAndLockNobodyOut(t *testing.T) {
	onBoth(t, func(f *fleet) {
		token := f.token("ada", api.Viewer, 0)
		for i := range 12 {
			f.visitor().At(f.sites[i%2]).Gets(401, "GET /api?a=%00%ff", "", "Authorization", "Bearer wrong")
		}
		f.signedIn(token)
		for i := range 10 {
			f.visitor().At(f.sites[i%2]).Gets(401, "POST /sign-in", "token=wrong", "X-Forwarded-For", fmt.Sprint("192.0.2.", i))
		}
		f.mentions(f.visitor().Gets(429, "POST /sign-in", "token=wrong").Header.Get("Retry-After"), "60")
		f.signedIn(token)
		f.visitor().Gets(303, "GET "+f.link(token), "")
		f.visitor().Gets(200, "GET /api", "", "Authorization", "Bearer "+token)
		if refused := f.audit(api.AuditFilter{Outcome: "refused"}); len(refused) != 20 {
			f.Fatal(refused)
		}
		f.ahead.Store(int64(time.Minute))
		f.visitor().Gets(401, "POST /sign-in", "token=wrong")
	})
}

func TestOnlyATrustedProxySaysWhereARequestIsFrom(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testenv.SQLite, func(*fleet) access.Settings {
		return access.Settings{TrustedProxies: []string{"127.0.0.1", "198.51.100.0/24"}}
	})
	for header, want := range map[string]string{
		"": "127.0.0.1", "nonsense": "127.0.0.1", "203.0.113.9, 192.0.2.1": "192.0.2.1", "192.0.2.2:4711, 198.51.100.7": "192.0.2.2", "2001:db8::1": "2001:db8::1",
	} {
		f.visitor().Gets(401, "POST /sign-in", "token=wrong", "X-Forwarded-For", header)
		if got := f.audit(api.AuditFilter{})[0].Address; got != want {
			t.Errorf("%q gives %s", header, got)
		}
	}
}

func TestNothingHappensThatCannotBeAudited(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testenv.SQLite, nil)
	v := f.signedIn(f.token("ada", api.Operator, 0))
	db := f.store.Database()
	_, err := db.ExecContext(t.Context(), "DROP TABLE audit")
	f.must(err)
	if v.Gets(503, "POST /change", ""); f.served.Load() != 0 {
		t.Fatal("it was served")
	}
}

func TestTheAuditLogIsPagedWithoutGapsWhileItGrows(t *testing.T) {
	onBoth(t, func(f *fleet) {
		v := f.signedIn(f.token("ada", api.Operator, 0))
		for i := range 7 {
			v.Gets(200, fmt.Sprint("POST /change?", i), "")
		}
		var targets []string
		for filter := (api.AuditFilter{Action: "create-run", Limit: 3}); ; {
			page, err := f.store.AuditEntries(f.Context(), filter)
			if f.must(err); len(page) == 0 {
				break
			}
			for _, entry := range page {
				targets, filter.Before = append(targets, strings.TrimPrefix(entry.Target, "/change?")), entry.ID
			}
			v.Gets(200, "POST /change?later", "")
		}
		if got := strings.Join(targets, ""); got != "6543210" {
			f.Fatal(got)
		}
	})
}
