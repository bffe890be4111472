package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"outflow/internal/atomicfile"
	"outflow/test/testenv"
)

// vaulted is a site whose agent signs in to Vault by AppRole, through a front that notes every secret it is given.
type vaulted struct {
	*site
	vault  *testenv.Vault
	mount  string
	front  string
	method string
	down   atomic.Bool
	given  sync.Map // secret to field
}

const signInFile = "sign-in"

var secretField = regexp.MustCompile(`"(password|client_token)":"([^"]+)"`)

func newVaulted(t *testing.T, engine testenv.Engine, tokenTTL, tokenMax string) *vaulted {
	t.Parallel()
	v := &vaulted{vault: testenv.SharedVault(t), site: newSite(t, engine)}
	v.mount = v.vault.Manage(t, v.db)
	v.write("sys/policies/acl/"+v.mount, map[string]any{"policy": strings.ReplaceAll(`
		path "NAME/creds/reader" { capabilities = ["read"] }
		path "NAME/static-creds/reader" { capabilities = ["read"] }
		path "secret/data/NAME" { capabilities = ["read"] }
		path "sys/leases/revoke/NAME/creds/reader/*" { capabilities = ["update"] }`, "NAME", v.mount)})
	v.write("sys/auth/"+v.mount, map[string]any{"type": "approle"})
	role := "auth/" + v.mount + "/role/agent"
	v.write(role, map[string]any{"role_id": "agent", "token_policies": v.mount, "token_ttl": tokenTTL, "token_max_ttl": tokenMax})
	secretID := v.vault.Write(t, role+"/secret-id", nil).Data["secret_id"].(string)
	v.given.Store(secretID, "secret_id")
	v.must(os.WriteFile(filepath.Join(v.agent.Dir, signInFile), []byte(secretID+"\r\n"), 0o600))

	target, _ := url.Parse(v.vault.Address)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = v.vault.Client.CloneConfig().HttpClient.Transport
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.down.Load() {
			http.Error(w, `{"errors": ["Vault is sealed"]}`, http.StatusServiceUnavailable)
			return
		}
		reply := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		proxy.ServeHTTP(reply, r)
		for _, match := range secretField.FindAllStringSubmatch(reply.Body.String(), -1) {
			v.given.LoadOrStore(match[2], match[1]) // a renewal repeats a lent token
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(front.Close)
	v.front, v.method = front.URL, "approle: {mount: "+v.mount+", role_id: agent, secret_id: {file: "+signInFile+"}}"
	return v
}

func (v *vaulted) write(path string, data map[string]any) {
	v.Helper()
	v.vault.Write(v.T, path, data)
}

func (v *vaulted) signIn(user, login, limits string) {
	v.must(v.agent.Configure(fmt.Sprintf(`
vault: {address: %q, %s}
limits: {%s}
connections:
  db: {url: %q, %s}`, v.front, v.method, limits, regexp.MustCompile(`//\w+@`).ReplaceAllString(v.db.URL, "//"+user), login)))
}

func (v *vaulted) leased(limits string) {
	v.signIn("", "credentials: {vault: "+v.mount+"/creds/reader}", limits)
}

// secrets returns those of one field that the agent was given.
func (v *vaulted) secrets(field string) (values []string) {
	for value, of := range v.given.Range {
		if of == field {
			values = append(values, value.(string))
		}
	}
	return values
}

// users counts the temporary users that the database still has.
func (v *vaulted) users() int {
	if v.db.Engine == testenv.Postgres {
		return len(v.db.Texts("SELECT DISTINCT grantee FROM information_schema.table_privileges WHERE grantee LIKE 'v-%'"))
	}
	return len(v.db.Texts("SELECT DISTINCT user FROM mysql.tables_priv WHERE db = database() AND user LIKE 'v-%'"))
}

func (v *vaulted) inOneAttempt(id string) {
	v.Helper()
	if table := v.whole(id); table.Attempts != 1 {
		v.Fatal("the table was started again:", table)
	}
}

// leavesNothing stops the agent, which must have run all along, and looks for what it left or let slip.
func (v *vaulted) leavesNothing() {
	v.Helper()
	printed := v.Outflow("runs", "list", "--json").Out + v.Outflow("agent", "list", "--json").Out
	for _, upkeep := range []string{"agent check plant", "agent rotate plant", "agent rotate plant --json"} {
		printed += v.exits(0, upkeep).Out
	}
	v.mentions(printed, "signed in to "+v.front, v.mount)
	if status := v.agent.Stop(syscall.SIGTERM); status != 0 || strings.Count(v.agent.Log(), "agent starting") != 1 || v.users() != 0 {
		v.Errorf("the agent ended with status %d, and left %d users", status, v.users())
	}
	for _, token := range v.secrets("client_token") {
		if _, err := v.vault.Client.Auth().Token().Lookup(token); err == nil {
			v.Error("a token was not revoked")
		}
	}
	search := func(where string, content []byte) {
		for value, field := range v.given.Range {
			if bytes.Contains(content, []byte(value.(string))) {
				v.Errorf("%s holds a %s", where, field)
			}
		}
	}
	search("the command line's output", []byte(printed))
	v.must(filepath.WalkDir(v.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != signInFile {
			content, _ := os.ReadFile(path) // the relay may have removed it
			search(path, content)
		}
		return nil
	}))
	if len(v.secrets("password")) == 0 {
		v.Error("there were no secrets to look for")
	}
}

