package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"outflow/protocol/api"
	"outflow/test/testenv"
	"outflow/test/testenv/browser"
)

// hostile would raise an alert, and add an element, wherever it were taken for markup.
const hostile = `<img id=x src=x onerror=alert(1)>"'&`

// wizardTab waits for the form's answer after each action.
type wizardTab struct {
	*browser.Tab
	*testing.T
}

func (s *site) wizard(query string) wizardTab {
	s.Helper()
	w := wizardTab{s.browse("admin"), s.T}
	w.Go(s.address("/wizard" + query))
	return w
}

func (w wizardTab) settle(texts ...string) {
	w.Helper()
	wanted, _ := json.Marshal(append([]string{}, texts...))
	if w.Until(`!document.querySelector("#wizard[aria-busy]") && `+string(wanted)+`.every(text => document.body.innerText.includes(text)) &&
		(document.getElementById("x") ? "markup" : "text")`) != "text" {
		w.Fatal("a name became an element")
	}
}

func (w wizardTab) press(label string, texts ...string) {
	w.Helper()
	w.Press(label)
	w.settle(texts...)
}

func (w wizardTab) choose(name, value string, texts ...string) {
	w.Helper()
	w.Click(fmt.Sprintf("[name=%q][value=%q]", name, value))
	w.settle(texts...)
}

func (w wizardTab) fill(name, value string, texts ...string) {
	w.Helper()
	w.Fill(fmt.Sprintf("[name=%q]", name), value)
	w.settle(texts...)
}

func (w wizardTab) has(name, want string) {
	w.Helper()
	if got := w.Eval(fmt.Sprintf("document.getElementsByName(%q)[0].value", name)); got != want {
		w.Fatalf("%s is %q, want %q", name, got, want)
	}
}

// run presses a button that starts a run, and waits for the run.
func (w wizardTab) run(s *site, label string) {
	w.Helper()
	w.Press(label)
	id := w.Until(`location.pathname.startsWith("/runs/") && location.pathname.slice(6)`)
	s.must(testenv.Await(time.Minute, func() error {
		if run := s.show(id); !run.Status.Ended() {
			return fmt.Errorf("the run is %s", run.Status)
		}
		return nil
	}))
	s.green(s.show(id))
}

func (s *site) savedJob(name string) api.Definition {
	s.Helper()
	return reported[api.Definition](s, "get "+name)
}

func (s *site) saveJob(job string) {
	s.Helper()
	if result := s.Command(job, "outflow", "apply", "-f", "-"); result.Status != 0 {
		s.Fatal(result.Err)
	}
}

const touchFunction = `CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;`

