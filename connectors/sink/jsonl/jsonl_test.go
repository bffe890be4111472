package jsonl_test

import (
	"testing"

	"outflow/connectors/sink/folder/foldertest"
	"outflow/connectors/sink/jsonl"
	"outflow/connectors/sink/sinktest"
	"outflow/protocol/batch"
	"outflow/protocol/part/parttest"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) {
	sinktest.Run(t, foldertest.Open(t, jsonl.Open, spec.Output{}), "jsonl")
}

func TestEveryTypeReadsBack(t *testing.T) {
	for seed, compression := range []string{"none", "gzip"} {
		dir := foldertest.Random(t, foldertest.Open(t, jsonl.Open, spec.Output{Compression: compression}), parttest.Everything(), seed)
		got := testenv.Python(t, dir, foldertest.Prelude+`
import pyarrow.json
compression = "`+compression+`"
content = pa.input_stream(out, compression=None if compression == "none" else compression).read()
lines, rows = content.decode().splitlines(), truth.to_pylist()
assert len(lines) == len(rows)
for line, row in zip(lines, rows):
    assert same_as_json(from_json(line), row, pa.struct(truth.schema)), (line, row)
some = truth.select(["c0", "c2", "c6", "c8", "lists"])
options = pyarrow.json.ParseOptions(explicit_schema=some.schema, unexpected_field_behavior="ignore")
assert pyarrow.json.read_json(pa.BufferReader(content), parse_options=options).to_pylist() == some.to_pylist()
types = "{c0: 'text', c6: 'bigint', c9: 'decimal(9,2)', c12: 'date', c14: 'timestamp', lists: 'text[][]'}"
read = duckdb.execute(f"SELECT * FROM read_ndjson(?, columns={types}, compression='{compression.replace('none', 'uncompressed')}')", [out]).to_arrow_table()
assert read.to_pylist() == truth.select(read.column_names).to_pylist()
result = len(lines)`)
		if got != "250" {
			t.Errorf("%s: %s rows", compression, got)
		}
	}
}

func TestWhatJSONHasNoNumberForIsAString(t *testing.T) {
	schema := batch.Schema{{Name: `a "b"`, Type: batch.Of(batch.Float64)}}
	dir, err := foldertest.Write(t, foldertest.Open(t, jsonl.Open, spec.Output{}), schema, parttest.Parse(t, schema, []string{"NaN"}, []string{"-Infinity"}, []string{"-0"}))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := foldertest.Content(t, dir), `{"a \"b\"":"NaN"}`+"\n"+`{"a \"b\"":"-Infinity"}`+"\n"+`{"a \"b\"":-0.0}`+"\n"; got != want {
		t.Error(got)
	}
}
