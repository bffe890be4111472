package format_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"outflow/connectors/format"
	"outflow/protocol/batch"
)

func TestDelimitedAsPeopleSaveIt(t *testing.T) {
	const clean = "id|name|city\n1|Zoë|Oslo\n2|Lee, Ann|~"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id\tname\tcity\r\n1\tZoë\tOslo\r\n2\tLee, Ann\t\r\n")
	const rows = "1,Zoë,Oslo\n2,\"Lee, Ann\",\n"
	expectAll(t, "a.csv", []example{
		{"comma", "id,name,city\n" + rows, "", clean},
		{"semicolon and CRLF", "id;name;city\r\n1;Zoë;Oslo\r\n2;Lee, Ann;", "", clean},
		{"bar and CR", "id|name|city\r1|Zoë|Oslo\r2|Lee, Ann|\r\x1a", "", clean},
		{"UTF-16 with tabs", wide, "", clean},
		{"windows-1252", "id;name;city\n1;Zo\xeb;Oslo\n2;Lee, Ann;\n", "read: {encoding: windows-1252}", clean},
		{"Excel's hint", "sep=:\nid:name:city\n1:Zoë:Oslo\n2:Lee, Ann:\n", "", clean},
		{"empty rows", "\n,,\nid,name,city\n\n1,Zoë,Oslo\n , ,\n2,\"Lee, Ann\",\n\n\n", "", clean},
		{"title", "Customers\nid,name,city\n" + rows, "", clean},
		{"padded titles", "Customers,,\nExported:,today,\n,,\nid,name,city\n" + rows, "", clean},
		{"title with a comma", "Customers, all\n\nid;name;city\n1;Zoë;Oslo\n2;Lee, Ann;\n", "", clean},
		{"empty margins", ",id,name,city,\n,1,Zoë,Oslo,\n,2,\"Lee, Ann\",,\n", "", clean},
		{"delimiter after each row", "id,name,city\n1,Zoë,Oslo,\n2,\"Lee, Ann\",,\n", "", clean},
		{"spaces after delimiters", "id, name, city\n1, Zoë, Oslo\n2, \"Lee, Ann\", \n", "", clean},
		{"no header", rows, "read: {names: [id, name, city]}", clean},
		{"skipped rows", "a \"title\nx,y,z\nid,name,city\n-,-,-\n" + rows + "\n2 rows\n", "read: {skip_rows: 2, skip_under_header: 1, skip_footer: 1}", clean},
		{"comments", "# it's \"\nid,name,city\n#,\n" + rows, `read: {comment: "#"}`, clean},
		{"long delimiter", "id~|~name~|~city\n1~|~Zoë~|~Oslo\n2~|~'Lee, Ann'~|~NULL\n", `read: {delimiter: "~|~", quote: "'", null_values: ["NULL"]}`, clean},
		{"escapes", "id,name,city\n1,\"Zoë\",Oslo\n2,Lee\\, Ann,\\N\n", `read: {escape: '\'}`, clean},
		{"short rows", "id,name,city\n1,Zoë,Oslo\n2,\"Lee, Ann\"\n", "read: {pad_short_rows: true}", clean},

		{"NULL and empty after a byte order mark", "\ufeff\"a\",b,c\n1,,\"\"\n", "", "a|b|c\n1|~|"},
		{"quotes", "a,b\n5\" pipe,\"say \"\"hi\"\"\r\nbye\"\n", "", "a|b\n5\" pipe|say \"hi\"\r\nbye"},
		{"names absent and repeated", ",a,a\n0,x,y\n", "", "column_1|a|a_2\n0|x|y"},
		{"decimal commas", "a;b\n1,5;2,5\n3,5;4,5\n", "", "a|b\n1,5|2,5\n3,5|4,5"},
		{"one column", "name\nAnn\n\nBo\n", "read: {keep_empty_rows: true}", "name\nAnn\n~\nBo"},
		{"a total that is data", "k,n\nTotal,3\nx,4\nTotal,5\n", "", "k|n\nTotal|3\nx|4\nTotal|5"},

		{"not UTF-8", "id,name\n1,\"a\nb\"\n2,Zo\xeb\n", "", "!a.csv, line 4...not UTF-8...read.encoding"},
		{"not windows-1252", "id,name\n1,a\n2,\x81\n", "read: {encoding: windows-1252}", "!line 3...read.encoding"},
		{"UTF-16 without a mark", "i\x00d\x00\n\x001\x00", "", "!utf-16le"},
		{"two delimiters", "a,b;c\n1,2;3\n", "", "!read.delimiter"},
		{"no header, unannounced", rows, "", "!line 1...read.header"},
		{"header or title", "name\nLee, Ann\nRoe, Bo\n", "", "!line 1...read.skip_rows"},
		{"header shorter than rows", "a,b\nx,y,z\nu,v,w\n", "", "!line 2...2 columns"},
		{"comma without quotes", "id,name,city\n1,Zoë,Oslo\n2,Lee, Ann,\n3,Bo,Rome\n", "", "!line 3...3 columns, and the row has 4"},
		{"cut short", "id,name,city\n1,Zoë,Oslo\n2,Le", "", "!line 3...cut short"},
		{"quote never closed", "id,name\n1,a\n2,\"b\n3,c\n", "on_unfit: reject", "!line 3...never closed"},
		{"text after a quote", "id,name\n1,\"a \"b\" c\"\n", "", "!line 2...closing quote"},
		{"files joined", "id,name\n1,a\n\ufeffid,name\n2,b\n", "", "!line 3...repeats the header"},
		{"total", "k,n\na,1\nb,2\nTotal,3\n\n", "", "!line 4...skip_footer"},
		{"units", "k,n\n,kg\na,1\nb,2\n", "", "!line 2...skip_under_header"},
		{"title as wide as the table", "Report,Sales\n\nk,n\na,1\nb,2\n", "", "!line 3...skip_rows"},
		{"long line", "a,b\n1,\"" + strings.Repeat("x", 17<<20), "", "!line 2...16 MiB"},
		{"many columns", strings.Repeat("a,", 5000) + "a\n", "", "!4096"},
	})
}

