package commit_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"outflow/connectors/sink"
	"outflow/connectors/sink/delta"
	"outflow/connectors/storage"
	"outflow/connectors/storage/local"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/spec"
	"outflow/relay/commit"
	"outflow/relay/destination"
	"outflow/relay/run"
	"outflow/relay/state"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// vanishing is a store that can go away just as it has taken a log entry.
type vanishing struct {
	storage.Storage
	armed, away bool
}

var errAway = fault.New(fault.Transient, "the store is away")

func (s *vanishing) Put(ctx context.Context, path string, r io.Reader, ifAbsent bool) error {
	err := s.Storage.Put(ctx, path, r, ifAbsent)
	if s.armed && strings.Contains(path, sink.DeltaLog) {
		s.armed, s.away = false, true
		return errAway
	}
	return err
}

func (s *vanishing) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	if s.away {
		return nil, errAway
	}
	return s.Storage.Open(ctx, path, offset, length)
}

// relay is one without a network, whose agent the test plays. Each copy lands one row and one reject in the table t.
type relay struct {
	*testing.T
	run.Runs
	lake string
	disk *vanishing
}

func newRelay(t *testing.T) *relay {
	t.Parallel()
	r := &relay{T: t, lake: t.TempDir()}
	r.disk, r.Log = &vanishing{Storage: local.New(r.lake)}, slog.New(slog.DiscardHandler)
	r.start(filepath.Join(t.TempDir(), "state.db"))
	t.Cleanup(r.stop)
	return r
}

func (r *relay) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *relay) start(file string) {
	var err error
	r.Destinations, err = destination.Open(map[string]destination.Config{"lake": {URL: "file://lake"}}, destination.Connectors{
		Stores:  map[string]storage.Opener{"file": func(*url.URL, string, func(string) storage.Secret) (storage.Storage, error) { return r.disk, nil }},
		Formats: map[spec.Format]sink.Format{spec.Delta: sink.Plain(delta.Open)},
	}, "", nil)
	r.must(err)
	r.Store, err = state.OpenSQLite(r.Context(), file)
	r.must(err)
	r.must(r.Store.AddBuiltIn(r.Context()))
	r.Committer = commit.New(r.Store, r.Destinations, budget.New(64<<20), budget.New(64<<20), r.Log)
}

func (r *relay) stop() {
	r.Committer.Close()
	r.must(r.Store.Close())
}

// snapshot returns a function that puts the state back as it is now.
func (r *relay) snapshot() (restore func()) {
	file := filepath.Join(r.TempDir(), "state.db")
	db := r.Store.Database()
	_, err := db.Exec("VACUUM INTO $1", file)
	r.must(err)
	return func() { r.stop(); r.start(file) }
}

func (r *relay) submit(mode string) string {
	id, err := r.Submit(r.Context(), &spec.Copy{
		From: spec.From{Agent: state.BuiltIn.Agent, Connection: "db"}, To: spec.To{Destination: "lake"},
		Tables: []spec.Entry{{Name: "s.t", Settings: spec.Settings{As: "t", Mode: mode, Write: spec.Append}}},
	})
	r.must(err)
	return id
}

// take leases the next run, and declares its table.
func (r *relay) take() state.Lease {
	r.Helper()
	task, err := r.Take(r.Context(), state.BuiltIn, state.CopySlot, nil, 0)
	r.must(err)
	_, _, err = r.Declare(r.Context(), task.Lease, []run.Declared{{Name: spec.Name{Schema: "s", Table: "t"}}})
	r.must(err)
	return task.Lease
}

func (r *relay) planAttempt(attempt state.Attempt) (commit.Planned, error) {
	r.Helper()
	recalled, err := r.Committer.Recall(r.Context(), attempt.Lease, 0)
	r.must(err)
	return r.Committer.Plan(r.Context(), attempt, commit.Plan{Schema: batch.Schema{{Name: "n", Type: batch.Of(batch.Text)}}, Chunks: 1, After: recalled.Number})
}

// plan takes the next run as far as its plan.
func (r *relay) plan() (state.Attempt, commit.Planned) {
	r.Helper()
	attempt := state.Attempt{Lease: r.take(), Number: 1}
	planned, err := r.planAttempt(attempt)
	r.must(err)
	return attempt, planned
}

func (r *relay) commit(attempt state.Attempt, planned commit.Planned, value string) error {
	r.upload(attempt, 0, sink.Rows, planned.Schema, value)
	r.upload(attempt, 1, sink.Rejects, batch.RejectsSchema, value)
	return r.Committer.Commit(r.Context(), attempt, commit.End{Chunks: []commit.ChunkEnd{{Parts: 2, Rows: 2}}}, func(*api.Report) {})
}

// capture makes one of the commits of a run that captures changes.
func (r *relay) capture(lease state.Lease, number int, value string) error {
	attempt := state.Attempt{Lease: lease, Number: number}
	planned, err := r.planAttempt(attempt)
	if err != nil {
		return err
	}
	return r.commit(attempt, planned, value)
}

func (r *relay) upload(attempt state.Attempt, sequence int, kind sink.PartKind, schema batch.Schema, value string) {
	rows, encoder := batch.Batch{Rows: 1, Columns: batch.NewColumns(schema)}, part.NewEncoder(schema, false)
	for i := range rows.Columns {
		r.must(rows.Columns[i].AppendParsed([]byte(value)))
	}
	r.must(encoder.Write(&rows))
	p, err := encoder.Finish()
	r.must(err)
	data, _ := io.ReadAll(p.Reader())
	upload, err := r.Committer.Upload(r.Context(), commit.Header{
		Attempt: attempt, Key: state.PartKey{Sequence: sequence}, Kind: kind, Rows: 1, Size: p.Size, FooterSize: p.FooterSize, Checksum: part.Checksum(0, data),
	})
	r.must(err)
	r.must(errors.Join(upload.Write(0, data), upload.Wait(r.Context())))
}