func TestTheWizardMakesAScheduledIncrementalCopyOfADatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Postgres)
	quoted := `"` + strings.ReplaceAll(hostile, `"`, `""`) + `"`
	s.db.Do(touchFunction + `CREATE SCHEMA sales;
		CREATE TABLE sales.orders (id serial PRIMARY KEY, created_at timestamptz DEFAULT now(), customer text, total numeric, iban text, updated_at timestamptz NOT NULL DEFAULT now());
		CREATE TRIGGER touch BEFORE UPDATE ON sales.orders FOR EACH ROW EXECUTE FUNCTION touch();
		INSERT INTO sales.orders (customer, total, iban) VALUES ('Ada', 12.5, 'secret'), ('Bo', 7, 'secret');
		CREATE TABLE sales.customers (id int PRIMARY KEY, name text, last_modified timestamptz);
		INSERT INTO sales.customers VALUES (1, 'Ada', now());
		CREATE TABLE sales.` + quoted + ` (` + quoted + ` text);
		DO $$ BEGIN FOR n IN 10..40 LOOP EXECUTE 'CREATE TABLE archive_' || n || ' (id int)'; END LOOP; END $$`)
	s.db.Do(`INSERT INTO sales.`+quoted+` VALUES ($1)`, hostile)
	s.configure("hide: [sales.orders.iban]", "")

	w := s.wizard("")
	w.Go(s.address("/jobs"))
	w.Shot("jobs-empty")
	w.press("New copy", "Name the job")
	w.press("Next", "the job has no name")
	w.fill("name", hostile)
	w.press("Next", "is not a valid job name", "onerror")
	w.fill("name", "erp-orders")
	w.Shot("wizard-1-name")
	w.Keys("\r")
	w.settle("Choose where the data is")
	w.choose("from", "plant/db")
	w.Shot("wizard-2-connection")

	w.press("Next", "1–15 of 34")
	w.press("Next", "nothing is chosen")
	w.choose("pick", "public.archive_10", "Chosen: 1")
	w.press("Next page", "16–30 of 34", "Chosen: 1")
	w.press("Remove", "Chosen: 0")
	w.fill("search", "SALES", "sales.orders")
	w.choose("pick", "sales.orders", "Chosen: 1")
	w.press("Choose all 3", "Chosen: 3")
	w.choose("do", "preview:"+url.QueryEscape("sales."+quoted), "First rows of", hostile)
	w.choose("do", "preview:sales.orders", "First rows of sales.orders", "Ada")
	if strings.Contains(w.Eval("document.body.innerHTML"), "iban") {
		t.Error("the preview names a hidden column")
	}
	w.Shot("wizard-3-data")

	w.press("Next", "Choose where it lands")
	w.fill("path", "../out")
	w.press("Next", "could lead outside")
	w.Eval("history.back()")
	w.settle("Choose what to copy", "Chosen: 3")
	w.press("Next", "Choose where it lands")
	w.fill("path", "bronze")
	w.Shot("wizard-4-destination")

	w.press("Next", "Map tables and columns", "created_at")
	w.fill("as/0", "orders")
	w.fill("rename/0/total", "total_eur")
	w.fill("type/0/total", "decimal(18,2)")
	w.choose("copied/0/created_at", "on")
	w.choose("copied/0/updated_at", "on")
	w.Shot("wizard-5-mapping")
	w.fill("entry", "1", hostile)
	w.fill("as/1", "orders")
	w.press("Next", "would both land in bronze/orders")
	w.fill("as/1", "odd")

	w.press("Next", "Choose what each run copies", "Not available")
	w.choose("mode", "cdc", "does not allow change capture", "cdc: true")
	w.press("Next", "Choose what each run copies", "does not allow change capture")
	w.choose("mode", "incremental", "finds every new and changed row", "last_modified is the likely watermark")
	w.has("watermark/0", "updated_at")
	w.has("watermark/2", "")
	w.Shot("wizard-6-mode")
	w.press("Next", "no watermark is chosen")
	w.choose("do", "trust", "Each run looks back 1h")
	w.choose("do", "rest")

	w.press("Next", "Choose when it runs")
	w.choose("when", "weekly")
	w.fill("time", "03:30")
	w.fill("zone", "Europe/Paris", "03:30 CE")
	w.Shot("wizard-7-schedule")
	w.press("Next", "Review and save", "Every Monday at 03:30 Europe/Paris")
	w.Eval("window.leaving = true, location.reload()")
	w.settle("Review and save", "watermark: updated_at")
	w.Shot("wizard-8-review")
	file := w.Text(".code pre")
	w.run(s, "Save and run")
	s.expect("bronze/orders", "1|Ada|12.50", "2|Bo|7.00")
	s.expect("bronze/odd", hostile)
	s.mentions(s.Command(file, "outflow", "apply", "-f", "-").Out, "erp-orders: unchanged")
	s.mentions(s.exits(0, "triggers list").Out, "30 3 * * 1")

	s.db.Do(`UPDATE sales.orders SET total = 99 WHERE id = 1; INSERT INTO sales.orders (customer, total) VALUES ('Cy', 1)`)
	w.Go(s.address("/jobs"))
	w.run(s, "Run now")
	s.expect("bronze/orders", "1|Ada|99.00", "2|Bo|7.00", "3|Cy|1.00")
	w.Go(s.address("/jobs/erp-orders"))
	w.settle("Monthly estimate", "the mean of its latest runs", hostile[:20])
	w.Shot("job")
	w.press("Tables and cursors", "Rows with updated_at from 20")
	w.Shot("job-cursors")

	// A changed column stops the table, so the review offers to load it again.
	w.press("Edit", "Edit erp-orders")
	w.press("Mapping", "Map tables and columns")
	w.has("rename/0/total", "total_eur")
	w.choose("copied/0/customer", "on")
	w.press("Mode", "Choose what each run copies")
	w.has("watermark/2", "last_modified")
	w.press("Review", "What saving changes", "loaded afresh")
	w.Shot("wizard-edit")
	w.Click("[name=reload]")
	w.run(s, "Save and run")
	s.expect("bronze/orders", "1|99.00", "2|7.00", "3|1.00")
	s.mentions(s.exits(0, "audit --json").Out, "preview-table", "sales.orders", "apply-definitions", "run-definition")
}

