package postgres_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"outflow/connectors/source"
	"outflow/connectors/source/postgres"
	"outflow/connectors/source/sourcetest"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) { sourcetest.Run(t, testenv.Postgres, postgres.Open) }

func fixture(t *testing.T) *sourcetest.Fixture {
	return sourcetest.New(t, testenv.Postgres, postgres.Open)
}

func asNewRole(f *sourcetest.Fixture, grants string) {
	role := f.Name + "_reader"
	f.Do("CREATE ROLE " + role + " LOGIN;" + strings.ReplaceAll(grants, "$role", role))
	f.URL = strings.Replace(f.URL, "//postgres@", "//"+role+"@", 1)
}

func TestPartitionsAreSplitAndReadThroughTheirParent(t *testing.T) {
	f := fixture(t)
	f.Do(`CREATE TABLE p (n bigint, pad text) PARTITION BY RANGE (n);
		CREATE TABLE small PARTITION OF p FOR VALUES FROM (1) TO (100);
		CREATE TABLE large PARTITION OF p FOR VALUES FROM (100) TO (50000) PARTITION BY HASH (n);
		CREATE TABLE large0 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE large1 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE TABLE rest PARTITION OF p DEFAULT;
		INSERT INTO p SELECT nullif(n, 60000), repeat('x', 500) FROM generate_series(1, 60000) n`)
	asNewRole(f, "GRANT SELECT ON p TO $role")
	reading := f.Read(f.Table("p"))
	if len(reading.Chunks()) < 2 {
		t.Fatal("the table was not split")
	}
	reading.Expect(testenv.Lines(f.Texts("SELECT * FROM p"))...)
}

func TestATableWhoseValuesAreOutOfLineIsSplit(t *testing.T) {
	f := fixture(t)
	f.Do(`CREATE TABLE t (n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t SELECT n, repeat('x', 20000) FROM generate_series(1, 1000) n`)
	asNewRole(f, "GRANT SELECT ON t TO $role")
	reading := f.Read(f.Table("t"))
	if len(reading.Chunks()) < 2 {
		t.Fatal("the table was not split")
	}
	reading.Expect(testenv.Lines(f.Texts("SELECT * FROM t"))...)
}

func TestLargeRowsAmongSmallOnesArriveWhole(t *testing.T) {
	f := fixture(t)
	f.Do("CREATE TABLE t AS SELECT n, repeat(n || ' ', CASE WHEN n % 4 = 0 OR n > 6 THEN 1100000 + n ELSE n END) AS body FROM generate_series(1, 9) n")
	reading := f.Read(f.Table("t"))
	reading.Options.MaxRowBytes = 4 << 20
	reading.Expect(testenv.Lines(f.Texts("SELECT * FROM t"))...)

	f.Do("CREATE VIEW broken AS SELECT body, 1 / (9 - n) FROM t")
	reading = f.Read(f.Table("broken"))
	reading.Options.MaxRowBytes = 4 << 20
	_, err := reading.Try()
	f.Refuses(err, fault.Failed, "division by zero")
}

func TestTheServerProbesForAnAgentThatHasVanished(t *testing.T) {
	f := fixture(t)
	f.Do("CREATE VIEW probes AS SELECT name, setting FROM pg_settings WHERE name LIKE 'tcp_keepalives%'")
	asNewRole(f, "GRANT SELECT ON probes TO $role")
	f.Read(f.Table("probes")).Expect("tcp_keepalives_count|4", "tcp_keepalives_idle|20", "tcp_keepalives_interval|10")
}

func TestRowLevelSecurityIsNotSilent(t *testing.T) {
	f := fixture(t)
	f.Do(`CREATE TABLE t AS SELECT generate_series(1, 3) n; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (n = 1)`)
	asNewRole(f, "GRANT SELECT ON t TO $role")
	for _, relation := range []source.Relation{f.Table("t"), {Query: "SELECT * FROM t"}} {
		_, err := f.Snapshot(relation).Describe(relation)
		f.Refuses(err, fault.Denied, "row-level security", "row_security: true")
	}
	f.Open = func(config source.Config) (source.Source, error) {
		config.RowSecurity = true
		return postgres.Open(config)
	}
	f.Read(f.Table("t")).Expect("1")
}

func TestATableTruncatedBehindAFunctionDoesNotPassForEmpty(t *testing.T) {
	f := fixture(t)
	f.Do(`CREATE TABLE t AS SELECT 1 n;
		CREATE FUNCTION all_of_t() RETURNS SETOF t STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END';
		CREATE VIEW v AS SELECT * FROM all_of_t()`)
	reading := f.Read(f.Table("v"))
	f.Do("TRUNCATE t; INSERT INTO t VALUES (2)")
	_, err := reading.Try()
	f.Refuses(err, fault.Transient, "truncated")
}

