// Package e2e tests the built programs on loopback, against real servers and independent readers.
package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"outflow/protocol/api"
	"outflow/test/rig"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var programs = rig.Programs

var (
	servers = []testenv.Engine{testenv.Postgres, testenv.MySQL, testenv.MariaDB}
	engines = append(slices.Clip(servers), testenv.SQLite)
)

// site is a database, the agent "plant" with the connection "db" to it, and a relay behind a link that can be cut.
type site struct {
	*testing.T
	*rig.Rig
	db    *testenv.Database
	agent *rig.Process
	link  *rig.Proxy
}

// newSite takes a relay.yaml, if the default will not do.
func newSite(t *testing.T, engine testenv.Engine, relaySettings ...string) *site {
	t.Helper()
	bin := programs(t)
	s := &site{T: t, db: testenv.New(t, engine)}
	var err error
	s.Rig, err = rig.New(t.TempDir(), bin)
	s.must(err)
	t.Cleanup(s.Close)
	s.link, err = rig.NewProxy(s.Listen)
	s.must(err)
	t.Cleanup(s.link.Close)
	for _, settings := range relaySettings {
		s.must(os.WriteFile(filepath.Join(s.Relay.Dir, "relay.yaml"), []byte(settings), 0o600))
	}
	s.must(s.Start(s.link.Address))
	s.agent, err = s.Enrol("plant", s.settings("", ""))
	s.must(err)
	s.must(s.agent.Start())
	t.Cleanup(func() {
		logs := "relay:\n" + s.Relay.Log() + "agent:\n" + s.agent.Log()
		if t.Failed() || strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic:") {
			t.Error(logs)
		}
	})
	return s
}

func onEach(t *testing.T, engines []testenv.Engine, test func(*site)) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { test(newSite(t, engine)) })
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) settings(connection, limits string) string {
	return fmt.Sprintf("limits: {%s}\nconnections:\n  db: {url: %q, %s}\n", limits, s.db.URL, connection)
}

// configure changes agent.yaml under the running agent.
func (s *site) configure(connection, limits string) {
	s.Helper()
	s.must(s.agent.Configure(s.settings(connection, limits)))
}

// submit runs a job whose tables land in the lake under their own names, unless it has its own `to`.
func (s *site) submit(job string, flags ...string) api.Run {
	s.Helper()
	if !strings.Contains(job, "to:") {
		job += "\nto: {destination: lake}"
	}
	if !strings.Contains(job, "defaults:") {
		job += "\ndefaults: {as: '{table}'}"
	}
	result := s.Command("kind: copy\nfrom: {agent: plant, connection: db}\n"+job, "outflow", append([]string{"run", "-f", "-", "--json"}, flags...)...)
	run, err := result.Run()
	if s.must(err); len(flags) == 0 && (result.Status == 0) != (run.Status == api.Succeeded) {
		s.Fatalf("exit status %d for a run that %s", result.Status, run.Status)
	}
	return run
}

func (s *site) green(run api.Run) api.Run {
	s.Helper()
	if run.Status != api.Succeeded {
		s.Fatalf("the run is %s: %s", run.Status, run.Error)
	}
	return run
}

func (s *site) copy(job string) api.Run {
	s.Helper()
	return s.green(s.submit(job))
}

func (s *site) fails(job string, words ...string) api.Run {
	s.Helper()
	run := s.submit(job)
	s.red(run, words...)
	return run
}

func (s *site) mentions(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

// exits runs the command line, and checks its exit status and what it prints.
func (s *site) exits(status int, line string, words ...string) rig.Result {
	s.Helper()
	result := s.Outflow(strings.Fields(line)...)
	if s.mentions(result.Out+result.Err, words...); result.Status != status {
		s.Fatalf("%s: exit status %d, want %d: %s", line, result.Status, status, result.Err)
	}
	return result
}

func (s *site) show(id string, flags ...string) api.Run {
	s.Helper()
	run, err := s.Outflow(append([]string{"runs", "show", id, "--json"}, flags...)...).Run()
	s.must(err)
	return run
}

func (s *site) lines(table string) []string {
	s.Helper()
	return testenv.Lines(testenv.Read(s.T, "deltalake", s.Lake(table)).Rows)
}

func (s *site) expect(table string, want ...string) {
	s.Helper()
	testenv.SameLines(s.T, table, s.lines(table), slices.Sorted(slices.Values(want)))
}

// parts returns the data files and unfinished writes under a folder of the lake.
func (s *site) parts(folder string) (names []string) {
	_ = filepath.WalkDir(s.Lake(folder), func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(filepath.Base(path), "part-") {
			names = append(names, path)
		}
		return nil
	})
	return names
}

func (s *site) red(run api.Run, words ...string) {
	s.Helper()
	if s.mentions(run.Error, words...); run.Status != api.Failed {
		s.Fatalf("the run is %s", run.Status)
	}
}

func reported[T any](s *site, line string) (result T) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.exits(0, line+" --json").Out), &result))
	return result
}
