package trigger

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"outflow/internal/fault"
	"outflow/internal/yamlfile"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
	"outflow/relay/run"
	"outflow/relay/state"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// relay is the triggers of the copy "job", on a real state and under a clock that the test moves.
type relay struct {
	*testing.T
	*Triggers
	clock   atomic.Int64
	drivers map[string]*driver
	wakeAt  time.Time
	refusal error
	used    map[string]*state.Saved
	starts  sync.Map // by run
	told    map[string]bool
}

func onBoth(t *testing.T, test func(*relay)) {
	t.Run("sqlite", func(t *testing.T) { test(onSQLite(t)) })
	t.Run("postgres", func(t *testing.T) {
		db, _ := sql.Open("pgx", testenv.New(t, testenv.Postgres).URL)
		store, err := state.OpenPostgres(t.Context(), db)
		test(newRelay(t, store, err))
	})
}

func onSQLite(t *testing.T) *relay {
	store, err := state.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "state.db"))
	return newRelay(t, store, err)
}

func newRelay(t *testing.T, store *state.Store, err error) *relay {
	r := &relay{T: t, drivers: map[string]*driver{}, told: map[string]bool{}}
	r.must(err)
	t.Cleanup(func() { _ = store.Close() })
	r.Triggers = &Triggers{Store: store, Starter: r, Log: slog.New(slog.DiscardHandler)}
	store.Now = func() time.Time { return time.UnixMicro(r.clock.Load()) }
	r.set("2027-03-01T00:00:00Z")
	r.must(store.AddBuiltIn(t.Context()))
	return r
}

func (r *relay) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// set moves the clock as if the relay were down meanwhile.
func (r *relay) set(text string) {
	moment, err := time.Parse(time.RFC3339, text)
	r.must(err)
	r.clock.Store(moment.UnixMicro())
	clear(r.drivers)
}

func (r *relay) Prepare(ctx context.Context, start pipeline.Start) (*state.Launch, error) {
	saved, err := r.Store.Definition(ctx, start.Name)
	if err != nil {
		return nil, err
	}
	launch := &state.Launch{
		Run: run.NewID(), Name: start.Name, Version: saved.Version, Key: start.Key, Alone: start.Alone,
		Origin: state.Origin{Definition: saved.Definition, Version: saved.Version, Used: r.used}, Copy: &saved.Copy.Copy,
	}
	r.starts.Store(launch.Run, start)
	return launch, r.refusal
}

func (r *relay) try(triggers string) error {
	job := new(spec.SavedCopy)
	if err := yamlfile.Decode("job", []byte("name: job\nfrom: {agent: relay, connection: in}\ntriggers: ["+triggers+"]"), job); err != nil {
		return err
	}
	if err := job.Starting.Validate(); err != nil {
		return err
	}
	_, err := r.Store.Redefine(r.Context(), []spec.Definition{{Copy: job}}, nil, func(map[string]*spec.Definition) error { return nil })
	return err
}

func (r *relay) apply(triggers string) { r.Helper(); r.must(r.try(triggers)) }

// work steps every trigger until it has nothing more to do at this time.
func (r *relay) work() {
	all, err := r.Store.Triggers(r.Context(), "")
	r.must(err)
	r.wakeAt = time.Time{}
	for _, trigger := range all {
		if r.drivers[trigger.ID] == nil {
			r.drivers[trigger.ID] = &driver{Triggers: r.Triggers, id: trigger.ID}
		}
		next := r.Store.Now()
		for steps := 0; !next.IsZero() && !next.After(r.Store.Now()); steps++ {
			if steps > 1000 {
				r.Fatal("the trigger never rests")
			}
			r.clock.Add(1) // so that runs have an order
			next = r.drivers[trigger.ID].step(r.Context())
		}
		if !next.IsZero() && (r.wakeAt.IsZero() || next.Before(r.wakeAt)) {
			r.wakeAt = next
		}
	}
}

// pass lets time go by, waking the triggers only when they asked for it.
func (r *relay) pass(length time.Duration) {
	end := r.Store.Now().Add(length)
	for r.work(); !r.wakeAt.IsZero() && !r.wakeAt.After(end); r.work() {
		r.clock.Store(max(r.clock.Load(), r.wakeAt.UnixMicro()))
	}
	r.clock.Store(max(r.clock.Load(), end.UnixMicro()))
}

func (r *relay) runs() []api.Run {
	runs, err := r.Store.Runs(r.Context(), api.RunFilter{Limit: 1000})
	r.must(err)
	slices.Reverse(runs)
	return runs
}

