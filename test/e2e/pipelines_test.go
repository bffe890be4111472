package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"outflow/protocol/api"
	"outflow/test/testenv"
)

const fromDB = "from: {agent: plant, connection: db}"

// folder writes files, given as name and text in turn.
func (s *site) folder(files ...string) string {
	dir := s.TempDir()
	for i := 0; i < len(files); i += 2 {
		s.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, files[i])), 0o700))
		s.must(os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

// save applies definitions together.
func (s *site) save(definitions ...string) {
	s.Helper()
	var files []string
	for i, definition := range definitions {
		files = append(files, fmt.Sprint(i, ".yaml"), definition)
	}
	s.exits(0, "apply -f "+s.folder(files...))
}

// runs gives a command line that reports a run.
func (s *site) runs(args ...string) api.Run {
	s.Helper()
	run, err := s.Outflow(append(args, "--json")...).Run()
	s.must(err)
	return run
}

func (s *site) stepsAre(run api.Run, want string) {
	s.Helper()
	var steps []string
	for _, step := range run.Steps {
		steps = append(steps, fmt.Sprint(step.Name, " ", step.Status, " ", step.Attempts))
	}
	if got := string(run.Status) + ": " + strings.Join(steps, ", "); got != want {
		s.Fatalf("got  %s\nwant %s\n%s", got, want, run.Error)
	}
}

func TestAFolderIsAppliedTogetherOrNotAtAll(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id int PRIMARY KEY, region text); INSERT INTO t VALUES (1, 'EU'), (2, 'US'), (3, '007')")
	job := `kind: copy
name: orders
parameters: {region: EU}
from: {agent: "${{ vars.agent }}", connection: db}
to: {destination: lake, path: "${{ vars.zone }}"}
tables:
  - name: t
    as: t
    where: [{column: region, op: "=", value: "${{ params.region }}"}]
`
	nightly := "kind: pipeline\nname: nightly\nsteps:\n  - {name: bronze, copy: orders, with: {region: 007}}\n  - {name: check, after: bronze, verify: orders, with: {region: 007}}\n"
	files := []string{"orders.yaml", job, "more/nightly.yml", nightly, "dev.yaml", "agent: plant\nzone: dev", "prod.yaml", "agent: plant\nzone: prod"}
	dir := s.folder(files...)
	dev, prod := " -f "+dir+" --vars "+dir+"/dev.yaml", " -f "+dir+" --vars "+dir+"/prod.yaml"
	s.exits(2, "validate -f "+dir, "orders.yaml", "vars.agent", "--vars")
	s.exits(0, "validate"+dev, "copy orders: valid", "pipeline nightly: valid")

	wrong := s.folder(append(files, "z.yaml", "name: z\n"+fromDB+"\nto: {destination: lak}\ntables: [{name: t}]")...)
	s.exits(2, "apply -f "+wrong+" --vars "+dir+"/dev.yaml", "z: ", "`lake`")
	s.exits(2, "apply -f "+dir+"/more", "nightly: step bronze", `"orders"`)
	s.exits(2, "get orders", "no saved copy")

	s.exits(0, "apply"+dev, "copy orders: created")
	s.exits(0, "apply"+dev, "copy orders: unchanged", "pipeline nightly: unchanged")
	s.exits(0, "diff --exit-code"+dev)
	s.exits(1, "diff --exit-code"+prod, "-  path: dev", "+  path: prod")
	s.green(s.runs("run", "orders"))
	s.expect("dev/t", "1|EU")
	s.exits(0, "verify orders", "same")
	s.exits(0, "apply"+prod, "copy orders: changed")
	once := s.green(s.runs("run", "orders", "-p", "region=US", "--idempotency-key", "k"))
	if again := s.runs("run", "orders", "--idempotency-key", "k"); again.ID != once.ID || once.Version != 2 {
		s.Fatalf("%+v and %+v", once, again)
	}
	s.expect("prod/t", "2|US")
	s.stepsAre(s.runs("run", "nightly"), "succeeded: bronze succeeded 1, check succeeded 1")
	s.expect("prod/t", "3|007")
	s.exits(0, "runs list", "nightly", "(pipeline)")
	s.exits(2, "run orders -p regin=US", "`region`")
	s.exits(2, "run nightly --reload t", "is a pipeline")
	s.green(s.runs("run", "-f", dir+"/orders.yaml", "--vars", dir+"/dev.yaml", "-p", "region=US"))
	s.expect("dev/t", "2|US")

	printed := s.folder("a.yaml", s.exits(0, "get orders").Out, "b.yaml", s.exits(0, "get nightly").Out)
	s.exits(0, "diff --exit-code -f "+printed)
	s.exits(0, "pause orders")
	s.exits(0, "apply"+dev)
	s.exits(0, "get", "paused")
	s.exits(0, "resume orders", "active")
	s.exits(2, "delete orders", "nightly: step bronze: it uses orders")
	s.exits(0, "delete orders nightly", "copy orders: deleted")
	s.exits(2, "run nightly")
}