// finish ends the run of a plan, whether or not its commit works, and returns its status.
func (r *relay) finish(attempt state.Attempt, planned commit.Planned, value string) api.Status {
	var failure error
	if !planned.Committed {
		failure = r.commit(attempt, planned, value)
	}
	r.must(r.Finish(r.Context(), attempt.Lease, nil, failure, state.Work{}))
	ended, err := r.Store.Run(r.Context(), attempt.Lease.Task, 0)
	r.must(err)
	return ended.Status
}

func (r *relay) copy(value string, want api.Status) {
	r.Helper()
	attempt, planned := r.plan()
	if status := r.finish(attempt, planned, value); status != want {
		r.Errorf("the run for %s is %s, not %s", value, status, want)
	}
}

// expect fails unless the table has these rows, and a file of rejects for each.
func (r *relay) expect(values ...string) {
	r.Helper()
	if rejects, _ := os.ReadDir(filepath.Join(r.lake, "t", sink.RejectsFolder)); len(rejects) != len(values) {
		r.Errorf("the rejects of %v are %v", values, rejects)
	}
	testenv.SameLines(r.T, "t", testenv.Lines(testenv.Read(r.T, "deltalake", filepath.Join(r.lake, "t")).Rows), values)
}

func TestARunThatWasQueuedInABackupKeepsItsEarlierRejects(t *testing.T) {
	r := newRelay(t)
	r.submit(spec.Incremental)
	restore := r.snapshot()
	r.copy("a", api.Succeeded)
	r.submit(spec.Incremental)
	r.copy("b", api.Succeeded)
	restore()
	r.copy("c", api.Succeeded)
	r.expect("a", "b", "c")
}

func TestAFirstLoadThatWasUnderWayInABackupKeepsTheRowsAndRejectsSince(t *testing.T) {
	r := newRelay(t)
	r.submit(spec.Incremental)
	attempt, planned := r.plan()
	r.submit(spec.Incremental) // so the backup knows the run that makes the head
	restore := r.snapshot()
	r.finish(attempt, planned, "a")
	r.copy("b", api.Succeeded)
	restore()
	r.copy("c", api.Succeeded)
	r.expect("a", "b", "c")
}

func TestARunFromABackupSucceedsWhenItsOwnCommitIsTheLatest(t *testing.T) {
	for mode, want := range map[string][]string{spec.Full: {"a"}, spec.Incremental: {"a", "b"}} {
		t.Run(mode, func(t *testing.T) {
			r := newRelay(t)
			r.submit(mode)
			restore := r.snapshot()
			r.copy("a", api.Succeeded)
			restore()
			r.copy("b", api.Succeeded)
			r.expect(want...)
		})
	}
}

func TestRetryingARunFromABackupAppendsNothingAgain(t *testing.T) {
	r := newRelay(t)
	id := r.submit(spec.Full)
	restore := r.snapshot()
	r.copy("a", api.Succeeded)
	restore()
	r.must(r.Stop(r.Context(), id, api.Failed, errors.New("the source is away")))
	_, err := r.Store.Retry(r.Context(), id, run.NewID())
	r.must(err)
	r.copy("a", api.Succeeded)
	r.expect("a")
}

func TestACommitInDoubtIsFoundThoughAnotherFollowsIt(t *testing.T) {
	r := newRelay(t)
	id := r.submit(spec.Full)
	r.disk.armed = true
	r.copy("a", api.Failed)
	r.disk.away = false
	r.submit(spec.Full)
	r.copy("b", api.Succeeded)
	unsettled, err := r.Store.StagedTables(r.Context(), "")
	for _, table := range unsettled {
		err = errors.Join(err, r.Committer.Resolve(r.Context(), table))
	}
	r.must(err)
	if again, err := r.Store.Remainder(r.Context(), id); again != nil || err != nil {
		t.Errorf("a retry would append the rows again: %v", err)
	}
	r.expect("a", "b")
}

func TestACaptureFromABackupKeepsTheRejectsOfEveryCommitSince(t *testing.T) {
	r := newRelay(t)
	r.submit(spec.CDC)
	restore := r.snapshot()
	lease := r.take()
	r.must(r.capture(lease, 1, "a"))
	r.must(r.capture(lease, 2, "b"))
	restore()
	err := r.capture(r.take(), 1, "c")
	if fault.KindOf(err) == fault.Stale {
		err = r.capture(r.take(), 1, "c")
	}
	r.must(err)
	r.expect("a", "b", "c")
}

func TestACaptureThatCouldNotCleanUpKeepsItsRejectsOnceTheTableHasGoneOn(t *testing.T) {
	r := newRelay(t)
	r.submit(spec.CDC)
	lease := r.take()
	r.must(r.capture(lease, 1, "a"))
	r.must(r.Store.SettleTable(r.Context(), lease.Task, 0, func(t *state.Table) { t.Staged = true }))
	restore := r.snapshot()
	r.must(r.capture(lease, 2, "b"))
	restore()
	r.must(r.capture(lease, 3, "c"))
	r.expect("a", "b", "c")
}
