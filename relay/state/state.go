// Package state is all that a relay remembers: agents, runs, leases, table locks and staged parts.
// Each method is one transaction, in SQL that SQLite and PostgreSQL share.
package state

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"outflow/internal/atomicfile"
	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/internal/turn"
	"outflow/protocol/api"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is the relay's state. It is safe for concurrent use.
type Store struct {
	writer, reader *sql.DB
	isolation      sql.IsolationLevel
	signals        signals
	lookout        lookout
	prepared       *prepared // nil on PostgreSQL
	turns          turn.Turns[string]
	arrivals       turn.Rounds[Attempt, arrival]
	// sender tells this store's notifications from those of other relays.
	sender        string
	stopListening func()
	// Relay names this relay among those that share the state, and stays the same over restarts. It is empty for one that is alone.
	Relay string
	// Queue must be set, and ready, before a pipeline is launched.
	Queue Queue
	// Now is the state's clock, which all its relays go by; tests replace it.
	Now func() time.Time
	// AnnounceFlows keeps events for SendNextFlow. It is set before the first use.
	AnnounceFlows bool
	// Alerting, Ended and Committed are set before the first use. The last two, if set, hear of this relay's runs and commits.
	Alerting  Alerting
	Ended     func(api.Run)
	Committed func(destination string, added api.Usage)
}

// OpenSQLite opens the state in a file, creating or migrating it as needed.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	s, err := connectSQLite(path)
	if err != nil {
		return nil, err
	}
	return open(ctx, s)
}

func connectSQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by all, and gives its journal the same mode.
	if err := atomicfile.Create(path, strings.NewReader(""), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	// secure_delete, because a preview's rows pass through here.
	name := location.String() + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)"
	writer, err := sql.Open("sqlite", name+"&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	reader, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	writer.SetMaxOpenConns(1) // writers queue here, rather than sleep on SQLite's lock
	reader.SetMaxOpenConns(4)
	reader.SetMaxIdleConns(4)
	return &Store{writer: writer, reader: reader, prepared: new(prepared), Now: time.Now}, nil
}

func open(ctx context.Context, s *Store) (*Store, error) {
	if err := s.Migrating(ctx, func(ctx context.Context) error { return s.migrate(ctx, latestVersion) }); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the relay's state: %w", err), s.Close())
	}
	return s, nil
}

const latestVersion = math.MaxInt64

func (s *Store) migrate(ctx context.Context, version int64) error {
	dialect := goose.DialectSQLite3
	if s.Shared() {
		dialect = goose.DialectPostgres
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, s.writer, files)
	if err != nil {
		return err
	}
	// A relay of an earlier release would go on with a schema that it does not know.
	if pending, err := provider.HasPending(ctx); err != nil {
		return err
	} else if pending {
		if err := s.checkUnused(ctx); err != nil {
			return fmt.Errorf("it must be migrated for this release, and %w", err)
		}
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && (stored > known || version > known && version != latestVersion) {
		return fault.New(fault.Failed, "it was written by a newer release of Outflow").Fix("Upgrade the relay.")
	}
	return err
}

// Close closes the database.
func (s *Store) Close() error {
	if s.stopListening != nil {
		s.stopListening()
	}
	return errors.Join(s.reader.Close(), s.writer.Close())
}

// tx is a transaction whose first error sticks, so that a run of statements needs one check.
type tx struct {
	sql       *sql.Tx
	db        *sql.DB
	prepared  *prepared
	ctx       context.Context
	answered  func() // keeps ctx from ending
	now       int64
	err       error
	topics    []string // signalled after the commit
	queue     Queue
	enqueued  bool
	announces bool
	store     *Store
	after     []func() // called after the commit
}

// write runs change in a transaction. It may be called again if the database asks for that.
func (s *Store) write(ctx context.Context, change func(*tx) error) error {
	for pause := (backoff.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond}); ; _ = pause.Wait(ctx) {
		err := s.transact(ctx, s.writer, &sql.TxOptions{Isolation: s.isolation}, func(t *tx) error {
			if err := t.keepHolds(); err != nil {
				return err
			}
			return change(t)
		})
		var conflict interface{ SQLState() string }
		if !errors.As(err, &conflict) || conflict.SQLState() != "40001" && conflict.SQLState() != "40P01" {
			return err
		}
	}
}

func (s *Store) read(ctx context.Context, look func(*tx) error) error {
	return s.transact(ctx, s.reader, &sql.TxOptions{Isolation: min(s.isolation, sql.LevelRepeatableRead), ReadOnly: true}, look)
}

// look is read for a function that has no errors but its statements'.
func (s *Store) look(ctx context.Context, at func(*tx)) error {
	return s.read(ctx, func(t *tx) error { at(t); return nil })
}

// transact does not pass cancellation on: transactions are short, and one that is cut off has an unclear outcome.
func (s *Store) transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, use func(*tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, answered, done := s.watch(context.WithoutCancel(ctx))
	defer done()
	begun, err := db.BeginTx(ctx, options)
	if err != nil {
		return unavailable(ctx, err)
	}
	t := &tx{sql: begun, db: db, prepared: s.prepared, ctx: ctx, answered: answered, now: s.Now().UnixMicro(), queue: s.Queue, announces: s.AnnounceFlows, store: s}
	if err = use(t); err == nil && s.Shared() {
		t.announce(s.sender)
	}
	if t.err != nil {
		err = unavailable(ctx, t.err)
	}
	if err != nil {
		_ = begun.Rollback() // err is the cause
		return err
	}
	if err := begun.Commit(); err != nil {
		return unavailable(ctx, err)
	}
	if s.signals.send(t.topics); t.enqueued {
		s.Queue.Wake()
	}
	for _, call := range t.after {
		call()
	}
	return nil
}

func unavailable(ctx context.Context, err error) error {
	return fault.New(fault.Transient, "the relay's state: %w", cmp.Or(context.Cause(ctx), err))
}

// exec returns the number of rows changed.
func (t *tx) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	defer t.answered()
	var result sql.Result
	if result, t.err = t.execute(query, args); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// each scans every row into the same destinations, and then calls row.
func (t *tx) each(query string, args, into []any, row func()) {
	if t.err != nil {
		return
	}
	rows, err := t.query(query, args)
	if err != nil {
		t.err = err
		return
	}
	defer t.answered()
	defer rows.Close()
	for t.err == nil && rows.Next() {
		if t.err = rows.Scan(into...); t.err == nil {
			row()
		}
	}
	t.err = errors.Join(t.err, rows.Err())
}

// one scans a query's only row, and reports whether there was one.
func (t *tx) one(query string, args []any, into ...any) (found bool) {
	t.each(query, args, into, func() { found = true })
	return found
}

func (t *tx) strings(query string, args ...any) (values []string) {
	var value string
	t.each(query, args, []any{&value}, func() { values = append(values, value) })
	return values
}

func (t *tx) encode(value any) string {
	data, err := json.Marshal(value)
	t.err = errors.Join(t.err, err)
	return string(data)
}

func (t *tx) decode(text string, into any) {
	t.err = errors.Join(t.err, json.Unmarshal([]byte(text), into))
}

func moment(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
