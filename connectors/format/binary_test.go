package format_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"

	"outflow/connectors/format"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func gzipped(t testing.TB, content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, content)
	must(t, err, w.Close())
	return out.String()
}

func zipped(t testing.TB, entries files) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, entry := range entries.list() {
		w, err := archive.Create(entry.Path)
		must(t, err)
		_, err = io.WriteString(w, entries[entry.Path])
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

// packings returns a file plain and in each compression.
func packings(t testing.TB, name, content string) files {
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	return files{
		name: content, name + ".GZ": gzipped(t, content), name + ".zst": string(encoder.EncodeAll([]byte(content), nil)),
		"a.zip": zipped(t, files{"in/": "", "in/" + name: content, "__MACOSX/._" + name: "\x00\x05"}),
	}
}

// expectPacked also checks that no packing of the file is taken for whole when it is cut short.
func expectPacked(t *testing.T, name, content, settings, want string) {
	t.Helper()
	for path, packed := range packings(t, name, content) {
		expect(t, files{path: packed}, settings, want)
		if path != "a.csv" {
			expect(t, files{path: packed[:len(packed)-3]}, settings, "!"+path+"...cut short")
		}
	}
}

func TestCompressed(t *testing.T) {
	expectPacked(t, "a.csv", "id,n\n1,2\n", "", "id|n\n1|2")
	archive := zipped(t, files{"1.csv": "id\n1\n", "2.jsonl.gz": gzipped(t, `{"id": 2}`), "read me.pdf": "%PDF"})
	bomb := "id\n" + strings.Repeat("1\n", 1<<20)
	expectAll(t, "a.zip", []example{
		{"entries", archive, `read: {entries: "[12].*", file_column: f}`, "id|f\n1|a.zip/1.csv\n2|a.zip/2.jsonl.gz"},
		{"unknown entry", archive, "", "!a.zip/read me.pdf...read.entries"},
		{"no such entry", archive, `read: {entries: "*.xml"}`, "!no entry matches"},
		{"too large", zipped(t, files{"a.csv": bomb}), "read: {max_expanded: 1MiB}", "!max_expanded"},
		{"too large in gzip", gzipped(t, bomb), "read: {max_expanded: 1MiB, compression: gzip, format: csv}", "!max_expanded"},
		{"not zip", "id\n1\n", "", "!not zip"},
	})
}

// failing is a store whose streams break after a few bytes.
type failing struct{ files }

func (f failing) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	r, err := f.files.Open(ctx, path, offset, min(length, 3))
	return io.NopCloser(io.MultiReader(r, iotest.ErrReader(fault.New(fault.Transient, "connection lost: %w", io.EOF)))), err
}

func TestErrorsOfTheStoreKeepTheirKind(t *testing.T) {
	for _, extension := range []string{"csv", "json", "xml", "xlsx", "avro", "parquet", "csv.gz", "csv.zst", "zip"} {
		store := files{"a." + extension: strings.Repeat(" ", 100)}
		if _, err := format.Describe(t.Context(), failing{store}, store.list(), format.Options{}); fault.KindOf(err) != fault.Transient {
			t.Errorf("%s: %v", extension, err)
		}
	}
}

func workbook(t testing.TB, fill func(f *excelize.File, styled func(cell string, value any, code string))) string {
	f := excelize.NewFile()
	fill(f, func(cell string, value any, code string) {
		style, err := f.NewStyle(&excelize.Style{CustomNumFmt: &code})
		must(t, err, f.SetCellValue("Sheet1", cell, value), f.SetCellStyle("Sheet1", cell, cell, style))
	})
	content, err := f.WriteToBuffer()
	must(t, err)
	return content.String()
}

func TestWorkbookGivesRawValuesInBothDateSystems(t *testing.T) {
	for serial, from1904 := range map[float64]bool{45322: false, 43860: true} {
		content := workbook(t, func(f *excelize.File, styled func(string, any, string)) {
			must(t, f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}), f.SetCellValue("Sheet1", "B1", "Measurements"),
				f.SetSheetRow("Sheet1", "B3", &[]any{"code", "e", "on", "at", "time", "took", "sum", "ok"}),
				f.SetCellValue("Sheet1", "B4", "00450"), f.SetCellValue("Sheet1", "I4", true), f.SetCellValue("Sheet1", "B1048576", "stray"))
			styled("C4", 2.71828, `0.00 "days"`)
			styled("D4", serial, "[$-409]d-mmm-yy;@")
			styled("E4", serial+0.4375, "dd/mm/yyyy")
			styled("F4", 0.75, "h:mm AM/PM")
			styled("G4", 1.5, "[h]:mm")
			styled("H4", 0.30000000000000004, "[Red]0.00")
		})
		expectPacked(t, "a.xlsx", content, `columns: {e: {type: float64}, on: {type: date}, sum: {type: "decimal(5,2)"}}, read: {line_column: row}`,
			"code|e:float64|on:date|at|time|took|sum:decimal(5,2)|ok|row:int64\n"+
				"00450|2.71828|2024-01-31|2024-01-31 10:30:00|18:00:00|36:00:00|0.30|true|4\nstray|~|~|~|~|~|~|~|1048576")
	}
}

