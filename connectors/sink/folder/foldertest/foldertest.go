// Package foldertest writes tables for the tests of a folder's formats.
package foldertest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"outflow/connectors/sink"
	"outflow/connectors/sink/sinktest"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/part/parttest"
	"outflow/protocol/spec"
)

// Open returns a format's opener, or fails the test.
func Open(t *testing.T, open func(spec.Output) (sink.Opener, error), options spec.Output) sink.Opener {
	t.Helper()
	opener, err := open(options)
	if err != nil {
		t.Fatal(err)
	}
	return opener
}

// Write commits a part for each batch as the one file t/out, and returns the folder above t.
// That also holds the same rows as 0.parquet, 1.parquet and so on.
func Write(t *testing.T, open sink.Opener, schema batch.Schema, batches ...*batch.Batch) (string, error) {
	t.Helper()
	f := sinktest.New(t, open, "")
	commit := sink.Commit{ID: "one", Write: spec.Overwrite, Schema: schema, FileName: "out"}
	for i, b := range batches {
		encoder := part.NewEncoder(schema, false)
		var file []byte
		if b.Rows == 0 {
			file = parttest.Encode(t, encoder)
		} else {
			file = parttest.Encode(t, encoder, b)
		}
		f.Must(os.WriteFile(filepath.Join(f.Dir, "..", string(rune('0'+i))+".parquet"), file, 0o600))
		name, err := f.Sink().Stage(t.Context(), commit.ID, sink.Rows, bytes.NewReader(file))
		if err != nil {
			return "", err
		}
		commit.Parts = append(commit.Parts, sink.Part{Name: name, Kind: sink.Rows, Size: int64(len(file)), Summary: part.Summary{Rows: int64(b.Rows)}})
	}
	return filepath.Dir(f.Dir), f.Commit(commit)
}

// Random is Write for seeded random rows, in several parts of which one is empty.
func Random(t *testing.T, open sink.Opener, schema batch.Schema, seed int) string {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(seed), 4))
	dir, err := Write(t, open, schema, parttest.Random(random, schema, 150), parttest.Random(random, schema, 0), parttest.Random(random, schema, 100))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Content returns the file that Write made.
func Content(t *testing.T, dir string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, "t", "out"))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Prelude is Python that sets out to the file that Write made, and truth to its rows as pyarrow reads them from the parts.
// Its from_json reads JSON without rounding, and same_as_json compares that with a value of an Arrow type.
const Prelude = `
import base64, decimal, glob, json, struct
out = path + "/t/out"
truth = pa.concat_tables(pq.read_table(file) for file in sorted(glob.glob(path + "/*.parquet")))

def from_json(text):
    return json.loads(text, parse_float=decimal.Decimal, object_pairs_hook=lambda pairs: [list(pair) for pair in pairs])

def same_as_json(got, value, kind):
    if value is None or got is None:
        return got is value
    if pa.types.is_struct(kind):
        return len(got) == len(value) and all(g[0] == f.name and same_as_json(g[1], value[f.name], f.type) for g, f in zip(got, kind))
    if pa.types.is_map(kind):
        return len(got) == len(value) and all(g[0] == str(v[0]) and same_as_json(g[1], v[1], kind.item_type) for g, v in zip(got, value))
    if pa.types.is_list(kind):
        return len(got) == len(value) and all(same_as_json(g, v, kind.value_type) for g, v in zip(got, value))
    if pa.types.is_floating(kind):
        return pa.scalar(float(got), kind).as_py() == value
    if pa.types.is_binary(kind):
        return base64.b64decode(got) == value
    if pa.types.is_temporal(kind):
        return " " not in got and type(value).fromisoformat(got) == value
    return got == value and type(got) is type(value)
`