func TestLosingTheLeaderEndsTheSnapshot(t *testing.T) {
	f := fixture(t)
	f.Do("CREATE TABLE t AS SELECT 1 n")
	reading := f.Read(f.Table("t"))
	f.KillOthers("%")
	f.Do("TRUNCATE t")
	f.Refuses(reading.Each(source.Chunk{}, nil), fault.Transient, "snapshot was lost")
}

func TestTheRolesOwnTimeoutsDoNotCutACopyShort(t *testing.T) {
	f := fixture(t)
	asNewRole(f, "ALTER ROLE $role SET statement_timeout = '300ms'; ALTER ROLE $role SET idle_in_transaction_session_timeout = '300ms'")
	f.Read(source.Relation{Query: "SELECT 1 AS n FROM pg_sleep(0.7)"}).Expect("1")
}

func TestOtherEncodingsArriveAsUTF8(t *testing.T) {
	f := fixture(t)
	name := f.Name + "_latin"
	f.Do("CREATE DATABASE " + name + " ENCODING 'LATIN9' LOCALE 'C' TEMPLATE template0")
	f.Must(f.Server.Exec(name, `CREATE TABLE t AS SELECT U&'fa\00E7ade \20AC'::text s, ARRAY[U&'\00E9']::text[] a, to_jsonb(U&'\00E9'::text) j`))
	f.URL = f.Server.URL(name)
	f.Read(f.Table("t")).Expect(`façade €|["é"]|"é"`)
}

func TestAnUnknownLoginIsRefusedNotRetried(t *testing.T) {
	f := fixture(t)
	f.URL = strings.Replace(f.URL, "//postgres@", "//nobody:hunter2@", 1)
	_, err := f.Source().Tables(t.Context())
	if f.Refuses(err, fault.Denied, "user and password"); strings.Contains(err.Error(), "hunter2") {
		t.Fatal("the error shows the password")
	}
}

func TestAPartitionAttachedInMidCopyIsLeftOutWhole(t *testing.T) {
	for _, c := range [][2]string{
		{"CREATE TABLE p (n int, pad text) PARTITION BY RANGE (n); CREATE TABLE old PARTITION OF p FOR VALUES FROM (1) TO (50000)", "ALTER TABLE p ATTACH PARTITION late FOR VALUES FROM (-50000) TO (0)"},
		{`CREATE TABLE p (n int, pad text) PARTITION BY RANGE (n); CREATE TABLE middle PARTITION OF p DEFAULT PARTITION BY RANGE (n);
			CREATE TABLE old PARTITION OF middle FOR VALUES FROM (1) TO (50000)`, "ALTER TABLE middle ATTACH PARTITION late FOR VALUES FROM (-50000) TO (0)"},
		{"CREATE TABLE p (n int, pad text)", "ALTER TABLE late INHERIT p"},
		{"CREATE TABLE p (n int, pad text); CREATE TABLE old () INHERITS (p)", "ALTER TABLE late INHERIT p"},
	} {
		f := fixture(t)
		f.Do(c[0] + "; INSERT INTO p SELECT n, repeat('x', 500) FROM generate_series(1, 40000) n; CREATE TABLE late AS SELECT -n AS n, pad FROM p")
		reading, rows := f.Read(f.Table("p")), 0
		chunks := reading.Chunks()
		for i, chunk := range chunks {
			if i == 1 {
				f.Do(c[1])
			}
			f.Must(reading.Each(chunk, func(b *batch.Batch) error { rows += b.Rows; return nil }))
		}
		if len(chunks) < 2 || rows != 40000 {
			t.Errorf("%s: %d rows in %d chunks", c[1], rows, len(chunks))
		}
	}
}

func TestALoginWithFewPrivilegesAndConnectionsStillReadsALargeTable(t *testing.T) {
	for _, grants := range []string{"GRANT SELECT (id, pad) ON big TO $role", "GRANT SELECT ON big TO $role; ALTER ROLE $role CONNECTION LIMIT 2"} {
		f := fixture(t)
		big := f.Fill()
		asNewRole(f, grants)
		reading := f.Read(big)
		var readers sync.WaitGroup
		var rows atomic.Int64
		for _, chunk := range reading.Chunks() {
			readers.Go(func() {
				if err := reading.Each(chunk, func(b *batch.Batch) error { rows.Add(int64(b.Rows)); return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		if readers.Wait(); rows.Load() != sourcetest.Rows {
			t.Errorf("%s: %d rows", grants, rows.Load())
		}
	}
}

func TestAViewKeepsTheServersZoneAndOrderOfDayAndMonth(t *testing.T) {
	f := fixture(t) // whose server is at +05:45, with the day first
	f.Do(`CREATE VIEW v AS SELECT at, at::date AS day, '01/02/2027'::text::date AS typed FROM (SELECT timestamptz '2027-01-01 20:00Z' AS at) t`)
	f.Read(f.Table("v"), spec.Condition{Column: "at", Op: "=", Value: spec.Values{"2027-01-01 20:00:00"}}).Expect("2027-01-01 20:00:00Z|2027-01-02|2027-02-01")
}
