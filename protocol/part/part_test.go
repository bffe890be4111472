package part_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func encode(t testing.TB, schema batch.Schema, classic bool, batches ...*batch.Batch) (file, footer []byte) {
	t.Helper()
	encoder := part.NewEncoder(schema, classic)
	for _, b := range batches {
		if err := encoder.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	p, err := encoder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Release()
	_ = p.Frames(0, make([]byte, 1000), func(_ int64, frame []byte) error { file = append(file, frame...); return nil })
	var tail []byte
	_ = p.Frames(p.Size/3, make([]byte, 777), func(_ int64, frame []byte) error { tail = append(tail, frame...); return nil })
	if int64(len(file)) != p.Size || part.Checksum(0, file) != p.Checksum || !bytes.Equal(tail, file[p.Size/3:]) {
		t.Fatal("the frames are not the part")
	}
	return file, file[len(file)-p.FooterSize:]
}

func save(t *testing.T, file []byte) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "0.parquet"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// valueText makes the nth value of a type. Low numbers give extremes.
func valueText(typ batch.Type, n uint64) string {
	signed := int64(n/2) * (1 - 2*int64(n%2))
	switch typ.Kind {
	case batch.Boolean:
		return fmt.Sprint(n % 2)
	case batch.Text, batch.Binary:
		return []string{"", "\x00", "a", strings.Repeat("é", 40), strings.Repeat("\U0010FFFF", 20), "東京"}[n%6] + strings.Repeat(fmt.Sprint(n), int(n/6%3))
	case batch.Float32, batch.Float64:
		return fmt.Sprint(signed%100_000, ".5")
	case batch.Decimal:
		return fmt.Sprint(signed%int64(math.Pow10(min(typ.Precision, 18))), "e", max(typ.Precision-18, 0)-typ.Scale)
	case batch.Date:
		return batch.Of(batch.Date).Format(signed%700_000, nil)
	case batch.Timestamp, batch.TimestampNTZ:
		return typ.Format(signed%6e16, nil)
	}
	if n < 2 {
		return fmt.Sprint(int64(-1)<<(typ.Bits()-1) ^ -int64(n))
	}
	return fmt.Sprint(signed << (64 - typ.Bits()) >> (64 - typ.Bits()))
}

// Each page draws its own size, share of NULLs and number of distinct values, so that chunks change encoding midway.
func TestRandomPartsReadBackWithTrueBounds(t *testing.T) {
	var schema batch.Schema
	for i, name := range []string{"bool", "int8", "int16", "int32", "int64", "float", "double", "decimal(9,2)", "decimal(18,4)", "decimal(38,6)", "text", "binary", "date", "timestamp", "timestamp_ntz"} {
		typ, _ := batch.ParseType(name)
		schema = append(schema, batch.Field{Name: fmt.Sprint("c", i), Type: typ})
	}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 7))
		var batches []*batch.Batch
		var want [][]*string
		for range 1 + random.IntN(7) {
			b := &batch.Batch{Rows: []int{1, 31, 129, 1025, 8192}[random.IntN(5)], Columns: batch.NewColumns(schema)}
			for c := range b.Columns {
				nulls, distinct, rising := []float64{0, 0, 0.3, 1}[random.IntN(4)], uint64(1)<<[]int{0, 2, 9, 20, 62}[random.IntN(5)], random.IntN(4) == 0
				for row := range uint64(b.Rows) {
					n := random.Uint64N(distinct)
					if rising {
						n = distinct + 2*row
					}
					if random.Float64() < nulls {
						b.Columns[c].AppendNull()
					} else if err := b.Columns[c].AppendParsed([]byte(valueText(schema[c].Type, n))); err != nil {
						t.Fatal(err)
					}
				}
			}
			batches, want = append(batches, b), append(want, b.Texts()...)
		}
		file, footer := encode(t, schema, seed%3 == 0, batches...)
		dir := save(t, file)
		for _, reader := range []string{"pyarrow", "duckdb"} {
			testenv.SameLines(t, fmt.Sprint(reader, " with seed ", seed), testenv.Lines(testenv.Read(t, reader, dir).Rows), testenv.Lines(want))
		}
		if summary, err := part.Inspect(footer, int64(len(file)), schema); err != nil || summary.Rows != int64(len(want)) {
			t.Fatal(summary.Rows, err)
		}
		if untrue := testenv.Python(t, dir, `
import pyarrow.compute as pc
file = pq.ParquetFile(path + "/0.parquet")
result = []
for i, values in enumerate(file.read().columns):
    s, extremes = file.metadata.row_group(0).column(i).statistics, pc.min_max(values)
    if s.null_count != values.null_count or s.has_min_max and not s.min <= extremes["min"].as_py() <= extremes["max"].as_py() <= s.max:
        result.append(i)
    if not s.has_min_max and values.null_count < len(values) and i not in (10, 11):
        result.append(i)`); untrue != "[]" {
			t.Fatalf("seed %d: the statistics of columns %s are wrong or missing", seed, untrue)
		}
	}
}

