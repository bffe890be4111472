package csv_test

import (
	"encoding/json"
	"strings"
	"testing"

	"outflow/connectors/sink/csv"
	"outflow/connectors/sink/folder/foldertest"
	"outflow/connectors/sink/sinktest"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part/parttest"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) {
	sinktest.Run(t, foldertest.Open(t, csv.Open, spec.Output{}), "csv")
}

func TestEveryTypeReadsBackInEveryDialect(t *testing.T) {
	for seed, options := range []spec.Output{
		{},
		{Compression: "gzip", CSV: spec.CSVOutput{Delimiter: ";", LineEnd: "crlf", NullAs: "NULL"}},
		{CSV: spec.CSVOutput{Delimiter: "\t", Quote: "'", NullAs: `\N`, Encoding: "utf-16", NoHeader: true}},
		{CSV: spec.CSVOutput{Delimiter: "|", QuoteAll: true, LineEnd: "cr", Encoding: "gb18030"}},
		{CSV: spec.CSVOutput{Delimiter: "||"}},
	} {
		settings, _ := json.Marshal(options)
		dir := foldertest.Random(t, foldertest.Open(t, csv.Open, options), parttest.Everything(), seed)
		got := testenv.Python(t, dir, foldertest.Prelude+`
from pyarrow import csv
settings = json.loads(r'''`+string(settings)+`''')
o = settings.get("csv", {})
delimiter, quote, null, header = o.get("delimiter", ","), o.get("quote", '"'), o.get("null_as", ""), not o.get("no_header")
content = pa.input_stream(out, compression=settings.get("compression")).read().decode(o.get("encoding", "utf-8")).encode()
with open(path + "/utf8", "wb") as file:
    file.write(content)
types = {f.name: pa.string() if pa.types.is_nested(f.type) or pa.types.is_binary(f.type) else f.type for f in truth.schema}
duck = duckdb.connect()
duck.execute("SET TimeZone = 'UTC'")
shape = pa.schema(types).empty_table()
columns = {name: kind for name, kind, *_ in duck.from_arrow(shape).query("shape", "DESCRIBE shape").fetchall()}
tables = [duck.execute("SELECT * FROM read_csv(?, auto_detect=false, columns=?, delim=?, quote=?, escape=?, nullstr=?, header=?, allow_quoted_nulls=false)",
    [path + "/utf8", columns, delimiter, quote, quote, null, header]).to_arrow_table()]
if len(delimiter) == 1:
    tables.append(csv.read_csv(path + "/utf8", csv.ReadOptions(column_names=None if header else truth.column_names),
        csv.ParseOptions(delimiter=delimiter, quote_char=quote, newlines_in_values=True),
        csv.ConvertOptions(column_types=types, null_values=[null], strings_can_be_null=True, quoted_strings_can_be_null=False)))
for table in tables:
    for field in truth.schema:
        for got, value in zip(table[field.name].to_pylist(), truth[field.name].to_pylist(), strict=True):
            if got is not None and pa.types.is_nested(field.type):
                assert same_as_json(from_json(got), value, field.type), (field, got, value)
            else:
                assert got == ("\\x" + value.hex() if isinstance(value, bytes) else value), (field, got, value)
result = len(tables[0])`)
		if got != "250" {
			t.Errorf("%s: %s rows", settings, got)
		}
	}
}

func write(t *testing.T, options spec.CSVOutput, name string, values ...string) (string, error) {
	schema := batch.Schema{{Name: name, Type: batch.Of(batch.Text)}, {Name: "n", Type: batch.Of(batch.Int32)}}
	var parts []*batch.Batch
	for _, value := range values {
		parts = append(parts, parttest.Parse(t, schema, []string{value, "-1"}))
	}
	dir, err := foldertest.Write(t, foldertest.Open(t, csv.Open, spec.Output{CSV: options}), schema, parts...)
	if err != nil {
		return "", err
	}
	return foldertest.Content(t, dir), nil
}

func TestTheBytesWritten(t *testing.T) {
	for _, c := range []struct {
		options    spec.CSVOutput
		name, want string
		values     []string
	}{
		{spec.CSVOutput{}, "a", "a,n\n,-1\n\"\",-1\n=1,-1\n", []string{"<null>", "", "=1"}},
		{spec.CSVOutput{Encoding: "cp1252", LineEnd: "CRLF"}, "é", "\xe9,n\r\n\x80,-1\r\n", []string{"€"}},
		{spec.CSVOutput{Encoding: "utf-16", NoHeader: true}, "a", "\xff\xfea\x00,\x00-\x001\x00\n\x00b\x00,\x00-\x001\x00\n\x00", []string{"a", "b"}},
		{spec.CSVOutput{Quote: "none", Delimiter: "||", NullAs: `\N`}, "a", "a||n\n\\N||-1\n||-1\n\"x|y||-1\n", []string{"<null>", "", `"x|y`}},
		{
			spec.CSVOutput{Spreadsheet: true}, "@a", "\uFEFF'@a,n\n'=1+1,-1\n'+1,-1\n'-1,-1\n' =1,-1\n\"'\tx\",-1\n'＝1,-1\n\"a;=1\",-1\n",
			[]string{"=1+1", "+1", "-1", " =1", "\tx", "＝1", "a;=1"},
		},
	} {
		if got, err := write(t, c.options, c.name, c.values...); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v; want %q", c.options, got, err, c.want)
		}
	}
}

func TestAValueThatWouldNotReadBackFails(t *testing.T) {
	for _, c := range []struct {
		options     spec.CSVOutput
		value, want string
	}{
		{spec.CSVOutput{Encoding: "latin1"}, "5 €", "column a has the character U+20AC"},
		{spec.CSVOutput{Encoding: "ascii"}, "é", "which ascii lacks"},
		{spec.CSVOutput{Quote: "none"}, "", "cannot be told from NULL"},
		{spec.CSVOutput{Quote: "none"}, "a\nb", "a line end"},
		{spec.CSVOutput{Quote: "none", Delimiter: "||"}, "a|", "the delimiter"},
	} {
		if _, err := write(t, c.options, "a", c.value); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c.options, err)
		}
	}
}

func TestAmbiguousSettingsAreRefused(t *testing.T) {
	for _, options := range []spec.CSVOutput{
		{Delimiter: `"`}, {Delimiter: "comma"}, {Quote: "''"}, {NullAs: "a,b"}, {LineEnd: "windows"}, {Encoding: "klingon"},
		{Quote: "none", Spreadsheet: true}, {Encoding: "ascii", Delimiter: "¦"},
	} {
		if _, err := csv.Open(spec.Output{CSV: options}); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%+v: %v", options, err)
		}
	}
}

func TestAnAppendKeepsTheDialect(t *testing.T) {
	f := sinktest.New(t, foldertest.Open(t, csv.Open, spec.Output{}), "csv")
	f.Write("one", spec.Overwrite, "1")
	commit := f.Prepare("two", spec.Append, batch.Int64, "2")
	for want, options := range map[string]spec.Output{`delimiter ";"`: {CSV: spec.CSVOutput{Delimiter: ";"}}, "writes .csv.gz": {Compression: "gzip"}} {
		f.Refuses(foldertest.Open(t, csv.Open, options)(f.Store, "t").Commit(t.Context(), commit), want)
	}
	f.Expect("1")
}
