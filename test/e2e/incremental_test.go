package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"outflow/protocol/api"
	"outflow/test/testenv"
)

// incremental returns a job for one table.
func incremental(table, watermark, settings string) string {
	return fmt.Sprintf("tables: [{name: %s, mode: incremental, watermark: %s, %s}]", table, watermark, settings)
}

// onAllAtOnce is onEach for a test that mostly waits. Each engine has its own server, so no transaction holds back another's cursor.
func onAllAtOnce(t *testing.T, engines []testenv.Engine, test func(*site)) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(newSite(t, engine))
		})
	}
}

// wallClock returns the engine's type for a time without a zone, in microseconds.
func (s *site) wallClock() string {
	return map[bool]string{true: "timestamp", false: "datetime(6)"}[s.db.Engine == testenv.Postgres]
}

// adds runs a job, checks how many rows it wrote, and returns its notes.
func (s *site) adds(job string, rows int64) string {
	s.Helper()
	table := s.copy(job).Tables[0]
	if table.RowsWritten != rows {
		s.Fatalf("the run wrote %d rows, want %d: %v", table.RowsWritten, rows, table.Notes)
	}
	return strings.Join(table.Notes, "\n")
}

// idles checks that a run makes no commit.
func (s *site) idles(job, table string) {
	s.Helper()
	versions := func() int {
		names, _ := filepath.Glob(s.Lake(table + "/_delta_log/*.json"))
		return len(names)
	}
	before := versions()
	if s.adds(job, 0); versions() != before || before == 0 {
		s.Fatalf("a run without changes took the table from %d versions to %d", before, versions())
	}
}

// holds checks the table's values in some columns against a query's.
func (s *site) holds(table, query string, columns ...int) {
	s.Helper()
	var rows [][]*string
	for _, row := range testenv.Read(s.T, "deltalake", s.Lake(table)).Rows {
		var picked []*string
		for _, i := range columns {
			picked = append(picked, row[i])
		}
		rows = append(rows, picked)
	}
	testenv.SameLines(s.T, table, testenv.Lines(rows), testenv.Lines(s.db.Texts(query)))
}

func (s *site) begin(statements string) *sql.Tx {
	s.Helper()
	tx, err := s.db.Begin()
	s.must(err)
	s.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(statements)
	s.must(err)
	return tx
}

func (s *site) cursor(table string) api.Cursor {
	s.Helper()
	return reported[api.Cursor](s, "cursor show lake/"+table)
}

func (s *site) cursorIs(table, value string) {
	s.Helper()
	if cursor := s.cursor(table); cursor.Value == nil || strings.TrimSuffix(*cursor.Value, ".000000") != value {
		s.Fatalf("the cursor is not at %s: %s", value, s.exits(0, "cursor show lake/"+table).Out)
	}
}

func TestAWatermarkNeitherMissesNorDoublesRows(t *testing.T) {
	onAllAtOnce(t, engines, func(s *site) {
		var create, first, second string
		for name, c := range map[string]struct{ kind, low, high, higher string }{
			"times":   {s.wallClock(), "'2021-05-06 09:00:00.765431'", "'2021-05-06 09:00:00.765432'", "'2021-05-06 09:00:00.765433'"},
			"future":  {s.wallClock(), "'2021-05-06 09:00:00'", "'2091-05-06 09:00:00'", "'2021-05-06 09:00:01'"},
			"dates":   {"date", "'2021-05-05'", "'2021-05-06'", "'2021-05-07'"},
			"numbers": {"bigint", "9007199254740992", "9007199254740993", "9007199254740994"},
			"texts":   {"varchar(20)", "'a''1'", "'a''2'", "'é'"},
		} {
			create += fmt.Sprintf("CREATE TABLE %s (id int, changed %s);", name, c.kind)
			first += fmt.Sprintf("INSERT INTO %s VALUES (1, %s), (2, %s), (3, NULL);", name, c.low, c.high)
			// A tie, a twin of a row that was copied, and further NULLs.
			second += fmt.Sprintf("INSERT INTO %s VALUES (4, %s), (2, %[2]s), (5, NULL), (3, NULL), (6, %s);", name, c.high, c.higher)
		}
		run := func(rows int64, versions int, note string) {
			s.Helper()
			tables := s.copy(incremental("'*'", "changed", "write: append")).Tables
			for _, table := range tables {
				log, _ := filepath.Glob(s.Lake(table.Path + "/_delta_log/*.json"))
				if s.mentions(strings.Join(table.Notes, "\n"), note); table.RowsWritten != rows || len(log) != versions || len(tables) != 5 {
					s.Fatalf("%s gained %d rows and has %d versions, want %d and %d", table.Name, table.RowsWritten, len(log), rows, versions)
				}
			}
		}
		s.db.Do(create)
		run(0, 1, "Deletes are not tracked")
		s.db.Do(first)
		run(3, 2, "Rows with NULL in changed: 1.")
		run(0, 2, "")
		s.db.Do(second)
		run(5, 3, "")
		run(0, 3, "")
		for _, name := range []string{"times", "future", "dates", "numbers", "texts"} {
			s.holds(name, "SELECT id FROM "+name, 0)
		}
		// A new column does not make the newest rows look new.
		s.db.Do("ALTER TABLE dates ADD COLUMN tier int DEFAULT 3; INSERT INTO dates VALUES (7, '2021-05-07', 1)")
		s.adds(incremental("dates", "changed", "write: append"), 1)
		s.idles(incremental("dates", "changed", "write: append"), "dates")
		s.cursorIs("times", "2021-05-06 09:00:00.765433")
		s.cursorIs("future", "2021-05-06 09:00:01")
		s.cursorIs("numbers", "9007199254740994")
	})
}

