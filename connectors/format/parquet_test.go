package format_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"outflow/connectors/format"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/part/parttest"
	"outflow/test/testenv"
)

// inEveryEncoding writes one table in many ways, and its values as text in the file "want".
const inEveryEncoding = `
import datetime as dt, decimal, random, uuid, duckdb
random.seed(1)
def some(make): return [None if random.random() < 0.2 or 900 < row < 1700 else make() for row in range(3000)]
def scaled(digits): return decimal.Decimal(f"{random.randrange(1 - 10**digits, 10**digits)}e-2")
table = pa.table({
    "n": pa.array(range(3000), pa.int64()), "i": pa.array(some(lambda: random.randrange(-2**31, 2**31)), pa.int32()),
    "small": pa.array(some(lambda: random.randrange(-128, 128)), pa.int8()), "b": some(lambda: random.random() < 0.5),
    "f": pa.array(some(lambda: random.randrange(-99, 99) + 0.5), pa.float32()), "s": some(lambda: "é" * random.randrange(9) + str(random.randrange(400))),
    "d": pa.array(some(lambda: scaled(18)), pa.decimal128(18, 2)), "wide": pa.array(some(lambda: scaled(38)), pa.decimal128(38, 2)),
    "at": pa.array(some(lambda: dt.datetime(1960, 1, 1) + dt.timedelta(seconds=random.randrange(2**31))), pa.timestamp("ms")),
    "l": some(lambda: [random.choice([None, {"a": None}, {"a": [str(random.random())] * random.randrange(3)}]) for _ in range(random.randrange(4))]),
})
table = table.cast(table.schema.set(0, pa.field("n", pa.int64(), nullable=False)))
def text(v):
    if isinstance(v, (list, dict)): return json.dumps([text(m) for m in (v.values() if isinstance(v, dict) else v)], separators=(",", ":"))
    return v if v is None else str(v).lower() if isinstance(v, bool) else str(v)
with open(path + "/want", "w") as f: f.write("\n".join("|".join("~" if v is None else text(v) for v in row.values()) for row in table.to_pylist()))
encodings = {
    "dictionary": {}, "overflowing": {"dictionary_pagesize_limit": 300}, "plain": {"use_dictionary": False, "store_decimal_as_integer": True},
    "delta": {"use_dictionary": False, "column_encoding": {"n": "DELTA_BINARY_PACKED", "i": "DELTA_BINARY_PACKED", "b": "RLE", "s": "DELTA_BYTE_ARRAY", "wide": "DELTA_BYTE_ARRAY"}},
    "split": {"use_dictionary": False, "column_encoding": {**dict.fromkeys(["n", "i", "f", "d"], "BYTE_STREAM_SPLIT"), "s": "DELTA_LENGTH_BYTE_ARRAY"}},
}
for (name, options), codec in zip(encodings.items(), ["snappy", "zstd", "none", "lz4", "brotli"]):
    for version in ["1.0", "2.0"]:
        pq.write_table(table, f"{path}/{name}{version}.parquet", row_group_size=1300, data_page_size=2000, write_batch_size=170,
            compression=codec, data_page_version=version, write_page_checksum=True, **options)
for version in ["v1", "v2"]:
    duckdb.sql(f"COPY (FROM read_parquet('{path}/dictionary1.0.parquet')) TO '{path}/duckdb-{version}.parquet' (PARQUET_VERSION {version}, COMPRESSION gzip)")
`

