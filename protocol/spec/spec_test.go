package spec_test

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"outflow/internal/fault"
	"outflow/internal/yamlfile"
	"outflow/protocol/spec"
)

const head = "from: {agent: a, connection: c}\nto: {destination: lake}\n"

func parse(text string) (*spec.Copy, error) {
	request := new(spec.Copy)
	if err := yamlfile.Decode("job.yaml", []byte(text), request); err != nil {
		return nil, err
	}
	return request, request.Validate()
}

func TestValuesStayAsWritten(t *testing.T) {
	request, err := parse(head + `tables:
  - name: 2027
    as: 007
    select: [010, true]
    columns: {1.50: {as: 1e3}}
    where:
      - {column: a, op: "=", value: 00450}
      - {column: b, op: IN, value: [9007199254740993, 0.10, 2027-01-02, no, true]}
      - {column: c, op: is null}
      - {column: d, op: "=", value: ""}`)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"name":"2027","as":"007","select":["010","true"],"where":[{"column":"a","op":"=","value":["00450"]},` +
		`{"column":"b","op":"IN","value":["9007199254740993","0.10","2027-01-02","no","true"]},{"column":"c","op":"is null"},{"column":"d","op":"=","value":[""]}],"columns":{"1.50":{"as":"1e3"}}}`
	if got, _ := json.Marshal(request.Tables[0]); string(got) != want {
		t.Fatalf("got %s", got)
	}
	var condition spec.Condition
	if err := json.Unmarshal([]byte(`{"value": 9007199254740993}`), &condition); err != nil || condition.Value[0] != "9007199254740993" {
		t.Fatal(condition, err)
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := head + "tables:\n  - as: größe\n    query: |\n      select 1\n      from t\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{clean, windows, "\uFEFF" + windows, utf16, "---\n# note\n\n" + clean + "...\n"} {
		if request, err := parse(text); err != nil || request.Tables[0].As != "größe" || request.Tables[0].Query != "select 1\nfrom t\n" {
			t.Errorf("%q: %+v, %v", text, request, err)
		}
	}
}

func TestAWrongRequestNamesCauseAndRemedy(t *testing.T) {
	for text, words := range map[string]string{
		head + "tabels: []": "line 3: unknown key `tabels`\nDid you mean `tables`?",
		head + "tables:\n  - name: t\n    columns: {a: {tipe: int}}": "line 5: unknown key `tipe`\nDid you mean `type`?",
		head + "tables: [{name: t, write: apend}]":                   "Did you mean `append`?",
		head + "tables: [{name: t, as: ../x}]":                       "outside its destination",
		head + "tables: [{name: t, as: /etc}]":                       "outside its destination",
		head + `tables: [{name: t, as: 'a\..\b'}]`:                   "unusable part",
		head + "tables: [{name: t, as: t/_delta_log}]":               "unusable part",
		head + "tables: [{query: select 1}]":                         "Add `as: NAME`",
		head + "tables: [{name: a.b.c}]":                             "double quotes",
		head + "tables: [{name: t, name: u}]":                        "line 3",
		head + "tables:\n  - name: *":                                "quote text that starts with *",
		head + "tables:\n\t- name: t":                                "Indent with spaces",
		head + "tables: [{name: t, take_over: maybe}]":               "expected true or false",
		head + "tables: [{name: caf\xe9}]":                           "Save it as UTF-8",
		head + "tables: [{name: t}]\n---\n" + head:                   "more than one document",
		head: "List 1 to 10000",
		head + `tables: [{name: t, columns: {a: {type: "decimal(39,0)"}}}]`:        "precision is 1 to 38",
		head + `tables: [{name: t, where: [{column: a, op: "; drop", value: 1}]}]`: "unknown op",
		head + `tables: [{name: t, where: [{column: a, op: "=", value: null}]}]`:   "`is null`",
	} {
		if _, err := parse(text); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", strings.TrimPrefix(text, head), err, words)
		}
	}
}

func TestEveryNameCanBeSpelledAndLandsApartInsideItsPath(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 1)), []rune(`ab._"*? /\%é{}`)
	word := func() (text string) {
		for range 1 + random.IntN(4) {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		return text
	}
	request, folders := &spec.Copy{To: spec.To{Path: "in"}, Tables: []spec.Entry{{}}}, map[string]spec.Name{}
	for range 20_000 {
		name := spec.Name{Schema: word(), Table: word()}
		if pattern, err := spec.ParsePattern(name.String()); err != nil || pattern.Wild() || !pattern.Match(name) {
			t.Fatalf("%q is spelled %s: %v", name, name, err)
		}
		folder, err := request.Folder(0, name)
		if other, taken := folders[folder]; err != nil || taken && other != name || !filepath.IsLocal(folder) || strings.Count(folder, "/") != 2 {
			t.Fatalf("%q lands in %s, as does %q: %v", name, folder, other, err)
		}
		folders[folder] = name
	}
}

func TestWildcards(t *testing.T) {
	name := spec.Name{Schema: "sales", Table: "tmp_ordérs"}
	for text, want := range map[string]bool{"sales.*": true, "*": true, "*.tmp_*s": true, "s*s.*ord?rs": true, "*r": false, `sales."*"`: false, "Sales.*": false, "sale.*": false} {
		if pattern, _ := spec.ParsePattern(text); pattern.Match(name) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestAnAgentRefusesASettingFromANewerRelay(t *testing.T) {
	_, err := spec.DecodeTask([]byte(`{"copy": {"from": {"agent": "a", "connection": "c"}, "to": {"destination": "lake"}, "tables": [{"name": "t", "sample": 5}]}}`))
	if err == nil || !strings.Contains(err.Error(), "Upgrade the agent") {
		t.Fatal(err)
	}
}
