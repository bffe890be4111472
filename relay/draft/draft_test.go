package draft_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"outflow/internal/yamlfile"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/draft"
	"outflow/relay/pipeline"
)

var (
	jobFields   = strings.Fields("name description from destination path format mode follow when every time day cron zone")
	entryFields = strings.Fields("as on_unfit key write watermark lookback deletes captured")
	fileFields  = strings.Fields(`match read_format encoding sheet range record decimal_mark date_order file_column quote marker delimiter header
		skip_rows skip_footer years_from null_values widths trim allow_missing_columns ignore_extra_columns`)
	texts = []string{
		"orders", "Orders", "a,b", " padded ", "two\nlines", "ends\n", "a\n\n  b\n\n", "cr\r\nlf", "\t", "<b>&amp;", `"q"`, "007", "1e3", "null", "~", "yes", "a: b", "# c", "- d",
		"${{ params.x }}", "é😀\u2028", "full", "incremental", "cdc", "merge", "detect", "30 4 * * *", "05 4 * * 3", "a/b", "%41", "*", "\\n", "\x00", "\u00a0", "a\n# b\n- c", "a\n---\nb",
	}
)

// fill gives values to a random part of all that a type has, so a setting that is added later is covered too.
func fill(random *rand.Rand, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(texts[random.IntN(len(texts))])
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(random.Int64N(30))
	case reflect.Float64:
		v.SetFloat(float64(random.IntN(100)) / 4)
	case reflect.Interface:
		v.Set(reflect.ValueOf([]any{json.Number("9007199254740993"), true, texts[random.IntN(len(texts))], []any{"a", []any{"b"}, map[string]any{}}}[random.IntN(4)]))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1+random.IntN(3), 3))
		for i := range v.Len() {
			fill(random, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 2 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(random, key)
			fill(random, value)
			v.SetMapIndex(key, value)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.CanSet() && field.Tag.Get("hidden") == "" && (field.Anonymous || random.IntN(3) > 0) {
				fill(random, value)
			}
		}
	}
}