func TestRowsWithAZeroTimeAndRejectedRowsArriveOnce(t *testing.T) {
	s := newSite(t, testenv.MariaDB)
	s.configure("queries: true", "")
	s.db.Do(`CREATE TABLE t (id int, wall datetime NOT NULL, zoned timestamp NOT NULL DEFAULT 0, KEY (zoned));
		INSERT INTO t VALUES (1, '2021-05-06', '2021-05-06'), (2, 0, 0)`)
	const settings = "mode: incremental, write: append, on_unfit: set_null"
	jobs := map[string]string{
		"t": "tables: [{name: t, watermark: zoned, " + settings + "}]",
		"q": "tables: [{query: SELECT * FROM t, as: q, watermark: wall, " + settings + "}]",
	}
	for _, job := range jobs {
		s.adds(job, 2)
	}
	s.db.Do("INSERT INTO t VALUES (3, 0, 0), (4, '1970-01-01', '1970-01-01 00:00:01')")
	for table, job := range jobs {
		s.mentions(s.adds(job, 2), "a time before 1970-01-02")
		s.idles(job, table)
	}
	rejecting := incremental("t", "wall", "write: append, on_unfit: reject, as: r")
	if first := s.copy(rejecting).Tables[0]; first.RowsRejected != 2 {
		t.Fatalf("%+v", first)
	}
	s.idles(rejecting, "r")
}

func TestACursorWaitsForOpenTransactions(t *testing.T) {
	onAllAtOnce(t, servers, func(s *site) {
		for name, c := range map[string][4]string{
			"times":   {s.wallClock(), "'2021-05-06 08:00:00'", "'2021-05-06 09:00:00'", "'2021-05-06 09:01:00'"},
			"numbers": {"int", "1", "2", "3"},
		} {
			s.db.Do(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, changed %s NOT NULL); INSERT INTO %[1]s VALUES (1, %[3]s)", name, c[0], c[1]))
			job := incremental(name, "changed", "write: append")
			if name == "times" { // the other's first load meets the transaction
				s.adds(job, 1)
			}
			late := s.begin(fmt.Sprintf("INSERT INTO %s VALUES (2, %s)", name, c[2]))
			s.db.Do(fmt.Sprintf("INSERT INTO %s VALUES (3, %s)", name, c[3]))
			s.mentions(strings.Join(s.copy(job).Tables[0].Notes, "\n"), "held back by a transaction of", " of user ")
			s.holds(name, "SELECT id FROM "+name, 0)
			s.exits(0, "cursor show lake/"+name, "held back by a transaction of")
			s.idles(job, name)
			s.fails(incremental(name, "changed", "write: append, max_lag: 1ms"), "held back by a transaction of", "max_lag is 1ms")
			s.must(late.Commit())
			s.adds(job, 1)
			s.holds(name, "SELECT id FROM "+name, 0)
			s.cursorIs(name, strings.Trim(c[3], "'"))
		}
	})
}