func TestParquetInEveryEncoding(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.Python(t, dir, "import json\n"+inEveryEncoding)
	want, err := os.ReadFile(filepath.Join(dir, "want"))
	must(t, err)
	nested := strings.Split(string(want), "\n")
	var flat []string // which is read in runs
	for i, row := range nested {
		flat = append(flat, fmt.Sprint(row[:strings.LastIndexByte(row, '|')], "|a.parquet|", i+1))
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if len(paths) != 12 {
		t.Fatal(paths)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		store := files{"a.parquet": string(content)}
		for settings, want := range map[string][]string{"": nested, "columns: {l: {skip: true}}, read: {file_column: file, line_column: row}": flat} {
			r, err := describe(t, store, settings)
			must(t, err)
			file := store.list()[0]
			for _, cut := range [][2]int64{{0, 1}, {1, file.Size / 2}, {file.Size / 2, file.Size}} {
				must(t, r.Read(t.Context(), format.Piece{File: file, Offset: cut[0], Length: cut[1] - cut[0]}, r.builder))
			}
			if must(t, r.builder.Flush()); !slices.Equal(r.rows, want) {
				at := 0
				for at < min(len(r.rows), len(want))-1 && r.rows[at] == want[at] {
					at++
				}
				t.Errorf("%s with %q: %d rows, with %q for %q", filepath.Base(path), settings, len(r.rows), r.rows[at], want[at])
			}
		}
		if strings.HasPrefix(filepath.Base(path), "plain") { // where only the checksum can tell
			content[400] ^= 1
			expect(t, files{"a.parquet": string(content)}, "select: [n]", "!a.parquet...damaged")
		}
	}
}

func TestParquetOfOurOwnReadsBack(t *testing.T) {
	for i, field := range parttest.Everything() {
		schema := batch.Schema{field}
		rows := parttest.Random(rand.New(rand.NewPCG(1, uint64(i))), schema, 1500)
		var want []string
		must(t, collect(&want)(rows))
		r, err := read(t, files{"a.parquet": string(parttest.Encode(t, part.NewEncoder(schema, false), rows))}, "")
		if must(t, err); !slices.Equal(r.rows, want) {
			t.Errorf("%s differs", field.Type)
		}
	}
}

func TestParquetValuesThatDoNotFitAreFoundAmongRuns(t *testing.T) {
	t.Parallel()
	store := files{"a.parquet": written(t, `
text = pa.array([b"\xff" if n == 700 else b"a" for n in range(2000)]).view(pa.string())
sums = pa.array([decimal.Decimal(100 if n == 1500 else 1) for n in range(2000)], pa.decimal128(3, 0)).view(pa.decimal128(2, 0))
pq.write_table(pa.table({"s": text, "d": sums, "at": pa.array([n == 9 for n in range(2000)]).cast(pa.int64()).cast(pa.timestamp("ns"))}), path, row_group_size=300)`)}
	expect(t, store, "", "!row 701, column s...not UTF-8")
	expect(t, store, "select: [d]", "!row 1501, column d...does not fit decimal(2,0)")
	r, err := read(t, store, "on_unfit: reject")
	if must(t, err); r.builder.Counts != (batch.Counts{Rows: 2000, Rejected: 2, Unfit: 2, Cut: 1}) || len(r.rows) != 1998 {
		t.Errorf("%+v", r.builder.Counts)
	}
}

func TestLargeParquetIsSplitByRowGroups(t *testing.T) {
	t.Parallel()
	store := files{"a.parquet": written(t, `pq.write_table(pa.table({"n": range(3000), "s": [f"{n:09000}" for n in range(3000)]}), path, compression="none", row_group_size=700)`)}
	r, err := describe(t, store, "select: [n], read: {line_column: row}")
	must(t, err)
	pieces, err := r.Split(t.Context(), store.list()[0], 8)
	must(t, err)
	for _, piece := range pieces {
		must(t, r.Read(t.Context(), piece, r.builder))
	}
	must(t, r.builder.Flush())
	for i, row := range r.rows {
		if row != fmt.Sprint(i, "|", i+1) {
			t.Fatal(i, row)
		}
	}
	if len(pieces) != 3 || len(r.rows) != 3000 {
		t.Errorf("%d rows in %d pieces", len(r.rows), len(pieces))
	}
}

func TestParquetWithAnyByteChangedGivesRowsOrAnError(t *testing.T) {
	t.Parallel()
	for i, field := range parttest.Everything() {
		schema := batch.Schema{field}
		content := parttest.Encode(t, part.NewEncoder(schema, false).SetCodec("none"), parttest.Random(rand.New(rand.NewPCG(1, uint64(i))), schema, 12))
		for at := range min(len(content), 300) {
			content[at] ^= 1 << (at % 8)
			readAnyhow(t, "a.parquet", string(content), "on_unfit: reject")
			content[at] ^= 1 << (at % 8)
		}
	}
}