func TestCodesStayTextUnlessDeclared(t *testing.T) {
	store := files{"a.csv": "code\n00450\n" + strings.Repeat("12000\n", 100_000) + "N7\n"}
	r, err := read(t, store, "")
	if err != nil || r.rows[0] != "00450" || r.rows[100_001] != "N7" {
		t.Fatal(err)
	}
	if block, err := r.Propose(t.Context(), store.list()[0]); block != "" || err != nil {
		t.Errorf("%s, %v", block, err)
	}
	expect(t, store, "columns: {code: {type: int32}}", `!a.csv, line 100003, column code: "N7" does not fit int32`)
}

func TestDeclaredTypesTakeTheUsualSpellings(t *testing.T) {
	for _, c := range []struct{ of, settings, values, want string }{
		{"int32", "", "12| 7 |+3|-0|12.0|1e3|1,234,567|1,234|1 234|1'234|(5)|5-|−5|0012", "12|7|3|0|12|1000|1234567|1234|1234|1234|-5|-5|-5|12"},
		{"int8", "", "-128|127|128", `!line 4..."128" does not fit`},
		{"int64", "", "1,234", "!decimal_mark"},
		{"int64", "", "1.000", "!decimal_mark"},
		{"int64", "decimal_mark: comma", "1.000", "1000"},
		{"int64", "", "1.23457E+15", "!lost its last digits"},
		{"int64", "", "12 34", "!does not fit"},
		{"int64", "null_values: [N/A]", "N/A|", "~|~"},
		{"decimal(9,2)", "", "1,234.5|$5|-$0.25|($1,000)|.5|1,23,456.00", "1234.50|5.00|-0.25|-1000.00|0.50|123456.00"},
		{"decimal(9,2)", "", "1.234|12,5 €|1\u202f234,56", "1234.00|12.50|1234.56"},
		{"decimal(9,2)", "", "1.5|2,5", "!line 3...another decimal mark"},
		{"decimal(9,2)", "", "1.5|3.14159", "!does not fit"},
		{"decimal(4,2)", "", "99.99|100.0", "!line 3"},
		{"decimal(9,2)", "", "$1|€1", "!currency"},
		{"decimal(9,2)", "", "12%", "!percentage"},
		{"decimal(30,3)", "", "1.234|123456789012345678901234.5", "1.234|123456789012345678901234.500"},
		{"float64", "", "0.1|0.10000000000000001|1.5E-7|NaN|-inf", "0.1|0.1|1.5e-07|NaN|-Inf"},
		{"float64", "", "9007199254740993", "!does not fit"},
		{"float64", "delimiter: semicolon", "1.234", "!decimal_mark"},
		{"boolean", "", "TRUE|f|Yes|n|1| 0", "true|false|true|false|true|false"},
		{"date", "", "2024-1-31|2024/01/31|20240131|31 Jan 2024|January 31st, 2024|31JAN2024|Wed, 31-Jan-2024|2024-01-31 00:00:00", strings.Repeat("2024-01-31|", 7) + "2024-01-31"},
		{"date", "", "01/02/2024|31.01.2024", "2024-02-01|2024-01-31"},
		{"date", "", "1/2/2024|1/31/2024", "2024-01-02|2024-01-31"},
		{"date", "", "05/05/2024|01/02/2024", "!line 3...date_order"},
		{"date", "", "13/01/2024|01/13/2024", "!line 3...another order"},
		{"date", "date_order: mdy", "01/02/2024|13/01/2024", "!line 3...is not a date"},
		{"date", "date_order: dmy", "01/02/24", "!years_from"},
		{"date", "date_order: dmy, years_from: 1950", "01/02/49|010250|01022024", "2049-02-01|1950-02-01|2024-02-01"},
		{"date", "", "2023-02-29", "!is not a date"},
		{"date", "", "2024-01-31 10:00", "!is not a date"},
		{"timestamp", "", "2024-01-31T10:00:00.25+01:00|1/31/2024 12:05 AM|31 Jan 2024 9:00:01 pm UTC|20240131T100000Z",
			"2024-01-31 09:00:00.25Z|2024-01-31 00:05:00Z|2024-01-31 21:00:01Z|2024-01-31 10:00:00Z"},
		{"timestamp_ntz", "", "2024-01-31 10:00:00+01", "!does not fit"},
	} {
		t.Run(c.of+" "+c.values, func(t *testing.T) {
			content, want := "v\n\""+strings.ReplaceAll(c.values, "|", "\"\n\"")+"\"\n", c.want
			if want[0] != '!' {
				want = "v:" + c.of + "\n" + strings.ReplaceAll(want, "|", "\n")
			}
			expect(t, files{"a.csv": content}, fmt.Sprintf("columns: {v: {type: %q}}, read: {%s}", c.of, c.settings), want)
		})
	}
	expect(t, files{"a.csv": "d\n01/02/2024\n"}, "on_unfit: set_null, columns: {d: {type: date}}", "!line 2, column d...date_order")
}

