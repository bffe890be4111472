package testenv

import (
	_ "embed"
	"slices"
	"strings"
	"testing"
)

// Readers are the independent readers of a Delta table. A plain folder is read by the last two.
var Readers = []string{"deltalake", "datafusion", "pyarrow", "duckdb"}

// Table is what a reader found. Values are exact text, and nil for NULL.
type Table struct {
	Names []string    `json:"names"`
	Types []string    `json:"types"` // Arrow's
	Rows  [][]*string `json:"rows"`
}

// Lines returns rows as sorted lines, with | between the values.
func Lines(rows [][]*string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for j, cell := range row {
			if cells[j] = "NULL"; cell != nil {
				cells[j] = *cell
			}
		}
		lines[i] = strings.Join(cells, "|")
	}
	slices.Sort(lines)
	return lines
}

// SameLines fails the test at the first difference.
func SameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: row %d of %d (want %d) is\n%.400s\nwant\n%.400s", what, i, len(got), len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
}

//go:embed read.py
var readScript string

var readers = Shared(func() (*Script, error) {
	script, err := StartScript(readScript)
	if err == nil {
		AtExit(script.Close)
	}
	return script, err
})

type reply struct {
	Table
	Result string `json:"result"`
	Error  string `json:"error"`
}

func ask(t testing.TB, request map[string]any) (r reply) {
	t.Helper()
	if err := readers(t).Ask(request, &r); err != nil || r.Error != "" {
		t.Fatalf("%v: %v %s", request, err, r.Error)
	}
	return r
}

// Read reads the table in a folder. A filter is a column, one of = >= <= > is, and a value.
// The readers "csv", "jsonl" and "avro" are pyarrow, DuckDB and fastavro on a folder of that format, and take no filter.
func Read(t testing.TB, reader, path string, filter ...string) Table {
	t.Helper()
	return ask(t, map[string]any{"reader": reader, "path": path, "where": filter}).Table
}

// Python runs a script that has deltalake, duckdb, fastavro, pa, pq, data_files and path, and returns its variable `result` as text.
func Python(t testing.TB, path, script string) string {
	t.Helper()
	return ask(t, map[string]any{"script": script, "path": path}).Result
}
