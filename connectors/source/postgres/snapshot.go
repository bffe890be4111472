package postgres

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// snapshot has a leader, which holds the locks and the exported snapshot and reads the catalog,
// and readers, which import the snapshot as they are needed.
type snapshot struct {
	*source.Life
	database *database
	id       atomic.Value // a string, which changes with the leader
	refused  map[source.Relation]error
	leased   bool // its users are temporary

	handoverMu sync.Mutex
	leaderMu   sync.Mutex
	leader     *pgconn.PgConn
	types      map[typeKey]*columnType

	slots     chan struct{}
	retired   atomic.Int32
	readersMu sync.Mutex
	readers   map[*pgconn.PgConn]bool // true while in use
}

func (d *database) Snapshot(ctx context.Context, relations []source.Relation, readers int) (source.Snapshot, error) {
	leader, err := d.control(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{
		database: d, leader: leader, refused: map[source.Relation]error{}, types: map[typeKey]*columnType{},
		slots: make(chan struct{}, readers), readers: map[*pgconn.PgConn]bool{},
	}
	if err := s.export(ctx, relations); err != nil {
		hangUp(leader)
		return nil, explain(ctx, leader, err)
	}
	s.Life = source.NewLife(ctx)
	if login := loginOf(leader); login.Lease != nil {
		s.leased = true
		go s.followLeases(login)
	}
	s.Watch(s.inTheWay, s.release)
	return s, nil
}

// export locks first: to an older snapshot, a table that was truncated or rewritten looks empty.
func (s *snapshot) export(ctx context.Context, relations []source.Relation) error {
	for _, relation := range relations {
		if err := exec(ctx, s.leader, "SAVEPOINT open"); err != nil {
			return err
		}
		undo := ""
		if s.refused[relation] = lock(ctx, s.leader, relation); s.refused[relation] != nil {
			undo = "ROLLBACK TO open;"
		}
		if err := exec(ctx, s.leader, undo+"RELEASE open"); err != nil {
			return err
		}
		if err := explain(ctx, s.leader, s.refused[relation]); errors.Is(err, source.ErrLapsed) {
			return err
		}
	}
	id, err := exportSnapshot(ctx, s.leader)
	s.id.Store(id)
	return err
}

func exportSnapshot(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	rows, err := query(ctx, conn, "SELECT pg_export_snapshot()")
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// lock plans a read of the relation. Unlike LOCK TABLE, that works for queries and materialised
// views, and with privileges on some columns only.
func lock(ctx context.Context, conn *pgconn.PgConn, relation source.Relation) error {
	if relation.Query != "" {
		// A query that parses on its own cannot close the parentheses that it will be put in.
		if _, err := conn.Prepare(ctx, "", relation.Statement(), nil); err != nil {
			return classify(err)
		}
	}
	_, err := query(ctx, conn, "SELECT FROM "+relation.From(quote)+" LIMIT 0")
	return err
}

// withLeader runs use on the leader. A broken leader ends the snapshot, since its locks are gone.
func (s *snapshot) withLeader(use func(context.Context, *pgconn.PgConn) error) error {
	s.leaderMu.Lock()
	defer s.leaderMu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	err := use(s.Context(), s.leader)
	if err != nil && (s.leader.IsClosed() || s.leader.TxStatus() != 'T') {
		s.End(fault.New(fault.Transient, "the snapshot was lost: %w", err))
	}
	return s.Explain(err)
}

func (s *snapshot) ask(sql string, args ...string) (rows [][]string, err error) {
	err = s.withLeader(func(ctx context.Context, leader *pgconn.PgConn) error {
		rows, err = query(ctx, leader, sql, args...)
		return err
	})
	return rows, err
}

func (s *snapshot) inTheWay() (bool, error) {
	var pids []string
	s.readersMu.Lock()
	for reader := range s.readers {
		pids = append(pids, strconv.Itoa(int(reader.PID())))
	}
	s.readersMu.Unlock()
	rows, err := s.ask(`SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'
		AND pg_blocking_pids(pid) && ($1::int[] || pg_backend_pid())`, "{"+strings.Join(pids, ",")+"}")
	return len(rows) > 0, err
}

func (s *snapshot) release() {
	s.readersMu.Lock()
	for reader, inUse := range s.readers {
		if inUse {
			interrupt(reader)
		} else {
			hangUp(reader)
		}
	}
	clear(s.readers)
	s.readersMu.Unlock()

	s.leaderMu.Lock()
	defer s.leaderMu.Unlock()
	hangUp(s.leader)
}

// withReader runs use on a connection inside the snapshot, and drops the connection if use fails.
func (s *snapshot) withReader(ctx context.Context, use func(*pgconn.PgConn) error) error {
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	reader, err := s.takeReader(ctx)
	if hasCode(err, tooManyConnections) && int(s.retired.Add(1)) < cap(s.slots) {
		return s.withReader(ctx, use) // the slot stays taken, so the snapshot goes on with one reader fewer
	}
	// The server also counts the logins that it is about to refuse, so readers that came together may all have been turned away.
	for pause := 10 * time.Millisecond; hasCode(err, tooManyConnections) && pause < time.Second && backoff.Sleep(ctx, pause) == nil; pause *= 2 {
		reader, err = s.takeReader(ctx)
	}
	defer func() { <-s.slots }()
	if err != nil {
		// The server's complaint about an unknown snapshot is better told as the leader's loss.
		_, lost := s.ask("SELECT")
		return cmp.Or(lost, err)
	}
	err = explain(ctx, reader, use(reader))

	s.readersMu.Lock()
	defer s.readersMu.Unlock()
	if s.readers[reader] = false; err != nil || s.Err() != nil {
		delete(s.readers, reader)
		hangUp(reader)
	}
	return s.Explain(err)
}

func (s *snapshot) takeReader(ctx context.Context) (*pgconn.PgConn, error) {
	s.readersMu.Lock()
	for reader, inUse := range s.readers {
		if !inUse && loginOf(reader).Replaced() {
			delete(s.readers, reader)
			hangUp(reader)
		} else if !inUse {
			s.readers[reader] = true
			s.readersMu.Unlock()
			return reader, nil
		}
	}
	s.readersMu.Unlock()

	reader, err := s.join(ctx)
	if err != nil {
		return nil, err
	}
	s.readersMu.Lock()
	defer s.readersMu.Unlock()
	if err := s.Err(); err != nil {
		hangUp(reader)
		return nil, err
	}
	s.readers[reader] = true
	return reader, nil
}

// literal quotes a value where a statement takes no parameters.
func literal(value string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(value) + "'"
}
