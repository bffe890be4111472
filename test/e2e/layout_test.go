package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"outflow/test/testenv"
)

func TestReadersFindEveryPartition(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id integer, place text)")
	s.db.Do(`INSERT INTO t VALUES (1, 'in/out'), (2, 'a b'), (3, '5%'), (4, '10:30'), (5, NULL), (6, '..'), (7, 'é+%41=?#'), (8, 'a b')`)
	want := []string{"1|in/out", "2|a b", "3|5%", "4|10:30", "5|NULL", "6|..", "7|é+%41=?#", "8|a b"}
	const job = "tables: [{name: t, partition_by: [place]}]"
	s.copy(job)
	s.copy(job)
	for _, reader := range []string{"deltalake", "datafusion"} {
		testenv.SameLines(t, reader, testenv.Lines(testenv.Read(t, reader, s.Lake("t")).Rows), want)
	}
	s.copy("to: {destination: lake, path: plain, format: parquet}\n" + job)
	for _, rows := range []string{
		`[tuple(r.values()) for r in pq.read_table(path, partitioning=__import__("pyarrow.dataset").dataset.partitioning(flavor="hive")).to_pylist()]`,
		`duckdb.read_parquet(path + "/place=*/*.parquet", hive_partitioning=True).fetchall()`,
	} {
		script := fmt.Sprintf(`result = "[" + " ".join(f"{i}|{'NULL' if p is None else p}" for i, p in sorted(%s)) + "]"`, rows)
		if got := testenv.Python(t, s.Lake("plain/t"), script); got != fmt.Sprint(want) {
			t.Fatal(rows, got)
		}
	}

	s.fails("tables: [{name: t, write: append}]", "partitioned by [place]")
	s.db.Do("INSERT INTO t VALUES (9, '')")
	s.fails(job, "take for NULL")
	s.expect("t", want...)
	if files := s.parts("t"); len(files) != 2*7 {
		t.Fatal("the failed run left files:", files)
	}
}

func TestAddedColumnsAndTheSizeAndNamesOfFiles(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id integer, noise text)")
	s.db.Do("INSERT INTO t SELECT n, hex(randomblob(40)) FROM " + s.db.Series(100_000))
	run := s.copy(`tables: [{name: t, add_columns: {site: 007, run: "{run_id}", at: "{load_time}", day: "{load_date}"}, partition_by: [day]}]`)
	got := testenv.Python(t, s.Lake("t"), `
rows = duckdb.from_arrow(deltalake.DeltaTable(path).to_pyarrow_table())
result = rows.aggregate('site, run, epoch_us("at"), day::text, count(DISTINCT id)').fetchall()`)
	if want := fmt.Sprintf("[('007', '%s', %d, '%s', 100000)]", run.ID, run.CreatedAt.UnixMicro(), run.CreatedAt.UTC().Format("2006-01-02")); got != want {
		t.Fatal(got, want)
	}

	s.copy("to: {destination: lake, path: sized, format: parquet, file_size: 1MiB, file_name: '{table}-{n}.parquet', compression: gzip}\ntables: [{name: t}]")
	got = testenv.Python(t, s.Lake("sized/t"), `
import os
files = data_files(path)
result = os.path.basename(files[0]), len(files) > 2, max(map(os.path.getsize, files)) < 1.5 * 2**20, pq.read_metadata(files[0]).row_group(0).column(1).compression, pq.read_table(files).num_rows`)
	if got != "('t-00001.parquet', True, True, 'GZIP', 100000)" {
		t.Fatal(got)
	}

	s.copy("to: {destination: lake, path: text, format: csv, file_name: all.csv, csv: {delimiter: ';'}}\ntables: [{name: t, select: [id], where: [{column: id, op: <, value: 3}], add_columns: {s: 'a;b'}}]")
	if text, err := os.ReadFile(s.Lake("text/t/all.csv")); string(text) != "id;s\n1;\"a;b\"\n2;\"a;b\"\n" {
		t.Fatal(string(text), err)
	}
	for _, format := range []string{"jsonl", "avro"} {
		s.exits(0, "copy plant/db lake/"+format+" --table t --as t --format "+format, "100,000")
		if files, _ := filepath.Glob(s.Lake(format + "/t/*." + format)); len(files) == 0 {
			t.Fatal("no files of", format)
		}
	}
}

func TestNestedValuesSurvivePartitioningAndReplacement(t *testing.T) {
	s := newFolderSite(t)
	s.put("a.jsonl", `{"k": "x", "tags": ["a", null], "at": {"n": "1", "in": ["p"]}}`+"\n"+`{"k": "y", "tags": null, "at": null}`)
	jobs := map[string]string{
		"parted": filesJob("delta", "match: '*.jsonl', as: parted, mode: incremental, partition_by: [k]"),
		"shared": filesJob("delta", "match: '*.jsonl', as: shared, mode: incremental"),
	}
	for _, tags := range []string{`["b", "c", "d"]`, `[]`} {
		s.put("0.jsonl", `{"k": "x", "tags": `+tags+`, "at": {"n": null, "in": ["q", "r"]}}`)
		for table, job := range jobs {
			s.copy(job)
			got := testenv.Python(t, s.Lake(table), `
import json
result = "\n".join(sorted(json.dumps([r["k"], r["tags"], r["at"]]) for r in deltalake.DeltaTable(path).to_pyarrow_table().to_pylist()))`)
			want := `["x", ["a", null], {"n": "1", "in": ["p"]}]` + "\n" + `["x", ` + tags + `, {"n": null, "in": ["q", "r"]}]` + "\n" + `["y", null, null]`
			if got != want {
				t.Fatal(table, got)
			}
		}
	}
}
