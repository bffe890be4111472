package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"outflow/test/testenv"
)

func TestOnlyAllowedTablesAreOffered(t *testing.T) {
	onEach(t, engines, func(s *site) {
		s.db.Do("CREATE TABLE open_a (n int); CREATE TABLE wages (n int)")
		system := map[testenv.Engine]string{testenv.Postgres: "pg_catalog.pg_authid", testenv.MySQL: "mysql.user", testenv.MariaDB: "mysql.user", testenv.SQLite: "sqlite_schema"}[s.db.Engine]
		s.fails("tables: [{name: "+system+"}]", "there is no table")
		s.fails("tables: [{query: SELECT * FROM wages, as: q}]", "does not allow queries", "queries: true")

		s.configure(`allow: ["`+s.db.Schema+`.open_*"]`, "")
		if run := s.copy("tables: [{name: '*'}]"); len(run.Tables) != 1 || strings.Contains(s.exits(0, "tables plant/db", "open_a").Out, "wages") {
			s.Fatal(run.Tables)
		}
		for _, spelling := range []string{"wages", "WAGES", s.db.Schema + `."wages"`, "absent"} {
			s.fails("tables: [{name: '"+spelling+"'}]", "`allow` list")
			s.exits(3, "preview plant/db "+spelling, "`allow` list")
		}
		s.configure("allow: []", "")
		s.fails("tables: [{name: open_a}]", "`allow` list")
	})
}

func TestAHiddenColumnLeavesByNoRoute(t *testing.T) {
	const iban = "XX99SECRET"
	onEach(t, engines, func(s *site) {
		s.db.Do(`CREATE TABLE customers (id int, iban varchar(20) PRIMARY KEY, city varchar(20), bank varchar(20) GENERATED ALWAYS AS (lower(iban)) STORED);
			INSERT INTO customers (id, iban, city) VALUES (1, '` + iban + `', 'Lyon');
			CREATE VIEW harmless AS SELECT c.id, c.city FROM customers c;
			CREATE VIEW renamed AS SELECT iban AS account FROM customers;
			CREATE VIEW nested AS SELECT * FROM renamed;
			CREATE VIEW starred AS SELECT * FROM customers;
			CREATE VIEW derived AS SELECT bank FROM customers;
			CREATE VIEW probing AS SELECT id FROM customers WHERE iban LIKE 'XX9%'`)
		views := []string{"renamed", "nested", "starred", "derived", "probing"}
		switch s.db.Engine {
		case testenv.Postgres:
			s.db.Do(`CREATE VIEW whole AS SELECT id, row_to_json(c) FROM customers c; CREATE MATERIALIZED VIEW stored AS SELECT iban FROM customers;
				CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT iban FROM customers'; CREATE VIEW called AS SELECT peek();
				CREATE VIEW xml AS SELECT query_to_xml('SELECT * FROM customers', true, true, '');
				CREATE VIEW sampled AS SELECT most_common_vals::text FROM pg_stats`)
			views = append(views, "whole", "stored", "called", "xml", "sampled")
		case testenv.MySQL, testenv.MariaDB:
			s.db.Do("CREATE FUNCTION peek() RETURNS text READS SQL DATA RETURN (SELECT iban FROM customers)")
			s.db.Do("CREATE VIEW called AS SELECT peek() AS p; CREATE VIEW joined AS SELECT b.iban AS x FROM harmless a, (SELECT * FROM customers) b")
			views = append(views, "called", "joined")
		case testenv.SQLite:
			s.db.Do(`CREATE VIRTUAL TABLE search USING fts5(iban, content=customers); CREATE TABLE guesses (iban);
				CREATE VIEW joined AS SELECT guesses.iban FROM guesses JOIN customers USING (iban)`)
			views = append(views, "search", "joined")
		}
		s.configure(`hide: ["`+s.db.Schema+`.Customers.IBAN"]`, "")

		s.copy("tables: [{name: customers}, {name: harmless}]")
		s.expect("customers", "1|Lyon")
		s.expect("harmless", "1|Lyon")
		s.exits(0, "preview plant/db customers", "Lyon")
		for _, setting := range []string{`where: [{column: iban, op: like, value: "X%"}]`, `where: [{column: BANK, op: is null}]`, "select: [IBAN]", "key: [iban]", "columns: {iban: {as: x}}"} {
			s.fails("tables: [{name: customers, "+setting+"}]", "is hidden")
		}
		for _, view := range views {
			s.fails("tables: [{name: "+view+"}]", "hid")
			s.exits(3, "preview plant/db "+view, "hid")
		}
		s.fails("tables: [{name: customers, columns: {city: {type: int}}}]", `"Lyon" does not fit`) // the key would name the row

		for _, rule := range []string{"customers.ibna", "clients.iban", s.db.Schema + ".customers"} {
			s.configure("hide: ["+rule+"]", "")
			s.fails("tables: [{name: customers}]", "`"+rule+"` matches no column")
			s.fails("tables: [{name: renamed}]", "matches no column")
		}
		s.neverStored(iban, strings.ToLower(iban))
	})
}

