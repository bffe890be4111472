package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"outflow/protocol/api"
	"outflow/test/testenv"
)

// runSteps saves a pipeline with the given name and the rest of a definition, and runs it.
func (s *site) runSteps(name, rest string, flags ...string) api.Run {
	s.Helper()
	if result := s.Command("kind: pipeline\nname: "+name+"\n"+rest, "outflow", "apply", "-f", "-"); result.Status != 0 {
		s.Fatal(result.Err)
	}
	run, err := s.Outflow(append([]string{"run", name, "--json"}, flags...)...).Run()
	s.must(err)
	return run
}

// refusesSteps checks that a definition is not saved.
func (s *site) refusesSteps(rest string, words ...string) {
	s.Helper()
	result := s.Command("kind: pipeline\nname: refused\n"+rest, "outflow", "apply", "-f", "-")
	if s.mentions(result.Err, words...); result.Status != 2 {
		s.Fatalf("exit status %d: %s", result.Status, result.Err)
	}
}

func (s *site) ended(id string) (run api.Run) {
	s.Helper()
	testenv.Eventually(s.T, "the run ends", func() bool { run = s.show(id); return run.Status.Ended() })
	return run
}

func sqlStep(table, query, more string) string {
	return fmt.Sprintf("steps: [{name: one, sql: {query: %q, to: {destination: lake, path: %s}, %s}}]", query, table, more)
}

func TestASQLStepOverwritesAppendsAndMerges(t *testing.T) {
	s := newLoneRelay(t, withDuckDB(t, "", ""))
	const self = "inputs: {t: lake/gold/t}, "
	s.green(s.runSteps("p", sqlStep("gold/t", "select i as id, 'first' as word from range(2) t(i);", "")))
	s.green(s.runSteps("p", sqlStep("gold/t", "select max(id) + 1 as id, 'added' as word from t", self+"write: append")))
	s.green(s.runSteps("p", sqlStep("gold/t", "select id + 2 as id, 'merged' as word from t where id < 2", self+"write: merge, key: [id]")))
	rows := []string{"0|first", "1|first", "2|merged", "3|merged"}
	s.expect("gold/t", rows...)

	s.red(s.runSteps("p", sqlStep("gold/t", "select 1::bigint as id, word from t", self+"write: merge, key: [id]")), "id")
	s.red(s.runSteps("other", sqlStep("gold/t", "select 1 as id", "")), "fed by SQL in the pipeline p", "take_over")
	s.red(s.runSteps("p", sqlStep("gold/t", "select id // 2 as id, nullif(word, 'first') as word from t", self+
		"expect: [{unique: [id]}, {not_null: [id, word]}, {rows: {min: 5}}, {rows: {max: 3}}, {that: word = 'merged'}, {that: id in (select id from t)}]")),
		"unique id: rows share 2 of the values, such as (0)", "not_null word: it is NULL in 2", "fewer than 5", "more than 3", "word = 'merged': it is not true in 2", "Nothing was written")
	s.red(s.runSteps("p", sqlStep("gold/t", "from t", self+"expect: [{not_null: [wrod]}]")), "expect not_null wrod")
	s.red(s.runSteps("p", sqlStep("gold/t", "from read_text('"+filepath.Join(s.Relay.Dir, "client.yaml")+"')", "")), "reads only its inputs")
	s.expect("gold/t", rows...)

	s.green(s.runSteps("other", sqlStep("gold/t", "select word, id from t", self+"take_over: true, partition_by: [word], expect: [{unique: [id, word]}, {rows: {min: 4, max: 4}}]")))
	s.expect("gold/t", "first|0", "first|1", "merged|2", "merged|3")
	s.exits(0, "lineage lake/gold/t", "<- lake/gold/t  (sql other.one)")
	s.green(s.runSteps("other", sqlStep("gold/t", "from t where false", self)))
	s.expect("gold/t")

	s.refusesSteps(sqlStep("gold/t", "select 1", "write: merge"), "`key`")
	s.refusesSteps(sqlStep("gold/t", "select 1", "inputs: {t: lkae/t}"), "Did you mean `lake`?")
	s.refusesSteps(sqlStep("gold/t", "select 1", "expect: [{unique: [a], not_null: [a]}]"), "exactly one")
}