const slowly = "memory: 64MiB, bandwidth: "

func TestVaultCopyOutlivesThreeLeases(t *testing.T) {
	t.Parallel()
	for _, engine := range servers[:2] {
		t.Run(string(engine), func(t *testing.T) {
			v := newVaulted(t, engine, "4s", "9s")
			v.throttled("100MB/s")
			v.write(v.mount+"/roles/reader", v.db.Role("3s", "4s", "big"))
			v.leased(slowly + "400kB/s")
			id := v.submit(appendTable, "--detach").ID
			v.sent(1 << 20)
			v.db.Do("DELETE FROM big WHERE id > 190000") // which only a new snapshot would see
			table := v.whole(id)
			if table.Attempts != 1 || table.ReadingSeconds < 3*4 || len(v.secrets("password")) < 4 || len(v.secrets("client_token")) < 2 {
				t.Errorf("%d passwords and %d tokens for %+v", len(v.secrets("password")), len(v.secrets("client_token")), table)
			}
			v.leavesNothing()
		})
	}
}

func TestVaultTokenRevokedInMidCopy(t *testing.T) {
	t.Parallel()
	for _, engine := range servers {
		t.Run(string(engine), func(t *testing.T) {
			v := newVaulted(t, engine, "1h", "2h")
			v.throttled("100MB/s")
			v.write(v.mount+"/roles/reader", v.db.Role("1h", "2h", "big"))
			v.leased(slowly + "3MB/s")
			id := v.submit(appendTable, "--detach").ID
			v.sent(1 << 20)
			v.write("auth/token/revoke", map[string]any{"token": v.secrets("client_token")[0]})
			v.inOneAttempt(id)

			// A new login serves the next run. It is kept over a change to the file, and through an outage.
			const small = "tables: [{name: big, as: few, where: [{column: id, op: '<', value: 5}]}]"
			v.copy(small)
			v.down.Store(true)
			v.leased("")
			v.copy(small)
			v.down.Store(false)
			if got := len(v.secrets("password")); got != 2 {
				t.Errorf("%d users were made", got)
			}
			v.leavesNothing()
		})
	}
}