func TestALookbackFindsLateRowsOnce(t *testing.T) {
	onAllAtOnce(t, []testenv.Engine{testenv.Postgres, testenv.SQLite}, func(s *site) {
		s.db.Do("CREATE TABLE t (id int, changed " + s.wallClock() + "); INSERT INTO t VALUES (100, '2021-05-06 09:00:00')")
		byTime, byNumber := incremental("t", "changed", "write: append, lookback: 1d"), incremental("t", "id", "write: append, lookback: 10, as: n")
		byAge := incremental("t", "id", "write: append, lookback: 1h, as: a")
		for _, job := range []string{byTime, byNumber, byAge} {
			s.adds(job, 1)
		}
		s.db.Do("INSERT INTO t VALUES (90, '2021-05-05 09:00:00')")
		for table, job := range map[string]string{"t": byTime, "n": byNumber, "a": byAge} {
			s.adds(job, 1)
			s.idles(job, table)
			s.holds(table, "SELECT id FROM t", 0)
		}
		s.idles(incremental("t", "changed", "write: append, lookback: 30d"), "t")
		s.fails(incremental("t", "changed", "write: append, lookback: 10"), "has no unit")

		// Clocks go back from 03:00 to 02:00, which needs no lookback.
		autumn := incremental("t", "changed", "write: append, as: autumn")
		s.db.Do("INSERT INTO t VALUES (1, '2021-10-31 02:50:00')")
		s.adds(autumn, 3)
		s.db.Do("INSERT INTO t VALUES (2, '2021-10-31 02:10:00')")
		s.adds(autumn, 1)
	})
}

func TestWithoutABoundARunStopsAndSaysWhy(t *testing.T) {
	onAllAtOnce(t, servers, func(s *site) {
		words := []string{"no safe bound", "GRANT PROCESS", "lookback"}
		if s.db.Engine == testenv.Postgres {
			s.db.Do("CREATE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY (CACHE 20)); CREATE VIEW v AS SELECT id AS n FROM t")
			words[1] = "ALTER SEQUENCE t_id_seq CACHE 1"
			s.fails(incremental("v", "n", "write: append"), words...)
		} else {
			s.db.Do(fmt.Sprintf("CREATE TABLE t (id bigint); CREATE USER %[1]s@localhost; GRANT SELECT ON %[1]s.* TO %[1]s@localhost", s.db.Name))
			s.db.URL = strings.Replace(s.db.URL, "root@", s.db.Name+"@", 1)
			s.configure("", "")
		}
		s.db.Do("INSERT INTO t VALUES (1)")
		s.fails(incremental("t", "id", "write: append"), words...)
		s.mentions(s.adds(incremental("t", "id", "write: append, lookback: 100"), 1), "later than the lookback")
	})
}

func TestACursorCanBeShownSetAndReset(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT, secret int, ratio real); INSERT INTO t (id) VALUES (1), (2), (3)")
	for _, format := range []string{"delta", "csv"} {
		job := incremental("t", "id", "write: append") + "\nto: {destination: lake, path: " + format + ", format: " + format + "}"
		s.adds(job, 3)
		s.exits(0, "cursor show lake/"+format+"/t", "id >= 3", "plant/db main.t")
		s.exits(2, "cursor set lake/"+format+"/t soon", "is not a value of the watermark id")
		s.exits(0, "cursor set lake/"+format+"/t 2", "id >= 2", "appends them all")
		s.adds(job, 2)
		s.adds(job, 0)
		s.exits(0, "cursor reset lake/"+format+"/t", "starts it again")
		s.adds(job, 3)
	}
	s.holds("delta/t", "SELECT id FROM t", 0)
	s.exits(2, "cursor show lake/nothing", "not a table that Outflow has written")
	s.exits(2, "cursor show lake/../relay")

	s.adds(incremental("t", "id", "write: append"), 3)
	narrower := incremental("t", "id", `write: append, where: [{column: id, op: ">", value: 1}]`)
	s.fails(narrower, "--reload main.t")
	s.mentions(s.submit(narrower, "--reload", "tt").Error, `no table named "tt"`)
	s.green(s.submit(narrower, "--reload", "main.t"))
	s.holds("t", "SELECT id FROM t WHERE id > 1", 0)

	s.fails(incremental("t", "ratio", "write: append, as: other"), "no order in time")
	s.configure("hide: [main.t.secret]", "")
	s.fails(incremental("t", "secret", "write: append, as: other"), "hidden")
}

func TestRowidsThatAreGivenOutAgainNeedALookback(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id INTEGER PRIMARY KEY, v text); INSERT INTO t (v) VALUES ('a'), ('b'), ('c')")
	s.fails("tables: [{name: t, mode: incremental, watermark: id}]", "out again", "AUTOINCREMENT", "lookback")
	const job = "tables: [{name: t, mode: incremental, watermark: id, lookback: 5}]"
	s.copy(job)
	s.db.Do("DELETE FROM t WHERE id > 1; INSERT INTO t (v) VALUES ('d')")
	s.copy(job)
	s.expect("t", "1|a", "2|d", "3|c")
}