func anyCopy(seed uint64) spec.Definition {
	job := new(spec.SavedCopy)
	fill(rand.New(rand.NewPCG(seed, 1)), reflect.ValueOf(job).Elem())
	if seed%2 == 0 {
		job.Files = nil
	} else {
		job.Tables = nil
	}
	return spec.Definition{Copy: job}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encoded(value any) string { return string(must(json.Marshal(value))) }

// untouched is every field as a browser sends it back.
func untouched(d *draft.Draft) url.Values {
	form := url.Values{}
	add := func(f draft.Field) {
		form.Set(f.Name, strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD").Replace(f.Value))
	}
	for _, kind := range jobFields {
		add(d.Field(kind))
	}
	for entry := range d.Job().Entries() {
		for _, kind := range slices.Concat(entryFields, fileFields) {
			add(d.EntryField(entry, kind))
		}
		for _, column := range texts[:12] {
			for _, kind := range []string{"copied", "rename", "type"} {
				add(d.ColumnField(entry, column, kind))
			}
		}
	}
	return form
}

func TestAnEditChangesOnlyItsOwnSetting(t *testing.T) {
	for seed := range uint64(300) {
		saved := anyCopy(seed)
		saved.Vars = map[string]any{"big": json.Number("9007199254740993")}
		d := must(draft.Decode(must(draft.Open(api.Definition{Definition: saved, AppliedAt: time.Now()})).Encode()))
		form := untouched(d)
		form.Set("description", "edited")
		if err := d.Apply(form); err != nil {
			t.Fatal(seed, err)
		}
		saved.Copy.Description = "edited"
		if got, want := encoded(d.Saving().Definitions[0]), encoded(saved); got != want {
			t.Fatalf("seed %d:\n%s\nwant\n%s", seed, got, want)
		}
	}
}

func TestNoFormBreaksADraft(t *testing.T) {
	for seed := range uint64(200) {
		random, d := rand.New(rand.NewPCG(seed, 2)), must(draft.Open(api.Definition{Definition: anyCopy(seed)}))
		form := untouched(d)
		for name := range form {
			form.Set(name, texts[random.IntN(len(texts))])
		}
		form["as/99"], form["as/-1"], form["type/0/%"], form["path"] = texts, texts, texts, nil
		_ = d.Apply(form) // most of it is wrong
		if _, err := draft.Decode(d.Encode()); err != nil {
			t.Fatal(seed, err)
		}
	}
}

func TestTheYAMLReadsBackAsTheSameCopy(t *testing.T) {
	for seed := range uint64(300) {
		want, got := anyCopy(seed), new(spec.SavedCopy)
		text := pipeline.YAML(&want)
		if err := yamlfile.Decode("job", []byte(text), got); err != nil || encoded(got) != encoded(want.Copy) {
			t.Fatalf("seed %d: %v\n%s\n%s\nwant\n%s", seed, err, text, encoded(got), encoded(want.Copy))
		}
	}
}

func opened(text string) *draft.Draft {
	job := new(spec.SavedCopy)
	must(0, yamlfile.Decode("job", []byte("name: j\nfrom: {agent: a, connection: c}\nto: {destination: lake}\n"+text), job))
	return must(draft.Open(api.Definition{Definition: spec.Definition{Copy: job}, AppliedAt: time.Now()}))
}

func TestFieldsChangeTheCopy(t *testing.T) {
	const incremental = "tables: [{name: t, mode: incremental, watermark: w, lookback: 1h, write: append}]"
	for _, c := range []struct{ before, form, after string }{
		{incremental, "mode=full", "tables: [{name: t}]"},
		{incremental, "watermark/0=(full)&lookback/0=2h", "tables: [{name: t}]"},
		{incremental, "mode=cdc&name=other", "tables: [{name: t, mode: cdc}]"},
		{"tables: [{name: t}]", "watermark/0=a%252Bb", "tables: [{name: t, mode: incremental, watermark: a+b}]"},
		{"follow: true\ntables: [{name: t, mode: cdc, write: history}]", "mode=full&follow=on", "tables: [{name: t}]"},
		{"tables: [{name: t, mode: cdc}]", "mode=full&follow=on", "tables: [{name: t}]"},
		{"defaults: {mode: incremental, watermark: w, write: append}\ntables: [{name: t}]", "mode=full",
			"defaults: {mode: incremental, watermark: w, write: append}\ntables: [{name: t, mode: full, write: overwrite}]"},
		{"tables: [{name: t, select: [a], columns: {B: {as: x}}}]", "copied/0/b=on&type/0/b=int32&copied/0/a=",
			"tables: [{name: t, select: [a, b], columns: {a: {skip: true}, B: {as: x, type: int32}}}]"},
		{"defaults: {columns: {a: {skip: true}}}\ntables: [{name: t}]", "copied/0/a=&copied/0/a=on", "defaults: {columns: {a: {skip: true}}}\ntables: [{name: t, columns: {a: {}}}]"},
		{"files: [{match: a}]", "header/0=false&skip_rows/0=0&widths/0=id:6, city:20@9&delimiter/0=+",
			"files: [{match: a, read: {header: false, skip_rows: 0, delimiter: ' ', fields: [{name: id, width: 6}, {name: city, width: 20, start: 9}]}}]"},
		{"triggers: [{window: 1d, start: '2027-01-01'}, {every: 5m, overlap: skip}]\ntables: [{name: t}]", "when=weekly&time=17:05&day=0&zone=Asia/Tokyo",
			"triggers: [{window: 1d, start: '2027-01-01'}, {schedule: 5 17 * * 0, zone: Asia/Tokyo, overlap: skip}]\ntables: [{name: t}]"},
		{"triggers: [{every: 5m}]\ntables: [{name: t}]", "when=hand", "tables: [{name: t}]"},
	} {
		d := opened(c.before)
		err := d.Apply(must(url.ParseQuery(c.form)))
		if got, want := encoded(d.Job()), encoded(opened(c.after).Job()); err != nil || got != want {
			t.Errorf("%s: %v\n%s\nwant\n%s", c.form, err, got, want)
		}
	}
}

func TestALookAtAnotherModeLosesNothing(t *testing.T) {
	const job = "tables: [{name: a, mode: incremental, watermark: w, lookback: 3d, max_lag: 1h, write: append}, {name: b, write: merge}]"
	d := opened(job)
	for _, mode := range []string{"cdc", "full", "incremental"} {
		must(0, d.Apply(url.Values{"mode": {mode}}))
		d = must(draft.Decode(d.Encode()))
	}
	if got := encoded(d.Job()); got != encoded(opened(job).Job()) {
		t.Error(got)
	}
}

func TestOnlyAWatermarkThatMissesNothingIsChosenUnasked(t *testing.T) {
	blind := api.ObstacleOf(errors.New("a standby"))
	for _, c := range []struct {
		best            api.Watermark
		unasked, trusts bool
	}{
		{api.Watermark{Finds: api.AllChanges, Lookback: "26h"}, true, true},
		{api.Watermark{Finds: api.AllChanges, Lookback: "1h", Unbound: blind}, false, true},
		{api.Watermark{Finds: api.LikelyChanges, Lookback: "1h"}, false, true},
		{api.Watermark{Finds: api.NewRows}, false, false},
	} {
		c.best.Column = "w"
		advice := api.TableAdvice{Columns: []api.PreviewColumn{{Name: "id"}, {Name: "w"}}, Key: []string{"id"}, Watermarks: []api.Watermark{c.best}}
		for trust, chosen := range map[bool]bool{false: c.unasked, true: c.trusts} {
			d := opened("tables: [{name: t, mode: incremental}]")
			d.Suggest(0, advice, trust)
			if got := d.Job().Tables[0]; (d.Problem(0, advice) == nil) != chosen || chosen && got.Lookback != c.best.Lookback {
				t.Errorf("%+v, trust %v: %+v", c.best, trust, got)
			}
		}
	}
}

func TestEntriesOfFilesGetFoldersOfTheirOwn(t *testing.T) {
	d := opened("")
	must(0, d.Add(true, draft.Siblings("in [1]/a.csv.gz"), "in/*.csv", "in/*.json", "in/*.csv"))
	if files := d.Job().Files; len(files) != 3 || files[0].Match != "in [[]1]/*.csv.gz" || files[1].As != "in" || files[2].As != "in_2" || d.Add(false, "t") == nil {
		t.Error(encoded(files))
	}
}

func TestChangedSettingsNameTheTablesToReload(t *testing.T) {
	const job = "tables: [{name: a, mode: incremental, watermark: w}, {name: b, mode: incremental, watermark: w}, {name: c}, {name: d}]"
	d := opened(job)
	must(0, d.Apply(must(url.ParseQuery("rename/0/x=y&lookback/1=1h&watermark/2=w&rename/3/x=y"))))
	if got := d.Reloads(&opened(job).Job().Copy); !slices.Equal(got, []string{"a", "c"}) {
		t.Error(got)
	}
}
