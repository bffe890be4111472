package pipeline_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"outflow/internal/yamlfile"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/background"
	"outflow/relay/pipeline"
	"outflow/relay/run"
	"outflow/relay/state"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// script stands in for lookups. Its table's name says what a try does.
type script struct {
	mu    sync.Mutex
	calls []pipeline.Call
	// mended lets "fail" succeed, and "hang" end.
	mended  atomic.Bool
	hanging chan *pipeline.Call
}

func (*script) Check(*spec.Step) error { return nil }

func (s *script) Run(ctx context.Context, call *pipeline.Call) (pipeline.Outputs, error) {
	s.mu.Lock()
	s.calls = append(s.calls, *call)
	s.mu.Unlock()
	what := call.Step.Lookup.Table
	fmt.Fprintln(call.Log, "doing", what)
	var note string
	switch call.Saved(&note); {
	case s.mended.Load():
	case what == "fail", what == "flaky" && call.Attempt < 3:
		return pipeline.Outputs{"code": 7}, errors.New("it broke")
	case what == "hang":
		if err := call.Save("noted"); err != nil {
			return nil, err
		}
		s.hanging <- call
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return pipeline.Outputs{"said": what, "note": note}, nil
}

// relay is an engine on a state that outlives it.
type relay struct {
	*testing.T
	*pipeline.Engine
	*script
	store *state.Store
	ahead *atomic.Int64
	leads atomic.Int64
	stop  func()
}

func newRelay(t *testing.T, engine testenv.Engine) *relay {
	r := &relay{T: t, script: &script{hanging: make(chan *pipeline.Call, 100)}, ahead: new(atomic.Int64)}
	var err error
	if engine == testenv.SQLite {
		r.store, err = state.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "state.db"))
	} else {
		db, _ := sql.Open("pgx", testenv.New(t, engine).URL)
		r.store, err = state.OpenPostgres(t.Context(), db)
	}
	r.must(err)
	r.store.Now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	t.Cleanup(func() { r.stop(); _ = r.store.Close() })
	r.start()
	return r
}

func onBoth(t *testing.T, test func(*relay)) {
	for _, engine := range []testenv.Engine{testenv.SQLite, testenv.Postgres} {
		t.Run(string(engine), func(t *testing.T) { test(newRelay(t, engine)) })
	}
}

func (r *relay) start() {
	life, end := context.WithCancel(context.Background())
	log := slog.New(slog.NewTextHandler(r.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	jobs := background.New(life, r.store, log)
	jobs.Lead(func(context.Context) { r.leads.Add(1) })
	r.Engine = pipeline.New(life, &run.Runs{Store: r.store, Log: log}, jobs, nil)
	r.Kinds["lookup"] = r.script
	r.stop = func() { end(); r.Wait() }
	r.must(jobs.Resume(life))
}

func (r *relay) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// parse reads a pipeline in which "do: X;" is short for a step of the script.
func parse(text string) (spec.Definition, error) {
	text = strings.NewReplacer("do: ", "lookup: {from: {agent: a, connection: c}, table: ", ";", "}").Replace(text)
	d := spec.Definition{Pipeline: &spec.Pipeline{Name: "p"}}
	return d, yamlfile.Decode("p.yaml", []byte(text), d.Pipeline)
}

func (r *relay) launch(text string) string {
	r.Helper()
	d, err := parse(text)
	r.must(err)
	started, err := r.Try(r.Context(), api.Trial{Definition: d})
	r.must(err)
	return started.ID
}

// ends waits for a run, and compares how it and its steps ended, with their tries.
func (r *relay) ends(id, want string) api.Run {
	r.Helper()
	ended, err := r.store.Run(r.Context(), id, time.Minute)
	r.must(err)
	var steps []string
	for _, step := range ended.Steps {
		steps = append(steps, fmt.Sprint(step.Name, " ", step.Status, " ", step.Attempts))
	}
	if got := string(ended.Status) + ": " + strings.Join(steps, ", "); got != want {
		r.Fatalf("got  %s\nwant %s\n%s", got, want, ended.Error)
	}
	return ended
}

func (r *relay) has(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Fatalf("%q is not in %q", word, text)
		}
	}
}