func TestWorkbookSheetsAndRanges(t *testing.T) {
	content := workbook(t, func(f *excelize.File, _ func(string, any, string)) {
		_, err := f.NewSheet("Orders")
		must(t, err, f.SetSheetRow("Sheet1", "A1", &[]any{"a", "b"}), f.SetCellValue("Sheet1", "A2", 1), f.SetCellFormula("Sheet1", "B2", "A2*2"),
			f.SetSheetRow("Orders", "A1", &[]any{"id", "on"}), f.SetSheetRow("Orders", "A2", &[]any{7, time.Date(2024, 1, 31, 8, 0, 0, 0, time.UTC)}),
			f.SetCellRichText("Orders", "A3", []excelize.RichTextRun{{Text: "a_x000D_"}, {Text: " b", Font: &excelize.Font{Bold: true}}}),
			f.SetCellValue("Orders", "XFD9", "note"))
	})
	remarked := workbook(t, func(f *excelize.File, _ func(string, any, string)) {
		_, err := f.NewSheet("Read me")
		must(t, err, f.SetSheetRow("Sheet1", "A1", &[]any{"a", "b"}), f.SetSheetRow("Sheet1", "A2", &[]any{1, 2}), f.SetCellValue("Read me", "B2", "Due monthly"))
	})
	expectAll(t, "a.xlsx", []example{
		{"a sheet of remarks", remarked, "", "a|b\n1|2"},
		{"two sheets", content, "", "!read.sheet"},
		{"no such sheet", content, "read: {sheet: Order}", "!`Orders`"},
		{"value outside", content, "read: {sheet: orders}", "!a.xlsx, row 9...read.range"},
		{"open range", content, `read: {sheet: orders, range: "A1:B"}`, "id|on\n7|2024-01-31 08:00:00\na_x000D_ b|~"},
		{"closed range", content, `read: {sheet: orders, range: "B1:B2"}`, "on\n2024-01-31 08:00:00"},
		{"formula without a result", content, "read: {sheet: Sheet1}", "!row 2, column b...without a saved result"},
		{"too large", content, "read: {max_expanded: 1KiB}", "!max_expanded"},
		{"older format", "\xd0\xcf\x11\xe0 and so on", "", "!.xls"},
	})
}

