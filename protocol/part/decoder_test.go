package part_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/part/parttest"
	"outflow/test/testenv"
)

func decode(file []byte) (schema batch.Schema, rows [][]*string, err error) {
	decoder, err := part.NewDecoder(bytes.NewReader(file), int64(len(file)))
	for err == nil {
		var b *batch.Batch
		if b, err = decoder.Next(); err == nil {
			rows = append(rows, b.Texts()...)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return decoder.Schema, rows, err
}

func TestRandomPartsDecodeToTheirBatches(t *testing.T) {
	schema := parttest.Everything()
	for seed := range 20 {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		var batches []*batch.Batch
		var want [][]*string
		for range seed % 4 {
			b := parttest.Random(random, schema, []int{1, 40, 700}[random.IntN(3)])
			batches, want = append(batches, b), append(want, b.Texts()...)
		}
		encoder := part.NewEncoder(schema, seed%3 == 0).SetCodec([]string{"", "zstd", "snappy", "gzip", "none"}[seed%5])
		decoded, got, err := decode(parttest.Encode(t, encoder, batches...))
		if err != nil || !slices.EqualFunc(decoded, schema, func(a, b batch.Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %d rows of %d, %v", seed, len(got), len(want), err)
		}
	}
}

func TestTheChosenCodecIsUsedForEveryColumn(t *testing.T) {
	schema := parttest.Scalars()
	rows := parttest.Random(rand.New(rand.NewPCG(1, 2)), schema, 500)
	plain := testenv.Lines(testenv.Read(t, "pyarrow", save(t, parttest.Encode(t, part.NewEncoder(schema, false), rows))).Rows)
	for codec, want := range map[string]string{"zstd": "ZSTD", "snappy": "SNAPPY", "gzip": "GZIP", "none": "UNCOMPRESSED"} {
		dir := save(t, parttest.Encode(t, part.NewEncoder(schema, false).SetCodec(codec), rows))
		if got := testenv.Python(t, dir, `result = " ".join({c["compression"] for c in pq.read_metadata(path + "/0.parquet").row_group(0).to_dict()["columns"]})`); got != want {
			t.Errorf("%s: the columns have %s", codec, got)
		}
		for _, reader := range []string{"pyarrow", "duckdb"} {
			testenv.SameLines(t, codec+" by "+reader, testenv.Lines(testenv.Read(t, reader, dir).Rows), plain)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, field := range parttest.Everything() {
		schema := batch.Schema{field}
		f.Add(parttest.Encode(f, part.NewEncoder(schema, false).SetCodec("none"), parttest.Random(rand.New(rand.NewPCG(1, 2)), schema, 50)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if schema, rows, err := decode(file); err == nil && len(rows) > 0 && len(rows[0]) != len(schema) {
			t.Fatal(schema, rows[0])
		}
	})
}