// neverStored searches the relay's folder and both logs.
func (s *site) neverStored(secrets ...string) {
	s.Helper()
	all := s.Relay.Log() + s.agent.Log()
	s.must(filepath.WalkDir(s.Relay.Dir, func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		all += string(content)
		return err
	}))
	for _, secret := range secrets {
		if strings.Contains(all, secret) {
			s.Fatalf("%s has left the site", secret)
		}
	}
}

func TestHidingFollowsPartitionsBothWays(t *testing.T) {
	s := newSite(t, testenv.Postgres)
	s.db.Do(`CREATE TABLE people (region text, ssn text) PARTITION BY LIST (region);
		CREATE TABLE eu (ssn text, region text); ALTER TABLE people ATTACH PARTITION eu FOR VALUES IN ('EU');
		INSERT INTO people VALUES ('EU', 'SECRET-1'); CREATE VIEW of_eu AS SELECT ssn FROM eu`)
	for _, rule := range []string{"public.people.ssn", "eu.ssn", "*.*.ss?"} {
		s.configure(`hide: ["`+rule+`"]`, "")
		s.copy("tables: [{name: people}, {name: eu}]")
		s.expect("people", "EU")
		s.expect("eu", "EU")
		s.fails("tables: [{name: eu, select: [ssn]}]", "is hidden")
		s.fails("tables: [{name: of_eu}]", "reads the hidden column")
	}
	s.neverStored("SECRET-1")
}

func TestABrokenAgentFileAllowsNothing(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (n int)")
	for setting, words := range map[string]string{
		"hied: [t.n]":                "line 3: unknown key `hied`\nDid you mean `hide`?",
		"queries: true, hide: [t.n]": "cannot stand beside",
		"allow: null":                "`allow` has no value",
		"password: hunter2":          "{env: NAME}",
		"password: [hunter2":         "agent.yaml, line 3",
	} {
		s.configure(setting, "")
		s.fails("tables: [{name: t}]", words)
	}
	s.configure("", "")
	s.copy("tables: [{name: t}]")
	s.neverStored("hunter2")
}

func TestAPasswordIsReadAnewAndNeverLeaves(t *testing.T) {
	s := newSite(t, testenv.MySQL)
	user := s.db.Name + "@localhost"
	s.db.Do("CREATE TABLE t (n int); CREATE USER " + user + " IDENTIFIED BY 'first-secret'; GRANT SELECT ON t TO " + user)
	s.db.URL = strings.Replace(s.db.URL, "//root@", "//"+s.db.Name+"@", 1)
	s.configure("password: {file: password.txt}", "")
	s.fails("tables: [{name: t}]", "password.txt")
	s.must(os.WriteFile(filepath.Join(s.agent.Dir, "password.txt"), []byte("\uFEFFsecond-secret\r\n"), 0o600))
	s.fails("tables: [{name: t}]", "refused the login")
	s.db.Do("ALTER USER " + user + " IDENTIFIED BY 'second-secret'")
	s.copy("tables: [{name: t}]")
	s.neverStored("first-secret", "second-secret")
}