func TestTheWizardMakesAnIncrementalCopyOfAShare(t *testing.T) {
	t.Parallel()
	server, password := testenv.Samba(t), filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(password, []byte(testenv.SharePassword), 0o600); err != nil {
		t.Fatal(err)
	}
	s := newShareSite(t, server.Dir, fmt.Sprintf("url: %q, password: {file: %q}, domain: %s", server.URL, password, testenv.ShareDomain))
	const fileWithMarkup = "&lt;b&gt; [1] ' onfocus=alert(1) autofocus '" // SMB has no names with angle brackets
	s.put("exports/jan.csv", "code;price;day;<b id=x>\n00450;1.234,50;01.02.2027;caf\xe9\n00451;7,25;03.02.2027;<b id=x>\n")
	s.put("other/"+fileWithMarkup+".csv", "a,b\n1,2\n")

	w := s.wizard("?from=plant/db")
	w.fill("name", "prices")
	w.press("Next", "Choose where the data is")
	w.press("Next", "exports/jan.csv", fileWithMarkup)
	w.Click("tbody tr:last-child [value^=preview]")
	w.settle("First rows of other/" + fileWithMarkup)
	w.fill("search", "missing/", "missing")
	w.fill("search", "exports/", "exports/jan.csv")
	w.press("All like it", "exports/*.csv")
	w.Shot("wizard-files-data")
	w.press("Next", "Files as they are")
	w.press("Next", "How the files are read", "UTF-8")
	w.Shot("wizard-files-unreadable")
	w.fill("encoding/0", "windows-1252", "café", "Proposed: decimal(18,2)", "once you set a date order")
	w.fill("date_order/0", "dmy")
	w.Shot("wizard-files-mapping")
	w.press("Use the proposed types")
	w.has("type/0/code", "")
	w.has("type/0/day", "date")
	w.press("Next", "New and changed files")
	w.choose("mode", "incremental")
	w.Shot("wizard-files-mode")
	w.press("Next", "Choose when it runs")
	w.choose("when", "every")
	w.fill("every", "soon")
	w.press("Next", "Choose when it runs", "soon")
	w.fill("every", "1mo")
	w.press("Next", "Every 1mo")
	w.run(s.site, "Save and run")
	first := []string{"00450|1234.50|2027-02-01|café", "00451|7.25|2027-02-03|<b id=x>"}
	s.expect("prices/exports", first...)

	s.put("exports/feb.csv", "code;price;day;<b id=x>\n00452;2,00;04.03.2027;x\n")
	w.Go(s.address("/wizard?job=prices"))
	w.press("Mapping", "How the files are read")
	w.has("encoding/0", "windows-1252")
	w.press("Review", "Nothing differs")
	w.run(s.site, "Save and run")
	s.expect("prices/exports", append(first, "00452|2.00|2027-03-04|x")...)
}

const handWritten = `kind: copy
name: by-hand
description: "Two\nlines"
parameters: {region: EU, big: 9007199254740993}
concurrency: 2
stale_after: 30h
triggers: [{window: 1mo, start: 2100-01-01}, {schedule: "07 4 * * *", overlap: skip, missed: none, start: 2100-01-01}]
from: {agent: plant, connection: db}
to: {destination: lake, path: "p/${{ params.region }}", compression: snappy, file_size: 8MiB}
defaults: {mode: incremental, watermark: at, max_lag: 2h, add_columns: {site: lyon}, columns: {NOTE: {as: remark}}}
exclude: [tmp_*]
tables:
  - {name: a, select: [id, note], where: [{column: id, op: in, value: [007, 2]}], partition_by: [site], key: [id], deletes: detect}
  - {name: "b*", mode: full, take_over: true, schema: strict}
  - {query: select 1, as: one, mode: full}
`

