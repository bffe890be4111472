// Package state is all that a relay remembers: agents, runs, leases, table locks and staged parts.
// Each method is one transaction, in SQL that SQLite and PostgreSQL share.
package state

import (
	"context"
	"database/sql"
	"embed"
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

// Shared reports whether other relays may use the state too.
func (s *Store) Shared() bool { return s.reader == s.writer }