// label describes a run by its trigger's values. One that continues another is "again".
func (r *relay) label(id string) string {
	const layout = "01-02 15:04"
	start, found := r.starts.Load(id)
	if !found {
		return "again"
	}
	values := start.(pipeline.Start).Trigger
	switch values["kind"] {
	case spec.WindowKind:
		return values[spec.WindowStart].(time.Time).Format(layout) + " to " + values[spec.WindowEnd].(time.Time).Format(layout)
	case spec.FileKind:
		var changes []string
		for _, file := range values["files"].([]any) {
			file := file.(map[string]any)
			changes = append(changes, fmt.Sprint(map[any]string{spec.FileDeleted: "-"}[file["event"]], file["path"]))
		}
		return fmt.Sprint(changes)
	}
	return values["time"].(time.Time).Format(layout)
}

// fresh returns the labels of the runs that have started since it was last called.
func (r *relay) fresh() (labels []string) {
	for _, run := range r.runs() {
		if !r.told[run.ID] {
			r.told[run.ID], labels = true, append(labels, r.label(run.ID))
		}
	}
	return labels
}

func (r *relay) fired(want ...string) {
	r.Helper()
	r.work()
	if got := r.fresh(); !slices.Equal(got, want) {
		r.Fatalf("at %s the new runs are %q, want %q", r.Store.Now().UTC(), got, want)
	}
}

// end ends the oldest runs that are under way, one for each status.
func (r *relay) end(statuses ...api.Status) {
	r.Helper()
	for _, run := range r.runs() {
		if !run.Status.Ended() && len(statuses) > 0 {
			_, err := r.Store.Stop(r.Context(), run.ID, statuses[0], state.Answer{})
			r.must(err)
			r.must(r.Store.CloseRun(r.Context(), run.ID))
			statuses = statuses[1:]
		}
	}
	if len(statuses) > 0 {
		r.Fatal("too few runs are under way")
	}
}

func (r *relay) shown(status string) api.Trigger {
	r.Helper()
	listed, err := r.List(r.Context(), "job")
	if r.must(err); listed[0].Status != status {
		r.Fatalf("the trigger is %+v, want it %s", listed[0], status)
	}
	return listed[0]
}

func TestWrongTriggersAreRefused(t *testing.T) {
	r := onSQLite(t)
	const file = "from: {agent: a, connection: b}, match: x"
	for triggers, word := range map[string]string{
		`{}`: "exactly one", `{every: 1h, window: 1h}`: "exactly one", `{schedule: "0 2 * *"}`: "cron line", `{every: 1h, zone: Paris}`: "IANA",
		`{every: 1h, retries: 1}`: "does not apply", `{every: 1h, overlap: skp}`: "skip", `{every: 1h, missed: some}`: "missed",
		`{every: 1h, start: 2027-02-01, end: 2027-01-01}`: "earlier", `{every: 1h, with: {a: 1}}`: "no parameter",
		`{every: 1h, name: a}, {every: 2h, name: a}`: "two triggers", `{window: 1h}`: "start", `{window: 1h, start: 0001-01-01}`: "1900",
		`{window: 1h, start: 2027-01-01, concurrency: 51}`: "1 to 50", `{window: 1h, start: 2027-01-01, concurrency: 2, after_previous: true}`: "one at a time",
		`{file: {match: x}}`: "from", `{file: {` + file + `}, overlap: skip}`: "overlap", `{file: {` + file + `, events: [made]}}`: "events",
		`{file: {` + file + `, poll: 1ms}}`: "too often", `{file: {` + file + `, exclude: [../y]}}`: "outside",
	} {
		if err := r.try(triggers); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), word) {
			t.Errorf("%s gives %v, want %q", triggers, err, word)
		}
	}
}

func TestRelaysThatAllThinkTheyLeadFireEachTimeOnce(t *testing.T) {
	onBoth(t, func(r *relay) {
		r.apply(`{every: 1h, missed: all, overlap: allow}, {window: 1h, start: 2027-03-01, concurrency: 50}`)
		r.set("2027-03-01T20:00:00Z")
		ctx, stop := context.WithCancel(r.Context())
		var leaders sync.WaitGroup
		for range 3 {
			leaders.Go(func() { r.Triggers.Run(ctx) })
		}
		err := testenv.Await(time.Minute, func() error {
			if listed, err := r.List(ctx, "job"); err != nil || !listed[0].Next.After(r.Store.Now()) || !listed[1].Next.After(r.Store.Now()) {
				return fmt.Errorf("the triggers are behind: %+v, %w", listed, err)
			}
			return nil
		})
		stop()
		leaders.Wait()
		r.must(err)
		if labels := r.fresh(); len(labels) != 40 || len(slices.Compact(slices.Sorted(slices.Values(labels)))) != 40 {
			r.Fatalf("the runs are %q", labels)
		}
	})
}