func TestTheWizardKeepsWhatItDoesNotShowAndWhatOthersSaved(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE a (id INTEGER PRIMARY KEY, note TEXT, other TEXT, at DATETIME)")
	s.saveJob(handWritten)
	before := s.exits(0, "get by-hand").Out

	w := s.wizard("?job=by-hand")
	for _, title := range []string{"where the data is", "what to copy", "where it lands", "Map tables", "what each run", "when it runs", "Review and save"} {
		if w.press("Next", title); title == "Map tables" {
			w.fill("entry", "1", "known only when it runs")
			w.fill("entry", "2")
		}
	}
	w.Press("Save")
	w.Await("Run with parameters")
	if after := s.exits(0, "get by-hand").Out; after != before || s.savedJob("by-hand").Version != 1 {
		t.Fatalf("%s\nbecame\n%s", before, after)
	}

	w.press("Edit")
	w.fill("description", "mine")
	w.press("Review", "What saving changes")
	s.saveJob(strings.Replace(handWritten, "concurrency: 2", "concurrency: 3", 1))
	w.press("Save", "nothing was saved", "saved version 2", "-concurrency: 3")
	w.Shot("wizard-conflict")
	w.Click("[name=replace]")
	s.saveJob(strings.Replace(handWritten, "concurrency: 2", "concurrency: 4", 1))
	w.press("Save", "nothing was saved", "saved version 3")
	w.Click("[name=replace]")
	w.Press("Save")
	w.Await("Version 4")
	if got, want := s.exits(0, "get by-hand").Out, strings.Replace(before, "|-\n  Two\n  lines", "mine", 1); got != want {
		t.Fatalf("%s\nwant\n%s", got, want)
	}

	// One that is deleted and made again has the same version, and is another job.
	s.saveJob(strings.Replace(handWritten, "by-hand", "twin", 1))
	w.Go(s.address("/wizard?job=twin"))
	w.press("Review")
	s.exits(0, "delete twin")
	w.press("Save", "Someone deleted this job")
	s.saveJob(strings.Replace(handWritten, "by-hand", "twin", 1))
	w.press("Save", "nothing was saved", "saved version 1")
}

func TestJobsAreListedRunPausedAndDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE a (id INTEGER); INSERT INTO a VALUES (1), (2)")
	const source = "kind: copy\nfrom: {agent: plant, connection: db}\nto: {destination: lake}\n"
	s.saveJob(source + "name: chosen\nparameters: {id: {type: integer}}\ntables: [{name: a, as: a, where: [{column: id, op: '=', value: '${{ params.id }}'}]}]")
	s.saveJob(source + fmt.Sprintf("name: broken\ndescription: %q\ntriggers: [{schedule: 0 2 * * *, start: 2100-01-01}]\ntables: [{name: %q}]", hostile, "<img id=x>"))
	s.saveJob("kind: pipeline\nname: nightly\nsteps: [{name: load, copy: broken}, {name: again, after: {load: failed}, copy: broken}]")
	s.exits(1, "run broken")

	w := s.wizard("")
	w.Go(s.address("/jobs/chosen"))
	w.fill("parameter/id", "2")
	w.run(s, "Run with these")
	s.expect("a", "2")
	w.Go(s.address("/jobs"))
	w.press("Pause", "Paused", "Pipeline of 2 steps", "Failed")
	w.Shot("jobs")
	if !s.savedJob("broken").Paused {
		t.Error("the job is not paused")
	}
	w.press("broken", "The last run failed", "<img id=x>", hostile)
	w.Shot("job-failed")
	w.press("Resume", "Pause")
	w.press("Delete", "nightly", "it uses broken")
	w.Go(s.address("/jobs?kind=pipeline"))
	w.press("nightly", "Steps")
	w.Shot("job-pipeline")
	w.press("Delete", "Saved copies and pipelines")
	s.exits(2, "get nightly")

	share := t.TempDir()
	s.must(os.WriteFile(filepath.Join(share, hostile+".csv"), []byte("a\n1\n"), 0o644))
	s.must(s.agent.Configure(fmt.Sprintf("connections: {db: {url: %q}}", "file://"+share)))
	w.Go(s.address("/wizard?from=plant/db"))
	w.fill("name", "broken")
	w.press("Next", "there is a job named broken already")
	w.fill("name", "files")
	w.press("Next")
	w.press("Next", hostile)
	w.press("Preview", "First rows of "+hostile)
	w.Click("[name=pick]")
	w.settle("Chosen: 1")
	w.press("Next")
	w.press("Next", "First rows of "+hostile)

	viewer := s.browse("viewer")
	for _, path := range []string{"/jobs", "/jobs/broken", "/jobs/chosen?view=file", "/jobs/chosen?view=cursors"} {
		viewer.Go(s.address(path))
		if text := viewer.Text("main"); viewer.Eval(`document.querySelectorAll("main form[method=post]").length`) != "0" || strings.Contains(text, "there is no table") || strings.Contains(text, "where:") {
			t.Errorf("%s shows a viewer:\n%s", path, text)
		}
	}
}
