package sqlite_test

import (
	"path/filepath"
	"testing"

	"outflow/connectors/source"
	"outflow/connectors/source/sourcetest"
	"outflow/connectors/source/sqlite"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestConformance(t *testing.T) { sourcetest.Run(t, testenv.SQLite, sqlite.Open) }

func TestAValueOfAnotherTypeIsNotConverted(t *testing.T) {
	for declared, value := range map[string]string{"INTEGER": "'many'", "INT": "1.5", "REAL": "'n/a'", "DECIMAL(5,2)": "0.1 + 0.2", "DATE": "20270102", "BOOLEAN": "2", "TEXT": "x'ff'"} {
		f := sourcetest.New(t, testenv.SQLite, sqlite.Open)
		f.Do("CREATE TABLE t (id INTEGER PRIMARY KEY, v " + declared + "); INSERT INTO t VALUES (7, " + value + ")")
		_, err := f.Read(f.Table("t")).Try()
		f.Refuses(err, fault.Failed, "column v", "id=7", "on_unfit")
	}
}

func TestFiltersCompareValuesNotTheirSpelling(t *testing.T) {
	f := sourcetest.New(t, testenv.SQLite, sqlite.Open)
	f.Do(`CREATE TABLE t (at DATETIME, loose); INSERT INTO t VALUES ('2027-01-02T09:00:00.000Z', 5), ('2027-01-02 10:00:00', '5'), ('2027-01-02', 6)`)
	f.Read(f.Table("t"), spec.Condition{Column: "at", Op: "<=", Value: spec.Values{"2027-01-02 09:00"}}).Expect("2027-01-02 09:00:00|5", "2027-01-02 00:00:00|6")
	f.Read(f.Table("t"), spec.Condition{Column: "loose", Op: "=", Value: spec.Values{"5"}}).Expect("2027-01-02 09:00:00|5", "2027-01-02 10:00:00|5")
}

func TestAQueryCannotAttachAnotherFile(t *testing.T) {
	f := sourcetest.New(t, testenv.SQLite, sqlite.Open)
	f.Do("CREATE TABLE t (n)")
	other := filepath.Join(t.TempDir(), "other.db")
	relation := source.Relation{Query: "SELECT 1) AS q; ATTACH '" + other + "' AS o; SELECT * FROM (SELECT 1"}
	_, err := f.Snapshot(relation).Describe(relation)
	f.Refuses(err, fault.Failed)
}

func TestAMissingFileIsNotCreated(t *testing.T) {
	f := sourcetest.New(t, testenv.SQLite, sqlite.Open)
	f.URL += ".missing"
	_, err := f.Source().Tables(t.Context())
	f.Refuses(err, fault.Failed, "no such file", "three slashes")
}
