package avro_test

import (
	"strings"
	"testing"

	"outflow/connectors/sink/avro"
	"outflow/connectors/sink/folder/foldertest"
	"outflow/connectors/sink/sinktest"
	"outflow/protocol/batch"
	"outflow/protocol/part/parttest"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) {
	sinktest.Run(t, foldertest.Open(t, avro.Open, spec.Output{}), "avro")
}

func TestEveryTypeReadsBackWithEveryCodec(t *testing.T) {
	for seed, codec := range [][2]string{{"", "deflate"}, {"snappy", "snappy"}, {"zstd", "zstandard"}, {"none", "null"}} {
		dir := foldertest.Random(t, foldertest.Open(t, avro.Open, spec.Output{Compression: codec[0]}), parttest.Everything(), seed)
		got := testenv.Python(t, dir, foldertest.Prelude+`
def as_avro(value, kind):
    if value is None or not pa.types.is_nested(kind):
        return value
    if pa.types.is_struct(kind):
        return {f.name: as_avro(value[f.name], f.type) for f in kind}
    if pa.types.is_list(kind):
        return [as_avro(item, kind.value_type) for item in value]
    pairs = [(key, as_avro(item, kind.item_type)) for key, item in value]
    return dict(pairs) if kind.key_type == pa.string() else [{"key": key, "value": item} for key, item in pairs]
reader = fastavro.reader(open(out, "rb"))
for got, row in zip(reader, truth.to_pylist(), strict=True):
    assert got == as_avro(row, pa.struct(truth.schema)), (got, row)
result = reader.codec`)
		if got != codec[1] {
			t.Errorf("%q was written as %s", codec[0], got)
		}
	}
}

const show = `result = " ".join(str(value) for row in fastavro.reader(open(path + "/t/out", "rb")) for value in row.items())`

func TestNamesAreMadeValid(t *testing.T) {
	var schema batch.Schema
	for _, name := range []string{"a b", "a_b", "2nd", "größe", "東", "京"} {
		schema = append(schema, batch.Field{Name: name, Type: batch.Of(batch.Int32)})
	}
	dir, err := foldertest.Write(t, foldertest.Open(t, avro.Open, spec.Output{}), schema, parttest.Parse(t, schema, strings.Fields("1 2 3 4 5 6")))
	if err != nil {
		t.Fatal(err)
	}
	if got := testenv.Python(t, dir, show); got != "('a_b_1', 1) ('a_b', 2) ('_2nd', 3) ('gr_u00F6_u00DFe', 4) ('_u6771', 5) ('_u4EAC', 6)" {
		t.Error(got)
	}
}

// resolved writes a column v, beside one that no field takes, and returns what fastavro reads or else the error.
func resolved(t *testing.T, fields, typeName string, values ...string) string {
	typ, _ := batch.ParseType(typeName)
	schema := batch.Schema{{Name: "left_out", Type: batch.Of(batch.Text)}, {Name: "v", Type: typ}}
	var rows [][]string
	for _, value := range values {
		rows = append(rows, []string{"x", value})
	}
	open, err := avro.Open(spec.Output{Avro: spec.AvroOutput{Schema: `{"type": "record", "name": "R", "namespace": "erp", "fields": [` + fields + `]}`}})
	if err != nil {
		return err.Error()
	}
	dir, err := foldertest.Write(t, open, schema, parttest.Parse(t, schema, rows...))
	if err != nil {
		return err.Error()
	}
	return testenv.Python(t, dir, `result = " ".join(str(value) for row in fastavro.reader(open(path + "/t/out", "rb")) for value in row.values())`)
}

