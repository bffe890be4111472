package format_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"outflow/connectors/format"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// files is a store, by path.
type files map[string]string

func (f files) Open(_ context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(strings.NewReader(f[path]), offset, length)), nil
}

func (f files) list() (objects []storage.Object) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		objects = append(objects, storage.Object{Path: path, Size: int64(len(f[path]))})
	}
	return objects
}

type job struct {
	Read    spec.Read              `json:"read"`
	Select  []string               `json:"select"`
	Columns map[string]spec.Column `json:"columns"`
	OnUnfit batch.OnUnfit          `json:"on_unfit"`
}

// result has rows as lines with | between the values, and ~ for NULL.
type result struct {
	*format.Table
	builder       *batch.Builder
	rows, rejects []string
}

func (r *result) String() string {
	var columns []string
	for _, field := range r.Schema {
		columns = append(columns, strings.TrimSuffix(field.Name+":"+field.Type.String(), ":text"))
	}
	return strings.Join(append([]string{strings.Join(columns, "|")}, r.rows...), "\n")
}

func collect(lines *[]string) func(*batch.Batch) error {
	return func(b *batch.Batch) error {
		for _, row := range b.Texts() {
			var values []string
			for _, value := range row {
				if value == nil {
					value = new("~")
				}
				values = append(values, *value)
			}
			*lines = append(*lines, strings.Join(values, "|"))
		}
		return nil
	}
}

// describe takes settings as the inside of a YAML mapping.
func describe(t testing.TB, store files, settings string) (*result, error) {
	t.Helper()
	var j job
	if err := yaml.UnmarshalWithOptions([]byte("{"+settings+"}"), &j, yaml.Strict()); err != nil {
		t.Fatal(err)
	}
	table, err := format.Describe(t.Context(), store, store.list(), format.Options{Read: j.Read, Select: j.Select, Columns: j.Columns})
	if err != nil {
		return nil, err
	}
	r := &result{Table: table}
	r.builder = batch.NewBuilder(batch.Options{
		Schema: table.Schema, OnUnfit: j.OnUnfit, BatchBytes: 1 << 20, MaxRowBytes: 8 << 20, Emit: collect(&r.rows), EmitRejects: collect(&r.rejects),
	})
	return r, nil
}

func read(t testing.TB, store files, settings string) (*result, error) {
	t.Helper()
	r, err := describe(t, store, settings)
	if err != nil {
		return nil, err
	}
	for _, file := range store.list() {
		if err := r.Read(t.Context(), format.Whole(file), r.builder); err != nil {
			return nil, err
		}
	}
	return r, r.builder.Flush()
}

// expect reads the files. If want starts with !, the rest is parts of the error, set apart by "...".
func expect(t *testing.T, store files, settings, want string) *result {
	t.Helper()
	got, err := read(t, store, settings)
	parts, fails := strings.CutPrefix(want, "!")
	switch {
	case err != nil && !fails:
		t.Fatal(err)
	case err == nil && (fails || got.String() != want):
		t.Fatalf("got\n%.2000s\nwant\n%.2000s", got, want)
	case fails:
		for part := range strings.SplitSeq(parts, "...") {
			if !strings.Contains(err.Error(), part) {
				t.Fatalf("the error lacks %q: %v", part, err)
			}
		}
	}
	return got
}

type example struct{ name, content, settings, want string }

func expectAll(t *testing.T, path string, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) { expect(t, files{path: e.content}, e.settings, e.want) })
	}
}

func TestColumnsAreMatchedByName(t *testing.T) {
	first := "Order ID,city\n1,Oslo\n"
	for _, e := range []example{
		{"order, case and spaces", " CITY ;order_id\nBern;2\n", "", "Order ID|city\n1|Oslo\n2|Bern"},
		{"the job's spelling", "city,ORDERID\nBern,2\n", "select: [city, order_id]", "city|order_id\nOslo|1\nBern|2"},
		{"renamed and skipped", "order id\n2\n", "columns: {order id: {as: id, type: int32}, city: {skip: true}}", "id:int32\n1\n2"},
		{"file and line", "\n\ncity,order id\n\"Be\nrn\",2\nRome,3", "read: {file_column: f, line_column: l}",
			"Order ID|city|f|l:int64\n1|Oslo|a.csv|2\n2|Be\nrn|b.csv|4\n3|Rome|b.csv|6"},
		{"missing", "order id,town\n2,Bern\n", "", "!b.csv...no column city, but there is town...allow_missing_columns"},
		{"extra", "order id,city,zip\n2,Bern,3000\n", "", "!b.csv...column zip...ignore_extra_columns"},
		{"extra and not selected", "order id,city,zip\n2,Bern,3000\n", "select: [city]", "city\nOslo\nBern"},
		{"twice", "order id,city,City\n2,Bern,Rome\n", "", "!b.csv...column City"},
		{"added", "order id,city,zip\n2,Bern,3000\n", "read: {allow_missing_columns: true}, columns: {zip: {type: int32}}",
			"Order ID|city|zip:int32\n1|Oslo|~\n2|Bern|3000"},
		{"misspelled", "", "columns: {cty: {type: text}}", "!no column cty...`city`"},
		{"empty", "", "", "Order ID|city\n1|Oslo"},
	} {
		t.Run(e.name, func(t *testing.T) { expect(t, files{"a.csv": first, "b.csv": e.content}, e.settings, e.want) })
	}
	r := expect(t, files{"0.csv": "\r\n", "a.csv": first, "b.csv": "city,zip\nBern,3000\n"},
		"read: {allow_missing_columns: true, ignore_extra_columns: true}", "Order ID|city\n1|Oslo\n~|Bern")
	if notes := strings.Join(r.Notes(), " "); !strings.Contains(notes, "Order ID is NULL") || !strings.Contains(notes, "zip") {
		t.Errorf("notes: %s", notes)
	}
}