func TestADictionaryThatOverflowsKeepsItsEarlierPages(t *testing.T) {
	schema := batch.Schema{{Name: "n", Type: batch.Of(batch.Int64)}, {Name: "s", Type: batch.Of(batch.Text)}}
	var batches []*batch.Batch
	var want [][]*string
	for page := range 8 {
		b := &batch.Batch{Rows: 8192, Columns: batch.NewColumns(schema)}
		for row := range b.Rows {
			n := int64(row%3) * 1_000_003
			if page > 0 {
				n = int64(page*8192 + row)
			}
			b.Columns[0].AppendNumber(n)
			b.Columns[1].AppendBytes(fmt.Append(nil, n))
		}
		batches, want = append(batches, b), append(want, b.Texts()...)
	}
	file, _ := encode(t, schema, false, batches...)
	for _, reader := range []string{"pyarrow", "duckdb"} {
		testenv.SameLines(t, reader, testenv.Lines(testenv.Read(t, reader, save(t, file)).Rows), testenv.Lines(want))
	}
}

// fill adds a random value to the column, and returns it as pyarrow shows it.
func fill(random *rand.Rand, c *batch.Column, nullable bool) any {
	if nullable && random.IntN(4) == 0 {
		c.AppendNull()
		return nil
	}
	switch c.Type.Kind {
	case batch.Struct:
		members := map[string]any{}
		for i, field := range c.Type.Fields {
			members[field.Name] = fill(random, &c.Children[i], true)
		}
		c.AppendStruct()
		return members
	case batch.List, batch.Map:
		items := []any{}
		for range random.IntN(4) {
			if c.Type.Kind == batch.List {
				items = append(items, fill(random, &c.Children[0], true))
			} else {
				items = append(items, []any{fill(random, &c.Children[0], false), fill(random, &c.Children[1], true)})
			}
		}
		c.AppendNumber(int64(len(items)))
		return items
	}
	n := random.Int64N(1000)
	c.AppendNumber(n)
	return n
}

func TestNestedValuesKeepTheirShape(t *testing.T) {
	number := batch.Of(batch.Int64)
	pair := batch.Type{Kind: batch.Struct, Fields: []batch.Field{{Name: "a", Type: number}, {Name: "b", Type: batch.ListOf(number)}}}
	random := rand.New(rand.NewPCG(8, 9))
	for _, typ := range []batch.Type{batch.ListOf(batch.ListOf(number)), pair, batch.ListOf(pair), batch.MapOf(number, pair)} {
		schema := batch.Schema{{Name: "v", Type: typ}}
		b, values := &batch.Batch{Rows: 300, Columns: batch.NewColumns(schema)}, []any{}
		for range b.Rows {
			values = append(values, fill(random, &b.Columns[0], true))
		}
		file, footer := encode(t, schema, false, b)
		want, _ := json.Marshal(values)
		got := testenv.Python(t, save(t, file), `import json; result = json.dumps(pq.read_table(path)["v"].to_pylist(), separators=(",", ":"))`)
		if _, err := part.Inspect(footer, int64(len(file)), schema); got != string(want) || err != nil || schema.Validate() != nil {
			t.Errorf("%s: %v\n got %.300s\nwant %.300s", typ, err, got, want)
		}
	}
}

func sample(t testing.TB, values ...string) (schema batch.Schema, file, footer []byte) {
	schema = batch.Schema{{Name: "f", Type: batch.Of(batch.Float64)}}
	b := &batch.Batch{Rows: len(values), Columns: batch.NewColumns(schema)}
	for _, value := range values {
		_ = b.Columns[0].AppendParsed([]byte(value))
	}
	file, footer = encode(t, schema, false, b)
	return schema, file, footer
}

func TestAColumnWithNaNHasNoBounds(t *testing.T) {
	for _, values := range [][]string{{"NaN", "1"}, {"1", "NaN", "2"}} {
		schema, file, footer := sample(t, values...)
		if summary, err := part.Inspect(footer, int64(len(file)), schema); err != nil || summary.Columns[0].Max != nil {
			t.Fatal(summary, err)
		}
	}
}

func TestAFooterMustMatchItsPartAndPlan(t *testing.T) {
	schema, file, footer := sample(t, "1")
	_, shorter := part.Inspect(footer, int64(len(file))-1, schema)
	_, cut := part.Inspect(footer[1:], int64(len(file)), schema)
	_, other := part.Inspect(footer, int64(len(file)), batch.Schema{{Name: "f", Type: batch.Of(batch.Int64)}})
	// A list that claims two billion schema elements.
	_, huge := part.Inspect([]byte("\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x09\x00\x00\x00PAR1"), 100, schema)
	if shorter == nil || cut == nil || other == nil || huge == nil {
		t.Fatal(shorter, cut, other, huge)
	}
}

func FuzzInspect(f *testing.F) {
	schema, file, footer := sample(f, "1", "2")
	f.Add(footer)
	f.Fuzz(func(t *testing.T, footer []byte) {
		if summary, err := part.Inspect(footer, int64(len(file)), schema); err == nil && (summary.Rows < 0 || len(summary.Columns) != 1) {
			t.Fatal(summary)
		}
	})
}