func TestAControlTableDrivesCopiesAndItsValuesStayData(t *testing.T) {
	onEach(t, engines, func(s *site) {
		s.configure("queries: true", "")
		odd, quote := "it's \\ \"x\" ] -- é", `"`
		spelled := strings.ReplaceAll(odd, "'", "''")
		if s.db.Engine == testenv.MySQL || s.db.Engine == testenv.MariaDB {
			spelled, quote = strings.ReplaceAll(spelled, `\`, `\\`), "`"
		}
		s.db.Do(fmt.Sprintf(`CREATE TABLE %[1]sa; b%[1]s (id int, note varchar(40), at timestamp NULL); CREATE TABLE control (n int, tab varchar(40), note varchar(40), live boolean);
			INSERT INTO %[1]sa; b%[1]s VALUES (1, '%[2]s', '2027-01-02 10:00:00'), (2, 'plain', '2027-01-02 10:00:00'), (3, 'plain', '2027-01-01 10:00:00');
			INSERT INTO control VALUES (1, 'a; b', '%[2]s', true), (2, 'a; b', 'plain', true), (3, 'a; b', 'x'' OR ''1''=''1', true), (4, 'gone', '', false)`, quote, spelled))
		s.save(`kind: pipeline
name: driven
parameters: {since: {type: time}}
outputs: {rows: "${{ sum(map(steps.load.outputs.results, .one.outputs.rows_written)) }}", ids: "${{ steps.ids.outputs.first.n }}"}
steps:
  - name: list
    lookup: {` + fromDB + `, table: control, where: [{column: live, op: "=", value: true}]}
  - name: ids
    after: list
    lookup:
      ` + fromDB + `
      query: select count(*) as n from control where n in (${{ map(steps.list.outputs.rows, .n) }}) and n > 0-${{ -1 }} and live = ${{ true }}
  - name: load
    after: list
    for_each:
      items: ${{ steps.list.outputs.rows }}
      steps:
        - name: one
          copy:
            ` + fromDB + `
            to: {destination: lake}
            tables:
              - as: out${{ item.n }}
                query: select id from ${{ name(item.tab) }} where note = ${{ item.note }} and at >= ${{ params.since }}
`)
		run := s.green(s.runs("run", "driven", "-p", "since=2027-01-02T10:30:00+01:00"))
		if got := fmt.Sprint(run.Outputs); got != "map[ids:2 rows:2]" {
			s.Fatal(got)
		}
		s.expect("out1", "1")
		s.expect("out2", "2")
	})
}

func TestALookupHeedsTheSitesRules(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do(`CREATE TABLE t (id int, iban text, note text); CREATE TABLE u (id int); INSERT INTO t VALUES (9007199254740993, 'DE1', hex(zeroblob(200)));
		CREATE TABLE many AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <= 10000) SELECT i FROM n`)
	share := s.folder("control.csv", "tab,mode\norders,full\n")
	s.must(s.agent.Configure(s.settings("allow: [t, many], hide: [t.iban]", "") + fmt.Sprintf("  share: {url: %q}\n", "file://"+share)))
	look := func(what string) string {
		file := s.folder("p.yaml", "steps: [{name: l, lookup: {"+what+"}}]")
		result := s.Outflow("run", "-f", file+"/p.yaml", "--json")
		return result.Out + result.Err
	}
	if got := look(fromDB + ", table: t"); strings.Contains(got, "DE1") || !strings.Contains(got, `"id": 9007199254740993`) || !strings.Contains(got, strings.Repeat("0", 400)) {
		s.Fatal(got)
	}
	s.mentions(look(fromDB+", table: t, where: [{column: iban, op: '=', value: DE1}]"), `"failed"`, "iban")
	s.mentions(look(fromDB+", table: u"), `"failed"`)
	s.mentions(look(fromDB+", query: select 1"), `"failed"`, "queries")
	s.mentions(look(fromDB+", table: many"), "at most 10000 rows")
	s.mentions(look("from: {agent: plant, connection: share}, file: control.csv"), `"tab": "orders"`)
}

func TestARetryCopiesOnlyTheTablesThatFailed(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE a1 (id int, note text); CREATE TABLE a2 (id int); INSERT INTO a1 VALUES (1, 'n'); INSERT INTO a2 VALUES ('x')")
	s.save("name: job\nparameters: {to: own}\n"+fromDB+"\nto: {destination: lake, path: '${{ params.to }}'}\ntables: [{name: 'a*', as: '{table}', write: append, columns: {note: {skip: true}}}]",
		"kind: pipeline\nname: inner\nsteps: [{name: load, copy: job, with: {to: piped}}]\noutputs: {rows: '${{ steps.load.outputs.rows_written }}'}",
		"kind: pipeline\nname: outer\nsteps: [{name: inner, pipeline: inner}]\noutputs: {rows: '${{ steps.inner.outputs.rows }}'}")
	alone, piped := s.runs("run", "job"), s.runs("run", "outer")
	s.stepsAre(piped, "failed: inner failed 1")
	s.exits(0, "runs show "+piped.ID, "inner: step load: ", "a2")
	s.exits(2, "runs retry "+piped.Steps[0].Run, "is a step of run "+piped.ID)

	s.db.Do("UPDATE a2 SET id = 2")
	s.save("name: job\nparameters: {to: own}\n" + fromDB + "\nto: {destination: lake}\ntables: [{name: changed}]") // which the runs do not see
	again := s.green(s.runs("runs", "retry", alone.ID))
	s.exits(2, "runs retry "+alone.ID, again.ID)
	piped = s.runs("runs", "retry", piped.ID)
	if s.stepsAre(piped, "succeeded: inner succeeded 2"); fmt.Sprint(piped.Outputs["rows"]) != "2" {
		s.Fatal(piped.Outputs)
	}
	s.exits(2, "runs retry "+piped.ID, "is succeeded")
	for _, folder := range []string{"own", "piped"} {
		s.expect(folder+"/a1", "1")
		s.expect(folder+"/a2", "2")
	}
}

func TestAPipelineSurvivesKillsOfTheRelay(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	const items = 24
	s.numbered(items)
	appending := func(path string) string {
		return "{" + fromDB + ", to: {destination: lake}, tables: [{name: t, as: " + path + ", write: append, select: id, where: [{column: id, op: '=', value: '${{ item.id }}'}]}]}"
	}
	s.save("kind: pipeline\nname: inner\nparameters: {rows: {type: list}}\nsteps: [{name: each, for_each: {items: '${{ params.rows }}', parallel: 1, steps: [{name: c, copy: "+appending("second")+"}]}}]",
		`kind: pipeline
name: long
steps:
  - {name: list, lookup: {`+fromDB+`, table: t, select: id}}
  - {name: first, after: list, for_each: {items: "${{ steps.list.outputs.rows }}", parallel: 2, steps: [{name: c, copy: `+appending("first")+`}]}}
  - {name: second, after: first, pipeline: inner, with: {rows: "${{ steps.list.outputs.rows }}"}}
`)
	id, kills := s.runs("run", "long", "--detach").ID, 0
	commits := func() int {
		versions, _ := filepath.Glob(s.Lake("*/_delta_log/*.json"))
		return len(versions)
	}
	for next := 0; next < 2*items; next = commits() + 4 {
		for deadline := time.Now().Add(time.Minute); commits() < next; time.Sleep(time.Duration(1+kills) * time.Millisecond) {
			if time.Now().After(deadline) {
				s.Fatalf("no progress: %+v", s.show(id))
			}
		}
		s.Relay.Kill()
		s.must(s.Relay.Start())
		kills++
	}
	run := s.green(s.show(id, "--wait"))
	for _, step := range append(run.Steps, s.show(run.Steps[len(run.Steps)-1].Run).Steps...) {
		if step.Attempts != 1 {
			s.Errorf("%+v", step)
		}
	}
	var want []string
	for i := range items {
		want = append(want, fmt.Sprint(i+1))
	}
	s.expect("first", want...)
	s.expect("second", want...)
	s.Log("kills:", kills)
}

func TestCancellingAPipelineStopsItsCopiesAndLetsTheNextRunStart(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.numbered(1)
	s.save("name: job\nconcurrency: 1\n"+fromDB+"\nto: {destination: lake}\ntables: [{name: t}]",
		"kind: pipeline\nname: p\nconcurrency: 1\nsteps: [{name: a, copy: job}, {name: b, after: {a: completed}, copy: job}]")
	s.agent.Kill()
	first, second, third := s.runs("run", "p", "--detach"), s.runs("run", "p", "--detach"), s.runs("run", "p", "--detach")
	s.mentions(second.WaitingFor, "earlier runs of p")
	s.must(testenv.Await(time.Minute, func() error {
		if first = s.show(first.ID); len(first.Steps) == 0 || first.Steps[0].Run == "" {
			return errors.New("the copy has not started")
		}
		return nil
	}))
	job := s.runs("run", "job", "--detach")
	s.mentions(job.WaitingFor, "earlier runs of job")
	s.stepsAre(s.runs("runs", "cancel", second.ID), "cancelled: ")
	s.runs("runs", "cancel", first.ID)
	s.stepsAre(s.show(first.ID, "--wait"), "cancelled: a cancelled 1, b cancelled 0")
	s.stepsAre(s.show(first.Steps[0].Run), "cancelled: ")
	s.must(s.agent.Start())
	s.green(s.show(third.ID, "--wait"))
	s.green(s.show(job.ID, "--wait"))
}

func TestDeletingADefinitionRemovesItsReplicationSlot(t *testing.T) {
	s := newCaptureSite(t, testenv.Postgres)
	s.numbered(3)
	capture := func(path string) string {
		return fromDB + ", to: {destination: lake, path: " + path + "}, tables: [{name: t, mode: cdc}]"
	}
	slots := func(want int) {
		s.Helper()
		if listed := s.exits(0, "capture list plant/db").Out; strings.Count(listed, "outflow_") != want {
			s.Fatalf("want %d slots:\n%s", want, listed)
		}
	}
	s.save("{name: old, "+capture("a")+"}", "{name: renamed, interval: 200ms, "+capture("a")+"}", "{name: piped, steps: [{name: c, copy: {"+capture("b")+"}}]}")
	for _, name := range []string{"old", "renamed", "piped"} {
		s.green(s.runs("run", name))
	}
	slots(2)
	s.exits(0, "delete old")
	slots(2)
	s.exits(0, "delete piped", "Removed the feed outflow_piped")
	slots(1)

	following := s.runs("run", "renamed", "--follow", "--detach")
	s.must(testenv.Await(time.Minute, func() error {
		if !strings.Contains(s.exits(0, "capture list plant/db --json").Out, `"active": true`) {
			return errors.New("the slot is not being read")
		}
		return nil
	}))
	s.exits(0, "delete renamed", "Removed the feed outflow_old")
	slots(0)
	s.stepsAre(s.show(following.ID), "cancelled: ")
}