func TestValuesAreResolvedToASuppliedType(t *testing.T) {
	const enum, id = `{"type": "enum", "name": "E", "symbols": ["A", "B"]`, "0f8fad5b-d9cb-469f-a165-70867728950e"
	for _, c := range [][4]string{
		{"int32", "-7", `"long"`, "-7"},
		{"int64", "7", `"double"`, "7.0"},
		{"int64", "9007199254740993", `"double"`, "does not hold exactly"},
		{"int64", "3000000000", `"int"`, "does not hold exactly"},
		{"int64", "1;3000000000;<null>", `["int", "null", "double"]`, "1 3000000000.0 None"},
		{"int64", "5", `["double", "long"]`, "5"},
		{"float", "0.5", `"double"`, "0.5"},
		{"double", "0.1", `"float"`, "does not hold exactly"},
		{"int32", "<null>", `"int"`, "column v has a NULL"},
		{"text", "5", `"int"`, "column v is text, which cannot be written as int"},
		{"text", "hi", `"bytes"`, "b'hi'"},
		{"text", "B;A", enum + `}`, "B A"},
		{"text", "C", enum + `}`, "which enum E does not hold"},
		{"text", "C", enum + `, "default": "B"}`, "B"},
		{"text", "B;C", `[` + enum + `}, "bytes"]`, "B b'C'"},
		{"text", id, `{"type": "string", "logicalType": "uuid"}`, id},
		{"text", "abc", `{"type": "fixed", "name": "F", "size": 2}`, "does not hold exactly"},
		{"text", "10:30:00.25", `{"type": "int", "logicalType": "time-millis"}`, "10:30:00.250000"},
		{"timestamp", "1969-12-31 23:59:59.5Z", `{"type": "long", "logicalType": "timestamp-millis"}`, "1969-12-31 23:59:59.500000+00:00"},
		{"timestamp", "2020-01-01 00:00:00.0001Z", `{"type": "long", "logicalType": "timestamp-millis"}`, "does not hold exactly"},
		{"timestamp_ntz", "2020-01-01", `{"type": "long", "logicalType": "timestamp-micros"}`, "cannot be written as timestamp-micros"},
		{"decimal(38,6)", "-1.28;1.28;0", `{"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}`, "-1.28 1.28 0.00"},
		{"decimal(9,2)", "-1.5;7", `{"type": "fixed", "name": "F", "size": 12, "logicalType": "decimal", "precision": 20, "scale": 2}`, "-1.50 7.00"},
		{"decimal(9,3)", "1.005", `{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}`, "does not hold exactly"},
		{"int32", "1000", `{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1}`, "does not hold exactly"},
	} {
		got := resolved(t, `{"name": "v", "type": `+c[2]+`}`, c[0], strings.Split(c[1], ";")...)
		if isError := strings.Contains(got, "\n"); got != c[3] && (!isError || !strings.Contains(got, c[3]) || !strings.Contains(c[3], " ")) {
			t.Errorf("%s %s as %s: got %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
}

func TestFieldsAreMatchedByNameOrAliasOrTakeTheirDefault(t *testing.T) {
	const v = `{"name": "v", "type": "string"}`
	for fields, want := range map[string]string{
		`{"name": "w", "aliases": ["v"], "type": "string"}`:                                   "A",
		`{"name": "w", "type": "string"}`:                                                     "the field w has neither a column nor a default",
		`{"name": "V", "type": "string", "default": ""}`:                                      "differs from the column v in letter case",
		`{"name": "w", "type": "int", "default": 1}`:                                          "no field of the record R matches",
		`{"name": "v", "type": "Missing"}`:                                                    "avro.schema: ",
		v + `, {"name": "next", "type": ["null", "R"], "default": null}`:                      "A None",
		v + `, {"name": "m", "type": {"type": "map", "values": "long"}, "default": {"k": 2}}`: "A {'k': 2}",
		`{"name": "d", "type": {"type": "int", "logicalType": "date"}, "default": 1}, ` + v:   "1970-01-02 A",
		`{"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["A", "B"]}, "default": "B"},
		 {"name": "f", "type": "E", "default": "A"}, {"name": "v", "type": ["null", "erp.E"]}`: "B A A",
	} {
		if got := resolved(t, fields, "text", "A"); got != want && (len(want) < 13 || !strings.Contains(got, want)) {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestNestedValuesAreResolved(t *testing.T) {
	number := batch.Of(batch.Int32)
	pair := batch.Type{Kind: batch.Struct, Fields: []batch.Field{{Name: "a", Type: number}, {Name: "b", Type: number}}}
	open := foldertest.Open(t, avro.Open, spec.Output{Avro: spec.AvroOutput{Schema: `{"type": "record", "name": "R", "fields": [
		{"name": "object", "type": ["null", {"type": "map", "values": "long"}]},
		{"name": "pairs", "type": [{"type": "array", "items": ["null", {"type": "record", "name": "P", "fields": [
			{"name": "c", "type": "string", "default": "new"}, {"name": "second", "aliases": ["b"], "type": ["double", "null"]}]}]}, "null"]}]}`}})
	dir := foldertest.Random(t, open, batch.Schema{{Name: "pairs", Type: batch.ListOf(pair)}, {Name: "object", Type: pair}}, 1)
	got := testenv.Python(t, dir, foldertest.Prelude+`
for got, row in zip(fastavro.reader(open(out, "rb")), truth.to_pylist(), strict=True):
    assert got["object"] == (row["object"] and {key: value for key, value in row["object"].items() if value is not None}), (got, row)
    assert got["pairs"] == (row["pairs"] and [pair and {"c": "new", "second": pair["b"]} for pair in row["pairs"]]), (got, row)
result = len(truth)`)
	if got != "250" {
		t.Errorf("%s rows", got)
	}
}
