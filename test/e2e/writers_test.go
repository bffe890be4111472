package e2e

import (
	"testing"

	"outflow/test/testenv"
)

func TestTheRelayWritesADialectAndASuppliedSchema(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do(`CREATE TABLE t (id integer, "Order note" text)`)
	s.db.Do(`INSERT INTO t VALUES (1, ''), (2, NULL), (3, 'NULL'), (4, '=€')`)

	s.copy(`to: {destination: lake, path: c, format: csv, compression: gzip, file_name: "{table}.csv.gz",
  csv: {delimiter: tab, line_end: crlf, encoding: windows-1252, null_as: "NULL", spreadsheet: true}}
tables: [{name: t}]`)
	got := testenv.Python(t, s.Lake("c/t/t.csv.gz"), `result = pa.input_stream(path).read().decode("cp1252")`)
	if got != "id\tOrder note\r\n1\t\"\"\r\n2\tNULL\r\n3\t\"NULL\"\r\n4\t'=€\r\n" {
		t.Errorf("%q", got)
	}

	job := func(noteType string) string {
		return `to:
  destination: lake
  path: a
  format: avro
  avro:
    schema: |
      {"type": "record", "name": "Order", "fields": [{"name": "note", "aliases": ["Order note"], "type": ` + noteType + `},
        {"name": "id", "type": "int"}, {"name": "site", "type": "string", "default": "lyon"}]}
tables: [{name: t}]`
	}
	s.copy(job(`["null", "string"]`))
	s.fails(job(`"string"`), "column Order_note has a NULL")
	testenv.SameLines(t, "fastavro", testenv.Lines(testenv.Read(t, "avro", s.Lake("a/t")).Rows), []string{"=€|4|lyon", "NULL|2|lyon", "NULL|3|lyon", "|1|lyon"})
}
