// Package sqlite reads a SQLite file, read-only, on one connection.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/protocol/spec"
)

const (
	quote = `"`
	// schema is SQLite's name for the file itself.
	schema = "main"
)

type database struct{ path string }

// Open is the source.Opener for sqlite:// URLs.
func Open(config source.Config) (source.Source, error) {
	return &database{path: fileurl.Path(config.URL, config.Dir)}, nil
}

func (d *database) connect() (driver.Conn, error) {
	if _, err := os.Stat(d.path); err != nil {
		return nil, fault.New(fault.Failed, "cannot open the SQLite database: %w", err).
			Fix("Check the URL in agent.yaml: an absolute path has three slashes, as in sqlite:///var/shop.db.")
	}
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(d.path), "/"), RawQuery: "mode=ro&_dqs=0&_pragma=busy_timeout(250)"}
	own := new(sqlite.Driver)
	own.MustRegisterDeterministicScalarFunction(momentFunction, 1, canonicalMoment)
	conn, err := own.Open(location.String())
	return conn, classify(err)
}

const tablesSQL = `SELECT name, type, name LIKE 'sqlite\_%' ESCAPE '\' OR type = 'shadow' FROM pragma_table_list WHERE schema = 'main' ORDER BY name`

func (d *database) Tables(ctx context.Context) ([]source.Table, error) {
	conn, err := d.connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := source.QueryTexts(ctx, conn, tablesSQL)
	tables := make([]source.Table, len(rows))
	for i, row := range rows {
		tables[i] = source.Table{Name: spec.Name{Schema: schema, Table: row[0]}, Kind: source.Plain, System: row[2] == "1", OnPath: true}
		if row[1] == "view" {
			tables[i].Kind = source.View
		}
	}
	return tables, classify(err)
}

func (d *database) Close() {}

// snapshot is one read transaction.
type snapshot struct {
	*source.Life
	wal bool

	mu   sync.Mutex
	conn driver.Conn
	// onRead, if set, is told each column that a statement would read.
	onRead func(table, column string)
}

func (d *database) Snapshot(ctx context.Context, _ []source.Relation, _ int) (source.Snapshot, error) {
	conn, err := d.connect()
	if err != nil {
		return nil, err
	}
	s := &snapshot{Life: source.NewLife(ctx), conn: conn}
	var rows [][]string
	if _, err = conn.(driver.ConnBeginTx).BeginTx(ctx, driver.TxOptions{ReadOnly: true}); err == nil {
		// The first read fixes the moment.
		rows, err = s.ask("SELECT journal_mode, (SELECT count(*) FROM sqlite_schema) FROM pragma_journal_mode")
	}
	if err == nil {
		s.wal = rows[0][0] == "wal"
		err = conn.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(s.authorize)
	}
	if err != nil {
		s.Close()
		return nil, classify(err)
	}
	return s, nil
}

// authorize keeps a request's query from attaching other files or ending the transaction.
func (s *snapshot) authorize(action sqlite.AuthorizerActionCode, table, column, _, _ string) sqlite.AuthorizerReturnCode {
	switch action {
	case sqlite.AuthRead:
		if s.onRead != nil {
			s.onRead(table, column)
		}
	case sqlite.AuthAttach, sqlite.AuthTransaction, sqlite.AuthSavepoint:
		return sqlite.AuthorizerDeny
	}
	return sqlite.AuthorizerOK
}

func (s *snapshot) withConn(use func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	return s.Explain(classify(use()))
}

func (s *snapshot) ask(sql string, args ...any) (rows [][]string, err error) {
	err = s.withConn(func() error {
		rows, err = source.QueryTexts(s.Context(), s.conn, sql, args...)
		return err
	})
	return rows, err
}

func (s *snapshot) Plan(*source.Selection, []byte) (source.Plan, error) {
	plan := source.Plan{Chunks: source.ChunksBetween(nil)}
	if !s.wal {
		plan.Notes = []string{"The database is not in WAL mode, so its writers wait while it is read. `PRAGMA journal_mode=WAL` ends that."}
	}
	return plan, nil
}

func (s *snapshot) Close() {
	s.Life.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.conn.Close() // it only read
}

func classify(err error) error {
	engine, ok := errors.AsType[*sqlite.Error](err)
	switch {
	case !ok || engine.Code() == sqlite3.SQLITE_INTERRUPT:
		return err
	case engine.Code()&0xff == sqlite3.SQLITE_BUSY:
		return fault.New(fault.Busy, "another program has locked the SQLite database").Fix("Run the copy again when it has finished writing.")
	}
	return fault.New(fault.Failed, "SQLite: %w", err)
}