// With a lent token, the next one comes late. There are more chunks than readers, so some start after the user's end.
func TestVaultLentTokenRevokedBetweenChunks(t *testing.T) {
	t.Parallel()
	for _, engine := range servers[:2] {
		t.Run(string(engine), func(t *testing.T) {
			v := newVaulted(t, engine, "1h", "2h")
			v.throttled("100MB/s")
			v.db.Do("CREATE TABLE twin AS SELECT * FROM big; CREATE VIEW mirror AS SELECT * FROM big; CREATE VIEW echo AS SELECT * FROM big")
			v.write(v.mount+"/roles/reader", v.db.Role("1h", "2h", "big", "twin", "mirror", "echo"))
			lend := func() string {
				token := v.vault.Write(t, "auth/token/create", map[string]any{"policies": []string{v.mount}, "ttl": "1h"}).Auth.ClientToken
				v.given.Store(token, "lent token")
				v.must(atomicfile.WritePrivate(filepath.Join(v.agent.Dir, signInFile), []byte(token)))
				return token
			}
			first := lend()
			v.method = "token: {file: " + signInFile + "}"
			v.leased(slowly + "10MB/s")
			id := v.submit("tables: [{name: big, write: append}, {name: twin}, {name: mirror}, {name: echo}]", "--detach").ID
			v.sent(1 << 20)
			v.write("auth/token/revoke", map[string]any{"token": first})
			// It comes once the first chunks are through, or sooner than MySQL's snapshot would give up.
			_ = testenv.Await(3*time.Second, func() error {
				if v.link.Sent.Load() < 10<<20 {
					return errors.ErrUnsupported
				}
				return nil
			})
			second := lend()

			v.whole(id)
			for _, table := range v.show(id).Tables {
				distinct := testenv.Python(t, v.Lake(table.Path), `result = duckdb.from_arrow(deltalake.DeltaTable(path).to_pyarrow_table()).aggregate("count(DISTINCT id)").fetchone()[0]`)
				if table.RowsWritten != bigRows || distinct != fmt.Sprint(bigRows) || engine == testenv.Postgres && table.Attempts != 1 {
					t.Errorf("%s ids in %+v", distinct, table)
				}
			}
			v.leavesNothing()
			if _, err := v.vault.Client.Auth().Token().Lookup(second); err != nil {
				t.Error("the lent token was revoked:", err)
			}
		})
	}
}

func TestVaultPasswordRotatedInMidCopy(t *testing.T) {
	t.Parallel()
	for _, engine := range servers[:2] {
		for _, kind := range []string{"static role", "kv"} {
			t.Run(string(engine)+" "+kind, func(t *testing.T) {
				v := newVaulted(t, engine, "1h", "2h")
				v.throttled("100MB/s")
				user, passwords := v.db.Name+"_reader", 0
				v.db.Do("CREATE USER " + user + "; GRANT SELECT ON big TO " + user)
				rotate := func() { v.write(v.mount+"/rotate-role/reader", nil) }
				if kind == "kv" {
					rotate = func() {
						passwords++
						password := fmt.Sprint("stored-password-", passwords)
						v.db.Do("ALTER USER " + user + map[bool]string{true: " PASSWORD '", false: " IDENTIFIED BY '"}[engine == testenv.Postgres] + password + "'")
						v.write("secret/data/"+v.mount, map[string]any{"data": map[string]any{"password": password}})
					}
					v.signIn(user+"@", `password: {vault: "secret/`+v.mount+`#password"}`, slowly+"4MB/s")
				} else {
					v.write(v.mount+"/static-roles/reader", map[string]any{"db_name": "db", "username": user, "rotation_period": "1h"})
					v.signIn("", "credentials: {vault: "+v.mount+"/static-creds/reader}", slowly+"4MB/s")
				}
				rotate()
				id := v.submit(appendTable, "--detach").ID
				v.sent(1 << 20)
				rotate()
				v.inOneAttempt(id)

				const small = "tables: [{name: big, as: few, where: [{column: id, op: '<', value: 5}]}]"
				v.copy(small)
				v.down.Store(true)
				v.copy(small)
				rotate()
				v.fails(small, "Vault is sealed")
				v.down.Store(false)
				v.copy(small)
				v.leavesNothing()
			})
		}
	}
}
