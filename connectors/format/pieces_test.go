package format_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

const manyRecords = 1000

// padding makes that many records enough for two pieces of JSON or XML, and for four of Avro.
var padding = strings.Repeat("x", 34<<10)

// records joins what record makes of each number.
func records(separator string, record func(n int) string) string {
	all := make([]string, manyRecords)
	for n := range all {
		all[n] = strings.Replace(record(n), "PAD", padding, 1)
	}
	return strings.Join(all, separator)
}

// late returns odd for one of the last records, and otherwise usual.
func late(n int, odd, usual string) string {
	if n == manyRecords-3 {
		return odd
	}
	return usual
}

func TestPiecesGiveWhatTheWholeFileDoes(t *testing.T) {
	t.Parallel()
	object := func(more func(n int) string) func(int) string {
		return func(n int) string { return fmt.Sprintf(`{"id": %d, "pad": "PAD", %s}`, n, more(n)) }
	}
	sparse := object(func(n int) string { return late(n, `"new": [{"b": 1}], "v": 1.5`, `"v": 1`) })
	container := func(options ...ocf.WriterOpt) string {
		var file strings.Builder
		writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"R","fields":[{"name":"v","type":"long"},{"name":"pad","type":"string"}]}`), options...)
		must(t, err)
		for n := range manyRecords {
			must(t, writer.Encode(map[string]any{"v": n * n, "pad": padding + "\x00"}))
		}
		must(t, writer.Close())
		return file.String()
	}
	blocks := container(ocf.WithSyncMarker([16]byte([]byte("\xd4\x1d\x8c\xd9\x8f\x00\xb2\x04\xe9\x80\x09\x98\xec\xf8\x42\x7e"))))
	twins := object(func(n int) string {
		if n == 0 {
			return `"a": 1, "A": 1`
		}
		return late(n, `"A": 1.5`, `"a": 1`)
	})

	const skip = "pad: {skip: true}"
	for _, e := range []struct {
		name, content, columns string
		pieces                 int
		last                   string // the columns and a late row, or the start of the error
	}{
		{"lines.jsonl", records("\r\n", sparse), "", 2, "id:int64|v:float64|new:list<struct<b:int64>>\n" + `997|1.5|["[\"1\"]"]`},
		{"array.json", "\ufeff[\n" + records(",\n", sparse) + "\n]", "v: {type: int8}", 2, "array.json, line 999, column v"},
		{"damaged.json", "[" + records(",\n", object(func(n int) string { return late(n, "oops", `"v": 1`) })) + "]", "", 0, "damaged.json, line 998: this is not"},
		{"nested.json", "[" + records(",", func(n int) string { return fmt.Sprintf(`{"pad": [{"pad": "PAD"}, {"pad": 1}], "id": %d}`, n) }) + "]", "", -1, "id:int64\n997"},
		{"spelled.jsonl", records("\n", object(func(n int) string { return []string{`"a": 1`, `"A": 2`}[min(n/400, 1)] })), "", 1, "id:int64|a:int64\n997|2"},
		{"twins.jsonl", records("\n", twins), "", 1, "id:int64|a:int64|A:float64\n997|~|1.5"},
		{"comma.jsonl", records("\n", object(func(n int) string { return []string{`"v": "1,5"`, `"v": "1.234"`}[min(n, 1)] })), "v: {type: float64}", 1, "id:int64|v:float64\n997|1234"},
		{"rows.xml", "<?xml version='1.0' encoding='UTF-8'?>\n<r xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>\n" + records("\n", func(n int) string {
			return fmt.Sprintf(`<o id="%d"><pad>PAD</pad>%s</o>`, n, late(n, `<v i:nil="true"/><w/><w/>`, "<v>2024-01-31</v>"))
		}) + "</r>", "v: {type: date}", 2, "id|v:date|w:list<text>\n" + `997|~|["",""]`},
		{"unfit.xml", "<r>\n" + records("\n", func(n int) string { return "<o><pad>PAD</pad><v>" + late(n, "300", "1") + "</v></o>" }) + "</r>", "v: {type: int8}", 2, "unfit.xml, line 999, column v"},
		{"remarks.xml", "<r>" + records("", func(n int) string { return fmt.Sprintf("<o><v>%d</v><!--PAD<o>--></o>", n) }) + "</r>", "", -1, "v\n997"},
		{"blocks.avro", blocks, "", 4, "v:int64\n994009"},
		{"zeros.avro", container(ocf.WithSyncMarker([16]byte{})), "", -1, "v:int64\n994009"},
		{"unfit.avro", blocks, `v: {type: "decimal(5,0)"}`, 4, "unfit.avro, record 318, column v"},
	} {
		t.Run(e.name, func(t *testing.T) {
			store := files{e.name: e.content}
			r, err := describe(t, store, "columns: {"+strings.TrimSuffix(skip+", "+e.columns, ", ")+"}")
			if err == nil {
				pieces, splitErr := r.Split(t.Context(), store.list()[0], 8)
				if must(t, splitErr); e.pieces >= 0 && len(pieces) != e.pieces {
					t.Errorf("%d pieces", len(pieces))
				}
				for i := 0; i < len(pieces) && err == nil; i++ {
					err = r.Read(t.Context(), pieces[i], r.builder)
				}
			}
			if err != nil {
				if !strings.HasPrefix(err.Error(), e.last) {
					t.Fatal(err)
				}
				return
			}
			must(t, r.builder.Flush())
			if distinct := len(slices.Compact(slices.Clone(r.rows))); len(r.rows) != manyRecords || distinct != manyRecords {
				t.Fatalf("%d rows, %d distinct", len(r.rows), distinct)
			}
			if r.rows = r.rows[manyRecords-3:][:1]; r.String() != e.last {
				t.Error(r)
			}
		})
	}
}

func TestLongCompressedFilesAreReadWholeOrRefused(t *testing.T) {
	t.Parallel()
	var content strings.Builder
	for n := range 3000 {
		fmt.Fprintf(&content, "%0500d\n", n)
	}
	for path, packed := range packings(t, "a.csv", "n\n"+content.String()) {
		r, err := read(t, files{path: packed}, "columns: {n: {type: int32}}")
		if must(t, err); len(r.rows) != 3000 || r.rows[2999] != "2999" {
			t.Errorf("%s: %d rows", path, len(r.rows))
		}
		expect(t, files{path: packed}, "columns: {n: {type: int8}}", "!line 130")
		expect(t, files{path: packed}, "columns: {n: {type: \"decimal(3,0)\"}}", "!line 1002")
		if path != "a.csv" {
			expect(t, files{path: packed[:len(packed)-3]}, "", "!cut short")
			expect(t, files{path: packed}, "read: {max_expanded: 1MiB}", "!max_expanded")
		}
	}
}
