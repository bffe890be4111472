package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"outflow/test/testenv"
)

func TestConnectionsAreAddedTestedAndListed(t *testing.T) {
	onEach(t, servers, func(s *site) {
		user, create := s.db.Name, "CREATE ROLE %s LOGIN PASSWORD 'typed-secret'"
		account := user
		if s.db.Engine != testenv.Postgres {
			account, create = user+"@localhost", "CREATE USER %s IDENTIFIED BY 'typed-secret'; GRANT LOCK TABLES ON "+user+".* TO %s"
		}
		s.db.Do("CREATE TABLE t (n int); " + strings.ReplaceAll(create, "%s", account))
		_, address, _ := strings.Cut(s.db.URL, "@")
		scheme, _, _ := strings.Cut(s.db.URL, "://")
		add := func(status int, words string, flags ...string) {
			s.Helper()
			result := s.onAgent("typed-secret\n", append([]string{"connection", "add", "erp", scheme + "://" + user + "@" + address, "--password-file", "-"}, flags...)...)
			if s.mentions(result.Out+result.Err, words); result.Status != status {
				s.Fatal(result)
			}
		}
		if s.db.Engine == testenv.Postgres {
			add(1, "GRANT SELECT ON ALL TABLES IN SCHEMA name TO "+user)
		}
		s.db.Do("GRANT SELECT ON t TO " + account)
		add(1, "Correct `allow`", "--allow", "T")
		add(2, "cannot stand beside", "--allow", "t", "--queries")
		add(0, "of which allowed: 1", "--allow", "t", "--set", "max_connections: 3")
		s.exits(0, "copy plant/erp lake -t t")

		listed, tested := s.onAgent("", "connection", "list").Out, s.onAgent("", "connection", "test")
		settings, _ := os.ReadFile(filepath.Join(s.agent.Dir, "agent.yaml"))
		s.mentions(listed, "db ", "erp ", address)
		if s.mentions(tested.Out, "This login can also write"); strings.Count(tested.Out, "warning") != 1 || strings.Contains(listed+string(settings), "typed-secret") {
			s.Fatal(tested.Out, listed, string(settings))
		}
	})
}

func TestTheDoctorGivesEachFailureItsFix(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (n int)")
	s.forwardUDP(s.Listen)
	names := []string{"agent.yaml", "name resolution", "proxy", "transport tcp", "transport websocket", "transport quic", "clock", "certificate", "connection db"}
	if report := s.onAgent("", "doctor"); report.Status != 0 || strings.Count(report.Out, " ok ") != len(names) {
		t.Fatal(report)
	}
	s.exits(0, "agent check plant", names...)

	closed, err := testenv.FreeAddress()
	s.must(err)
	for settings, words := range map[string][]string{
		"transprot: tcp":                        {"Did you mean `transport`?"},
		"proxy: {url: 'http://" + closed + "'}": {"cannot reach the proxy", "Allow outbound TCP"},
		"vault: {address: 'http://" + closed + "', token: {env: HOME}}":                       {"vault ", "Fix: "},
		"connections: {a: {url: 'postgres://u@" + closed + "/d'}, b: {url: 'sqlite://gone'}}": {"that the server is up", "three slashes"},
	} {
		s.must(s.agent.Configure(settings))
		if report := s.onAgent("", "doctor"); report.Status != 1 {
			t.Fatal(report)
		} else {
			s.mentions(report.Out, words...)
		}
	}
	s.configure("", "")
	s.exits(0, "agent revoke plant")
	s.mentions(s.onAgent("", "doctor").Out, "has been revoked", "enrol it with a new token")
}