func TestFixedWidth(t *testing.T) {
	const fields = "columns: {n: {type: int32}}, read: {fields: [{name: code, width: 5}, {name: city, start: 7, width: 6}, {name: n, width: 3}]"
	const clean = "code|city|n:int32\n00450|Köln|12\nN7|~|-3"
	expectAll(t, "a.dat", []example{
		{"plain", "00450 Köln   12\r\n\r\nN7          3-\r\n", fields + "}", clean},
		{"header and footer", "Report\nCODE  CITY  N\n00450 K\x94ln   12\nN7          -3\nEND\n", fields + ", encoding: ibm850, skip_rows: 1, header: true, skip_footer: 1}", clean},
		{"short", "00450 Köln   12\nN7    Os\n", fields + "}", "!line 2...pad_short_rows"},
		{"long", "00450 Köln   12\nN7    Oslo   123\n", fields + "}", "!line 2...read.fields"},
		{"no format", "x", "", "!read.format"},
	})
}

// randomCSV returns a file of about that size, whose quoted fields hold whatever looks like the start of a row.
func randomCSV(random *rand.Rand, size int, quotes bool) (content string, rows []string) {
	var file strings.Builder
	file.WriteString("n,a,b\n")
	for n := 0; file.Len() < size; n++ {
		written, row := fmt.Sprint(n), fmt.Sprint(n)
		for range 2 {
			value := strings.Repeat("é", 1+random.IntN(600))
			if quotes && random.IntN(4) > 0 {
				for range random.IntN(30) {
					value += []string{"\n", "\r\n", ",", `"`, "\n7,x,y\n", " "}[random.IntN(6)]
				}
				written += `,"` + strings.ReplaceAll(value, `"`, `""`) + `"`
			} else {
				written += "," + value
			}
			row += "|" + value
		}
		file.WriteString(written + []string{"\n", "\r\n"}[random.IntN(2)])
		rows = append(rows, row)
	}
	return file.String(), rows
}

func TestPiecesHoldEachRowOnce(t *testing.T) {
	for _, quotes := range []bool{true, false} {
		content, want := randomCSV(rand.New(rand.NewPCG(1, 2)), 65<<20, quotes)
		store := files{"a.csv": content + "x,,\n"}
		r, err := describe(t, store, "on_unfit: reject, columns: {n: {type: int32}}")
		if err != nil {
			t.Fatal(err)
		}
		pieces, err := r.Split(t.Context(), store.list()[0], 8)
		if err != nil || len(pieces) != 2 {
			t.Fatalf("%v, %v", pieces, err)
		}
		for _, piece := range pieces {
			if err := r.Read(t.Context(), piece, r.builder); err != nil {
				t.Fatal(err)
			}
		}
		if err := r.builder.Flush(); err != nil || !slices.Equal(r.rows, want) {
			t.Fatalf("%d rows for %d, %v", len(r.rows), len(want), err)
		}
		if line := fmt.Sprintf("line %d)", strings.Count(content, "\n")+1); len(r.rejects) != 1 || !strings.Contains(r.rejects[0], line) {
			t.Errorf("%q lacks %s", r.rejects, line)
		}
	}
}

func TestTypedRowsAreReadWithoutAllocating(t *testing.T) {
	const rows = 100_000
	store := files{"a.csv": "i,d,f,b,s,on,at\n" + strings.Repeat("17,12.50,0.125,t,\"été, 7\",2024-01-31,2024-01-31 10:00:00.25+00\n", rows)}
	r, err := describe(t, store, `columns: {i: {type: int32}, d: {type: "decimal(15,2)"}, f: {type: float64}, b: {type: boolean}, on: {type: date}, at: {type: timestamp}}`)
	if err != nil {
		t.Fatal(err)
	}
	into := batch.NewBuilder(batch.Options{Schema: r.Schema, BatchBytes: 4 << 20, MaxRowBytes: 1 << 20, Emit: func(*batch.Batch) error { return nil }})
	allocations := testing.AllocsPerRun(1, func() {
		if err := r.Read(t.Context(), format.Whole(store.list()[0]), into); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/10 {
		t.Errorf("%.0f allocations for %d rows", allocations, rows)
	}
}
