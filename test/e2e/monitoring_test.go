package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"outflow/protocol/api"
	"outflow/test/rig"
	"outflow/test/testenv"
)

// watchedJob is a saved copy of one table.
func watchedJob(name, table, more string) string {
	return fmt.Sprintf("kind: copy\nname: %s\nfrom: {agent: plant, connection: db}\nto: {destination: lake}\ntables: [{name: %s, as: %[1]s}]\n%[3]s", name, table, more)
}

func (s *site) fetch(method, path, body string, into any) string {
	s.Helper()
	answer, err := s.Fetch(http.DefaultClient, method, path, body)
	if s.must(err); into != nil {
		s.must(json.Unmarshal(answer, into))
	}
	return string(answer)
}

// probe returns the status of a request without a token.
func (s *site) probe(path string) int {
	reply, err := http.Get(s.address(path))
	s.must(err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestPrometheusScrapesRelayAndAgentWithTheExampleRules(t *testing.T) {
	t.Parallel()
	example := filepath.Join(testenv.Root(), "examples", "prometheus")
	testenv.Promtool(t, "", "test", "rules", filepath.Join(example, "alerts_test.yaml"))
	read := func(path ...string) string {
		text, _ := os.ReadFile(filepath.Join(path...))
		return string(text)
	}
	s := newSite(t, testenv.SQLite)
	var viewer struct{ Token string }
	s.fetch(http.MethodPost, "/v1/tokens", `{"name": "prometheus", "role": "viewer"}`, &viewer)
	settings := "global: {evaluation_interval: 1s}\n" + strings.NewReplacer("127.0.0.1:8080", s.API, "30s", "2s").Replace(read(example, "prometheus.yaml"))
	await := testenv.Prometheus(t, s.folder("prometheus.yaml", settings, "alerts.yaml", read(example, "alerts.yaml"), "outflow.token", viewer.Token+"\n"))

	s.db.Do("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2), (3)")
	s.save(watchedJob("good", "t", "stale_after: 1s"), watchedJob("bad", "missing", ""))
	s.green(s.runs("run", "good"))
	s.runs("run", "bad")
	for _, query := range []string{
		`ALERTS{alertname="OutflowJobFailed", name="bad", alertstate="firing"}`, `ALERTS{alertname="OutflowTablesStale", name="good"}`,
		`outflow_committed_rows_total{destination="lake"} == 3`, `outflow_runs_ended_total{kind="copy", status="failed"} == 1`,
		`outflow_job_last_run_failed{name="good"} == 0`, `time() - outflow_job_last_success_timestamp_seconds{name="good"} < 600`,
		`outflow_agent_up{agent="plant"} == 1`, `outflow_agent_goroutines > 5`, `outflow_agent_open_fds > 3`, `outflow_agent_cpu_seconds_total > 0`,
		`outflow_agent_resident_memory_bytes > 1e6 < 1e9`, `go_goroutines > 5`, `process_open_fds > 3`, `process_resident_memory_bytes > 1e6`, `go_gc_heap_live_bytes`,
	} {
		await(query)
	}
	metrics := s.fetch(http.MethodGet, "/metrics", "", nil)
	testenv.Promtool(t, metrics, "check", "metrics")
	for _, family := range regexp.MustCompile(`# TYPE (outflow_\w+)`).FindAllStringSubmatch(metrics, -1) {
		s.mentions(read(testenv.Root(), "docs", "reference", "metrics.md"), "`"+family[1]+"`")
	}
	if got := []int{s.probe("/healthz"), s.probe("/readyz"), s.probe("/metrics")}; !slices.Equal(got, []int{200, 200, 401}) {
		t.Errorf("without a token: %v", got)
	}
}

func TestARelayWithoutItsStateIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	bin, db := programs(t), testenv.New(t, testenv.Postgres)
	s := &site{T: t}
	server := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(db.URL)
	link, err := rig.NewProxy(server)
	s.must(err)
	defer link.Close()
	s.Rig, err = rig.New(t.TempDir(), bin)
	s.must(err)
	defer s.Close()
	s.must(s.Configure(fmt.Sprintf("state: %s\ndestinations: {lake: {url: 'file://%s'}}", strings.Replace(db.URL, server, link.Address, 1), t.TempDir())))
	s.must(s.Start(s.Listen))
	testenv.Eventually(t, "it is ready", func() bool { return s.probe("/readyz") == http.StatusOK })
	link.Close()
	testenv.Eventually(t, "it is not", func() bool { return s.probe("/readyz") == http.StatusServiceUnavailable })
	if status := s.probe("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
}

func TestRunsHaveUsageAndAreFoundInBothLogs(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	for _, p := range []*rig.Process{s.Relay, s.agent} {
		s.must(os.WriteFile(filepath.Join(p.Dir, "service.env"), []byte("OUTFLOW_LOG_FORMAT=json\n"), 0o600))
		p.Kill()
		s.must(p.Start())
	}
	s.db.Do("CREATE TABLE u (id int); WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 50000) INSERT INTO u SELECT id FROM n")
	s.save(watchedJob("orders", "u", "triggers: [{every: 1h, start: '2199-01-01'}]"),
		"kind: pipeline\nname: nightly\nsteps: [{name: a, copy: orders}, {name: b, copy: orders}]")
	run, nightly := s.green(s.runs("run", "orders")), s.green(s.runs("run", "nightly"))
	if u := run.Usage; u.RowsWritten != 50000 || u.BytesSent != run.Tables[0].BytesSent || u.CPUSeconds <= 0 || u.CPUSeconds > s.agent.CPU().Seconds()+0.05 || nightly.Usage.RowsWritten != 100000 {
		t.Errorf("a copy used %+v, and a pipeline of two %+v", u, nightly.Usage)
	}
	var page api.Run
	if s.fetch(http.MethodGet, "/v1/runs/"+nightly.ID+"?offset=1&limit=5", "", &page); !reflect.DeepEqual(page.Steps, nightly.Steps[1:]) {
		t.Errorf("the page has %+v, of %+v", page.Steps, nightly.Steps)
	}
	if s.fetch(http.MethodGet, "/v1/runs/"+run.ID+"?offset=1", "", &page); len(page.Tables) > 0 || page.Usage != run.Usage {
		t.Errorf("past the last table: %+v", page)
	}
	var samples []api.Sample
	s.fetch(http.MethodGet, "/v1/runs/"+run.ID+"/throughput", "", &samples)
	if last := samples[len(samples)-1]; samples[0].RowsRead != 0 || last.RowsRead != 50000 || last.BytesSent != run.Usage.BytesSent {
		t.Errorf("samples: %+v", samples)
	}
	if usage := reported[api.JobUsage](s, "runs usage orders"); usage.Runs != 3 || usage.Usage.RowsWritten != 150000 || usage.Monthly != nil {
		t.Errorf("usage: %+v", usage)
	}
	s.save(watchedJob("orders", "u", "triggers: [{every: 1d, start: '"+run.CreatedAt.Add(-1e9).Format("2006-01-02T15:04:05")+"'}]"))
	s.exits(0, "runs usage orders", "1,500,000")
	for line, want := range map[string]int{"": 2, "--job orders": 3, "--agent plant --status succeeded --since 1h": 3, "--status failed": 0, "--until 2020-01-01": 0} {
		if got := reported[[]api.Run](s, "runs list "+line); len(got) != want {
			t.Errorf("runs list %s: %d runs, want %d", line, len(got), want)
		}
	}
	s.exits(2, "runs list --status broken", "not a run's status")
	s.exits(2, "runs list --since yesterday", "--since", "12h")
	s.exits(0, "runs overview", "0 failed, 2 succeeded")

	for p, want := range map[*rig.Process]string{s.Relay: "run ended, run queued, run taken", s.agent: "copy ended, copy started"} {
		testenv.Eventually(t, "the log has "+want, func() bool {
			var said []string
			for line := range strings.Lines(p.Log()) {
				if entry := new(struct{ Msg, Run string }); json.Unmarshal([]byte(line), entry) == nil && entry.Run == run.ID {
					said = append(said, entry.Msg)
				}
			}
			return strings.Join(slices.Compact(slices.Sorted(slices.Values(said))), ", ") == want
		})
	}
}

func TestAFailureThatAPipelineAllowsStillLeavesItsTableStale(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	s.db.Do("CREATE TABLE t (id int)")
	s.save(watchedJob("orders", "t", ""), "kind: pipeline\nname: inner\nsteps: [{name: a, copy: orders, allow_failure: true}]",
		"kind: pipeline\nname: nightly\nstale_after: 1s\nsteps: [{name: a, pipeline: inner}]")
	s.green(s.runs("run", "nightly"))
	s.must(s.agent.Configure("connections: {db: {url: 'sqlite:///nowhere/missing.db'}}"))
	s.green(s.runs("run", "nightly"))
	testenv.Eventually(t, "the table is stale", func() bool {
		stale := reported[api.Overview](s, "runs overview").Stale
		return len(stale) == 1 && stale[0].Table == "lake/orders" && stale[0].Job == "nightly" && !stale[0].FreshAt.IsZero()
	})
}

func TestAnIncrementalCopyGoesOnAfterItsHistoryIsPruned(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite, "retention: {runs: 2s, audit: 2s}")
	s.db.Do("CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1)")
	const job = "tables: [{name: t, mode: incremental, watermark: id, write: append}]"
	start := func() string {
		return s.Command("kind: copy\nfrom: {agent: plant, connection: db}\nto: {destination: lake}\ndefaults: {as: t}\n"+job, "outflow", "run", "-f", "-", "--detach").Err
	}
	for _, rows := range [][]string{{"1"}, {"1", "2"}} {
		pruned := strings.Count(s.Relay.Log(), "runs=1")
		said := start()
		testenv.Eventually(t, "the run is pruned: "+said, func() bool { return strings.Count(s.Relay.Log(), "runs=1") > pruned })
		s.expect("t", rows...)
		s.db.Do("INSERT OR IGNORE INTO t VALUES (2)")
	}
	if runs := reported[[]api.Run](s, "runs list"); len(runs) > 0 || strings.Count(s.Relay.Log(), "rows=1 ") != 2 {
		t.Errorf("left: %+v", runs)
	}
}
