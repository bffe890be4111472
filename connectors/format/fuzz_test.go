package format_test

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"outflow/connectors/format/delimited"
	"outflow/connectors/format/jsonfile"
	"outflow/connectors/format/spelling"
	"outflow/connectors/format/text"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// readAnyhow checks that whatever a file holds gives whole rows of UTF-8, or an error.
func readAnyhow(t *testing.T, path, content string, settings ...string) {
	for _, setting := range settings {
		store := files{path: content}
		r, err := read(t, store, setting)
		if err != nil {
			continue
		}
		if int64(len(r.rows)+len(r.rejects)) != r.builder.Counts.Rows || !utf8.ValidString(r.String()) {
			t.Errorf("%+v for %q", r.builder.Counts, r)
		}
		_, _ = r.Propose(t.Context(), store.list()[0])
	}
}

func FuzzDelimited(f *testing.F) {
	f.Add("a,b\n1,\"x\"\"\ny\"\n,\n")
	f.Add("Title;;\r\n\r\na;b;c\r\n;kg;\r\n1,5;31.01.2024;\\\"\r\nTotal;2;")
	f.Fuzz(func(t *testing.T, content string) {
		readAnyhow(t, "a.csv", content, "on_unfit: reject", "read: {header: false, keep_empty_rows: true}",
			`read: {delimiter: "::", escape: '\', trim: true, comment: "#", skip_footer: 1, skip_under_header: 1, pad_short_rows: true}`)

		peer := csv.NewReader(strings.NewReader(content))
		peer.FieldsPerRecord = -1
		want, err := peer.ReadAll()
		if err != nil || strings.ContainsAny(content, "\r\x1a") {
			return
		}
		var got [][]string
		dialect := delimited.Dialect{Delimiter: []byte(","), Quote: '"'}
		window := text.WindowOn([]byte(content))
		starts := []int{len(content)}
		for scanner := delimited.NewScanner(window, dialect); ; {
			starts = append(starts, len(content)-len(window.Data))
			fields, err := scanner.Next()
			if err != nil {
				break
			}
			var row []string
			for _, field := range fields {
				row = append(row, string(field.Text))
			}
			if content[starts[len(starts)-1]] != '\n' {
				got = append(got, row)
			}
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
		for from := range min(len(content), 40) {
			if cut, _ := delimited.Boundary(strings.NewReader(content[from:]), dialect); cut >= 0 && !slices.Contains(starts, from+int(cut)) {
				t.Errorf("no record starts at %d", from+int(cut))
			}
		}
	})
}

func FuzzFixedWidth(f *testing.F) {
	f.Add("abéd 12\r\nx\n")
	f.Fuzz(func(t *testing.T, content string) {
		const fields = "on_unfit: reject, read: {fields: [{name: a, start: 2, width: 3}, {name: b, width: 4}]"
		readAnyhow(t, "a.dat", content, fields+"}", fields+", pad_short_rows: true, header: true, encoding: shift_jis}")
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`[{"a": [1, -2.5e3, {"b": "\ud83d\ude00\n"}], "c": null}, {"a": true}]`)
	f.Add("{\"a\": {\"b\": [{\"c\": 1}]}}\n{\"a\"")
	f.Fuzz(func(t *testing.T, content string) {
		readAnyhow(t, "a.jsonl", content, "on_unfit: reject", "on_unfit: set_null, read: {record: a/b}")

		wrapped := []byte(`{"v":` + content + "\n}")
		window := text.WindowOn(wrapped)
		_, err := jsonfile.Open(window, "", false).Next()
		taken := err == nil && len(window.Data) == 0
		if beyond := strings.ContainsAny(content, "NI") || strings.Contains(content, `\u`) || len(content) > 200; !beyond && taken != json.Valid(wrapped) {
			t.Errorf("taken: %t, %v", taken, err)
		}
	})
}

func FuzzXML(f *testing.F) {
	f.Add(`<?xml version="1.0" encoding="latin1"?><r><o a="1"><b>x</b><b c="2">y<d/></b></o><o><b/></o></r>`)
	f.Fuzz(func(t *testing.T, content string) {
		readAnyhow(t, "a.xml", content, "on_unfit: reject", "read: {record: /r/o/b}")
	})
}

func FuzzWorkbook(f *testing.F) {
	f.Add(`<row r="1"><c r="A1" t="s"><v>0</v></c><c t="inlineStr"><is><t>b</t></is></c></row><row><c s="1"><v>45322.5</v></c><c t="b"><f/><v>1</v></c></row>`,
		`<si><r><t>a_x000D_</t></r><rPh><t>x</t></rPh></si>`, "yyyy-mm-dd")
	f.Fuzz(func(t *testing.T, rows, shared, code string) {
		readAnyhow(t, "a.xlsx", zipped(t, files{
			"_rels/.rels": `<R><R Type="x/officeDocument" Target="xl/w.xml"/></R>`,
			"xl/_rels/w.xml.rels": `<R><R Id="1" Type="x/worksheet" Target="/xl/1.xml"/><R Type="x/styles" Target="s.xml"/>` +
				`<R Type="x/sharedStrings" Target="t.xml"/></R>`,
			"xl/w.xml": `<w><sheet name="One" id="1"/></w>`,
			"xl/s.xml": `<s><numFmts><numFmt numFmtId="164" formatCode="` + code + `"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></s>`,
			"xl/t.xml": "<sst>" + shared + "</sst>",
			"xl/1.xml": "<w>" + rows + "</w>",
		}), "on_unfit: reject", `read: {range: "B2:D", header: false}`)
	})
}

var spellings = []string{
	"-12.50", "127", "999999,999", "(1 234,5 €)", "1e3", "TRUE", "2024-02-29", "1900-12-31 00:00:00",
	"2024-01-31T23:59:59.250000+01:30", "Wed, 31st Jan 24 9:05 pm", "20240131100000", "01/02/2024",
}

func FuzzSpelling(f *testing.F) {
	for _, seed := range spellings {
		f.Add(seed)
	}
	f.Fuzz(checkShortcuts)
}

func TestShortcutsAgreeWithTheLongWayRound(t *testing.T) {
	const typos = "00112233456789-+.,:/ TZe\xff"
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		value := []byte(spellings[random.IntN(len(spellings))])
		for range 1 + random.IntN(2) {
			value[random.IntN(len(value))] = typos[random.IntN(len(typos))]
		}
		checkShortcuts(t, string(value))
	}
}

func checkShortcuts(t *testing.T, value string) {
	types := []batch.Type{batch.DecimalOf(9, 3), batch.DecimalOf(18, 0)}
	for _, kind := range []batch.Kind{batch.Boolean, batch.Int8, batch.Int64, batch.Float64, batch.Date, batch.Timestamp, batch.TimestampNTZ} {
		types = append(types, batch.Of(kind))
	}
	for _, settings := range []spec.Read{{}, {DecimalMark: "point", DateOrder: "ymd", YearsFrom: 1950}, {DecimalMark: "comma", DateOrder: "dmy", YearsFrom: 1950}} {
		for _, of := range types {
			style, quick, slow := spelling.NewStyle(settings, false), batch.Column{Type: of}, batch.Column{Type: of}
			taken := value != "" && style.Quick(of)(&quick, []byte(value))
			if err := style.Append(&slow, []byte(value)); taken && (err != nil || !slices.Equal(quick.Numbers, slow.Numbers)) {
				t.Fatalf("%q as %s: %v by the shortcut, but %v, %v", value, of, quick.Numbers, slow.Numbers, err)
			}
		}
	}
}