func TestASQLStepLandsExactValuesOrNone(t *testing.T) {
	s := newLoneRelay(t, withDuckDB(t, "", ""))
	cases := [][3]string{
		{"(select sum(9223372036854775807) from range(3))", "decimal128(38, 0)", "27670116110564327421"},
		{"18446744073709551615::ubigint", "decimal128(20, 0)", "18446744073709551615"},
		{"255::utinyint", "int16", "255"},
		{"0.12345678901234567890::decimal(38,20)", "decimal128(38, 20)", "0.12345678901234567890"},
		{"interval '1 month 1 microsecond'", "string", "1 month 00:00:00.000001"},
		{"timetz '12:00:00+02'", "string", "12:00:00+02"},
		{"timestamptz '2027-03-28 02:30:00.000001+01'", "timestamp[us, tz=UTC]", "2027-03-28 01:30:00.000001Z"},
		{"timestamptz '2027-01-01 01:00:00Z'::date", "date32[day]", "2027-01-01"},
		{"timestamp_s '1500-01-01 00:00:01'", "timestamp[us]", "1500-01-01 00:00:01"},
		{"''", "string", ""},
		{"' 007 '", "string", " 007 "},
		{"'b)'::enum('a', 'b)')", "string", "b)"},
		{"[9007199254740993::hugeint, null]", "list<element: decimal128(38, 0)>", `["9007199254740993", null]`},
	}
	var columns, types, values []string
	for i, c := range cases {
		columns, types, values = append(columns, fmt.Sprintf("%s as c%d", c[0], i)), append(types, c[1]), append(values, c[2])
	}
	s.green(s.runSteps("p", sqlStep("t", "select "+strings.Join(columns, ", "), "")))
	if got := testenv.Read(t, "deltalake", s.Lake("t")).Types; !slices.Equal(got, types) {
		t.Errorf("the types are %q", got)
	}
	s.queried(`select s."a ""b".h, m[1] from (select {'a "b': {h: 9007199254740993::hugeint}} s, map{1: interval 1 day} m)`, "9007199254740993|1 day")
	for expression, want := range map[string]string{
		"date 'infinity'": "cannot hold infinity", "[{'a b': map{1: [timestamp '-infinity']}}]": "cannot hold infinity",
		"union_value(n := 1)": "no table can hold exactly", "row(1, 2)": "name every member", "170141183460469231731687303715884105727::hugeint": "DECIMAL(38,0)",
	} {
		s.red(s.runSteps("p", sqlStep("t", "select "+expression+" as c", "")), want)
	}
	s.expect("t", strings.Join(values, "|"))
}

func TestExpressionsReachSQLAsData(t *testing.T) {
	s := newLoneRelay(t, withDuckDB(t, "", ""))
	const text = "O'Hara\"); --\n.print é ${{ 1 }}"
	s.green(s.runSteps("p", "parameters: {word: {type: text}, day: '2027-01-02', ids: [1, 3], column: 'a\"b'}\n"+sqlStep("t",
		"select ${{ params.word }} as ${{ name(params.column) }}, i from range(5) t(i) where i in (${{ params.ids }}) and date '2027-01-01' + i::int > ${{ params.day }}",
		`expect: [{that: "${{ name(params.column) }} = ${{ params.word }}"}]`), "--param", "word="+text))
	s.expect("t", text+"|3")
}

func TestASQLStepAppendsOnceAcrossKills(t *testing.T) {
	s := newLoneRelay(t, withDuckDB(t, "", ""))
	const rows = 600_000
	var before int
	staged := func() bool { return len(s.parts("t")) > before }
	for round, moment := range []func() bool{
		func() bool {
			found, _ := os.ReadDir(filepath.Join(s.Relay.Dir, "sql"))
			return len(found) > 0 || staged()
		},
		staged,
		func() bool { _, err := os.Stat(s.Lake("t/_delta_log/00000000000000000002.json")); return err == nil },
	} {
		before = len(s.parts("t"))
		run := s.runSteps("p", sqlStep("t", fmt.Sprintf("select %d as round, i from range(%d) t(i)", round, rows), "write: append"), "--detach")
		testenv.Eventually(t, "the step is under way", moment)
		s.Relay.Kill()
		s.must(s.Relay.Start())
		s.green(s.ended(run.ID))
	}
	s.queried(`select round, count(*), count(distinct i) from "lake/t" group by all`, "0|600000|600000", "1|600000|600000", "2|600000|600000")
	if left, _ := os.ReadDir(filepath.Join(s.Relay.Dir, "sql")); len(left) > 0 {
		t.Fatalf("%v are left", left)
	}
}