// written returns what a Python script writes to path.
func written(t *testing.T, script string) string {
	path := filepath.Join(t.TempDir(), "file")
	testenv.Python(t, path, "import datetime as dt, decimal, uuid\n"+script)
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestAvroFromFastavro(t *testing.T) {
	const script = `
def logical(kind, name, **more): return {"type": kind, "logicalType": name, **more}
types = {
    "id": "int", "note": ["null", "string"], "either": ["long", "string"], "sum": logical("bytes", "decimal", precision=20, scale=2),
    "on": logical("int", "date"), "at": logical("long", "timestamp-millis"), "local": logical("long", "local-timestamp-micros"),
    "time": logical("int", "time-millis"), "state": {"type": "enum", "name": "State", "symbols": ["OPEN"]},
    "to": {"type": "record", "name": "Place", "fields": [{"name": "on", "type": logical("int", "date")}, {"name": "next", "type": ["null", "Place"]}]},
    "via": {"type": "array", "items": "shop.Place"}, "counts": {"type": "map", "values": "float"}, "raw": {"type": "fixed", "name": "Two", "size": 2},
}
day, moment = dt.date(1969, 12, 31), dt.datetime(2024, 1, 31, 10, 0, 0, 250000)
row = {"id": 1, "note": None, "either": 7, "sum": decimal.Decimal("-12.50"), "on": day, "at": moment.replace(tzinfo=dt.timezone.utc), "local": moment,
    "time": moment.time(), "state": "OPEN", "to": {"on": day, "next": None}, "via": [], "counts": {"a": 0.5}, "raw": b"\0\xff"}
schema = {"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": n, "type": t} for n, t in types.items()]}
with open(path, "wb") as f: fastavro.writer(f, schema, [row], codec="deflate")`
	content := written(t, script)
	expectPacked(t, "a.avro", content, "", "id:int32|note|either|sum:decimal(20,2)|on:date|at:timestamp|local:timestamp_ntz|time|state|"+
		"to:struct<on:date,next:text>|via:list<struct<on:date,next:text>>|counts:map<text,float32>|raw:binary\n"+
		`1|~|7|-12.50|1969-12-31|2024-01-31 10:00:00.25Z|2024-01-31 10:00:00.25|10:00:00.25|OPEN|["1969-12-31",null]|[]|["a","0.5"]|\x00ff`)
	const schema = `read: {schema: '{"type": "record", "name": "shop.Order", "fields": [{"name": "key", "aliases": ["id"], "type": "long"}, {"name": "vat", "type": "int"`
	expect(t, files{"a.avro": content}, schema+`, "default": 19}]}'}`, "key:int64|vat:int32\n1|19")
	expect(t, files{"a.avro": content}, schema+`}]}'}`, "!does not resolve...vat")
}

func TestParquetFromPyArrow(t *testing.T) {
	const script = `
moment = dt.datetime(1969, 12, 31, 23, 59, 59, 250000)
table = pa.table({
    "i": pa.array([-1, None, 3], pa.int8()), "u": pa.array([2**64 - 1, 0, None], pa.uint64()), "w": pa.array([2**32 - 1, 0, None], pa.uint32()),
    "s": ["é", "", None], "d": pa.array([decimal.Decimal("-1.50"), None, 0], pa.decimal128(30, 2)), "on": [moment.date(), None, None],
    "at": pa.array([moment, None, None], pa.timestamp("ns", "UTC")), "t": [moment.time(), None, None],
    "l": [[[1, None], [], None], [], None], "p": [{"a": [{"b": 1.5}, None], "c": True}, {"a": None, "c": None}, None],
    "m": pa.array([[("k", 1), ("n", None)], [], None], pa.map_(pa.string(), pa.int32())),
})
pq.write_table(table, path, row_group_size=2, `
	const want = "i:int8|u:decimal(20,0)|w:int64|s|d:decimal(30,2)|on:date|at:timestamp|t|l:list<list<int64>>|p:struct<a:list<struct<b:float64>>,c:boolean>|m:map<text,int32>\n" +
		`-1|18446744073709551615|4294967295|é|-1.50|1969-12-31|1969-12-31 23:59:59.25Z|23:59:59.25|["[\"1\",null]","[]",null]|["[\"[\\\"1.5\\\"]\",null]","true"]|["k","1","n",null]` +
		"\n~|0|0||~|~|~|~|[]|[null,null]|[]\n3|~|~|~|0.00|~|~|~|~|~|~"
	for _, options := range []string{"compression='snappy'", "compression='zstd', use_dictionary=False", "compression='gzip', use_deprecated_int96_timestamps=True",
		"data_page_version='2.0'", "data_page_version='2.0', compression='none', use_dictionary=False"} {
		expectPacked(t, "a.parquet", written(t, script+options+")"), "", want)
	}
}

func TestLargeParquetIsReadInPlaceOrFromATemporaryFile(t *testing.T) {
	content := written(t, `pq.write_table(pa.table({"n": range(30000), "s": [f"{n:0400}" for n in range(30000)]}), path, compression="none", data_page_version="2.0", row_group_size=20000)`)
	for path, packed := range (files{"a.parquet": content, "a.parquet.gz": gzipped(t, content)}) {
		r, err := read(t, files{path: packed}, "columns: {s: {type: int32}}")
		must(t, err)
		for _, row := range r.rows {
			if n, s, _ := strings.Cut(row, "|"); n != s || len(r.rows) != 30000 {
				t.Fatalf("%s of %d rows", row, len(r.rows))
			}
		}
	}
}

func TestWorkbookTextBeyondMemoryIsFoundInAnyOrder(t *testing.T) {
	t.Parallel()
	const count = 10_000
	var shared, rows strings.Builder
	var want []string
	for n := range count {
		fmt.Fprintf(&shared, "<si><t>%0*d</t></si>", 1+n*37%2000, n)
		fmt.Fprintf(&rows, `<row><c t="s"><v>%d</v></c></row><row><c t="s"><v>%d</v></c></row>`, n, n*7919%count)
		want = append(want, fmt.Sprint(n), fmt.Sprint(n*7919%count))
	}
	r, err := read(t, files{"a.xlsx": zipped(t, files{
		"_rels/.rels":      `<R><R Type="x/officeDocument" Target="w.xml"/></R>`,
		"_rels/w.xml.rels": `<R><R Id="1" Type="x/worksheet" Target="1.xml"/><R Type="x/sharedStrings" Target="t.xml"/></R>`,
		"w.xml":            `<w><sheet name="One" id="1"/></w>`, "t.xml": "<sst>" + shared.String() + "</sst>", "1.xml": "<w>" + rows.String() + "</w>",
	})}, "read: {header: false, names: [n]}, columns: {n: {type: int32}}")
	if must(t, err); !slices.Equal(r.rows, want) {
		t.Errorf("%d rows, which differ", len(r.rows))
	}
}