func TestKnownColumnsOutrankTheFirstFile(t *testing.T) {
	earlier := expect(t, files{"a.csv": "id,city\n1,Oslo\n"}, "", "id|city\n1|Oslo")
	store := files{"b.csv": "CITY,ID\nBern,2\n"}
	later, err := format.Describe(t.Context(), store, store.list(), format.Options{Known: earlier.Found})
	if err != nil {
		t.Fatal(err)
	}
	if got := (&result{Table: later}).String(); got != "id|city" {
		t.Error(got)
	}
}

func TestBadRowsAreSetAside(t *testing.T) {
	r := expect(t, files{"a.csv": "id,n\n1,5\n2,five\n3,6,7\n4,8\n"}, "on_unfit: reject, columns: {n: {type: int8}}", "id|n:int8\n1|5\n4|8")
	want := []string{
		`n|five|does not fit int8 (a.csv, line 3)|{"id":"2","n":"five"}`,
		`||the table has 2 columns, and the row has 3 (a.csv, line 4)|{"1":"3","2":"6","3":"7"}`,
	}
	if !slices.Equal(r.rejects, want) {
		t.Errorf("rejects: %q", r.rejects)
	}
	strict, _ := describe(t, files{"a.csv": "id\n"}, "read: {max_rejected_percent: 1}")
	for _, c := range []struct {
		table          *result
		rejected, rows int64
		allowed        bool
	}{{r, 0, 0, true}, {r, 2, 4, true}, {r, 4, 4, false}, {r, 100, 1000, true}, {r, 101, 1000, false}, {strict, 1, 100, true}, {strict, 1, 99, false}} {
		if err := c.table.CheckRejects(batch.Counts{Rows: c.rows, Rejected: c.rejected}); (err == nil) != c.allowed {
			t.Errorf("%d of %d: %v", c.rejected, c.rows, err)
		}
	}
}

func TestSkippedColumnsStayOutOfRejects(t *testing.T) {
	store := files{"a.csv": "id,ssn\n1,secret\nx,secret\n3,secret,secret\n"}
	r := expect(t, store, "on_unfit: reject, columns: {id: {type: int8}, ssn: {skip: true}}", "id:int8\n1")
	if len(r.rejects) != 2 || strings.Contains(strings.Join(r.rejects, ""), "secret") {
		t.Errorf("rejects: %q", r.rejects)
	}
}

func TestProposalKeepsEveryValue(t *testing.T) {
	store := files{"a.csv": "id,zip,phone,Unit Price,on,at,utc,ok,us,none,mixed\n" +
		"1,00450,+4930,\"1,200.5\",2024-01-31,2024-01-31 10:00,2024-01-31T10:00:00Z,yes,01/02/2024,,1\n" +
		"2,12000,+4931,3.25,2024-02-01,2024-01-31 11:30,2024-01-31T10:00:00Z,no,03/04/2024,,x\n"}
	r, err := describe(t, store, "")
	if err != nil {
		t.Fatal(err)
	}
	got, err := r.Propose(t.Context(), store.list()[0])
	want := `columns:
  id: {type: int64}
  "Unit Price": {type: "decimal(18,2)"}
  "on": {type: date}
  at: {type: timestamp_ntz}
  utc: {type: timestamp}
  ok: {type: boolean}
  us: {type: date} # needs read.date_order, and read.years_from for years of two digits
`
	if err != nil || got != want {
		t.Fatalf("%v\n%s", err, got)
	}
	var j job
	if err := yaml.NewDecoder(bytes.NewBufferString(got)).Decode(&j); err != nil || len(j.Columns) != 7 {
		t.Errorf("%v, %v", j, err)
	}
}
