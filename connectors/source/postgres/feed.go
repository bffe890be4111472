package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

var (
	_ source.Follower   = (*database)(nil)
	_ source.FeedKeeper = (*database)(nil)
	_ source.Speller    = (*feed)(nil)
)

const (
	insufficientPrivilege = "42501"
	objectInUse           = "55006"
)

// feed is a logical replication slot and a publication, which have the same name.
type feed struct {
	source.FeedOptions
	database *database
	// admin reads the catalog, and sender speaks the replication protocol.
	admin, sender *pgconn.PgConn
	// history names the cluster and its timeline.
	history string
	// unpublished says why Prepare could not publish a table.
	unpublished map[spec.Name]error
	// decoded has the members of each table whose changes may have been given.
	decoded map[spec.Name][]uint32
	// loading is the snapshot that is open, and stream the read that is under way.
	loading *snapshot
	stream  *stream
}

func (d *database) Feed(options source.FeedOptions) source.Feed {
	return &feed{FeedOptions: options, database: d, decoded: map[spec.Name][]uint32{}}
}

func hasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

// session returns a connection outside any transaction.
func (d *database) session(ctx context.Context, parameters map[string]string, lockTimeout string) (*pgconn.PgConn, error) {
	conn, err := d.connect(ctx, parameters)
	if err != nil {
		return nil, err
	}
	if err := exec(ctx, conn, settings(false)+"SET default_transaction_read_only = off; SET lock_timeout = "+literal(lockTimeout)); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// administer waits for locks long enough for autovacuum to give way. No writer queues behind the ones that it takes.
func (d *database) administer(ctx context.Context) (*pgconn.PgConn, error) {
	return d.session(ctx, nil, "3s")
}

func (f *feed) ask(ctx context.Context, sql string, args ...string) (rows [][]string, err error) {
	if f.admin != nil && loginOf(f.admin).Replaced() {
		hangUp(f.admin)
		f.admin = nil
	}
	if f.admin == nil {
		if f.admin, err = f.database.administer(ctx); err != nil {
			return nil, err
		}
	}
	rows, err = query(ctx, f.admin, sql, args...)
	return rows, explain(ctx, f.admin, err)
}

// dial opens the sender, unless it is open.
func (f *feed) dial(ctx context.Context) (err error) {
	if f.sender != nil {
		return nil
	}
	if f.sender, err = f.database.session(ctx, map[string]string{"replication": "database"}, "0"); hasCode(err, insufficientPrivilege) {
		return fault.New(fault.Denied, "the login may not use replication").
			Fix("As a superuser, run: ALTER ROLE %s REPLICATION; (on Amazon RDS: GRANT rds_replication TO %[1]s;)", source.Quote(f.admin.ParameterStatus("session_authorization"), quote))
	} else if err != nil {
		return err
	}
	// The slot of a machine that has frozen must be free by the time that another takes over its run.
	if err := exec(ctx, f.sender, "SELECT set_config(name, '10s', false) FROM pg_settings WHERE name = 'wal_sender_timeout' AND context = 'user'"); err != nil {
		return err
	}
	system, err := pglogrepl.IdentifySystem(ctx, f.sender)
	f.history = fmt.Sprintf("%s/%d", system.SystemID, system.Timeline)
	return classify(err)
}

func (f *feed) dropSender() {
	if f.sender != nil {
		hangUp(f.sender)
		f.sender = nil
	}
}

func (f *feed) Close() {
	if f.dropSender(); f.admin != nil {
		hangUp(f.admin)
		f.admin = nil
	}
}

// Snapshot takes the locks as any snapshot does, and then has its readers use that of a temporary slot,
// which knows its place in the log.
func (f *feed) Snapshot(ctx context.Context, relations []source.Relation, readers int) (source.Snapshot, source.Position, error) {
	if err := f.dial(ctx); err != nil {
		return nil, source.Position{}, err
	}
	opened, err := f.database.Snapshot(ctx, relations, readers)
	if err != nil {
		return nil, source.Position{}, err
	}
	f.loading = opened.(*snapshot)
	s := &slotSnapshot{f.loading, f}
	position, err := s.place()
	if err = s.Explain(err); err != nil {
		s.Close()
		return nil, position, err
	}
	return s, position, nil
}

type slotSnapshot struct {
	*snapshot
	feed *feed
}

func (s *slotSnapshot) place() (position source.Position, err error) {
	name := fmt.Sprintf("outflow_snapshot_%d", s.feed.sender.PID())
	slot, err := s.feed.createSlot(s.Context(), name, pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return position, err
	}
	s.handoverMu.Lock()
	s.id.Store(slot.SnapshotName)
	s.handoverMu.Unlock()
	at, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return position, err
	}
	clock, err := s.ask("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
	if err != nil {
		return position, err
	}
	position = place{history: s.feed.history, at: at, last: landmark{at: at}}.position()
	position.Time = time.UnixMicro(source.Int(clock[0][0])).UTC()
	return position, nil
}

// Close drops the temporary slot at once, since the next snapshot may need its room.
func (s *slotSnapshot) Close() {
	s.snapshot.Close()
	if f := s.feed; f.loading == s.snapshot {
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
		defer cancel()
		_ = pglogrepl.DropReplicationSlot(ctx, f.sender, fmt.Sprintf("outflow_snapshot_%d", f.sender.PID()), pglogrepl.DropReplicationSlotOptions{}) // it also goes with its session
		f.loading = nil
		f.dropSender()
	}
}

// createSlot returns once the transactions that are writing have ended.
func (f *feed) createSlot(ctx context.Context, name string, options pglogrepl.CreateReplicationSlotOptions) (pglogrepl.CreateReplicationSlotResult, error) {
	reported, pid := make(chan struct{}), f.sender.PID()
	timer := time.AfterFunc(time.Second, func() {
		defer close(reported)
		rows, _ := f.ask(ctx, "SELECT array_to_string(pg_blocking_pids($1), ', ')", fmt.Sprint(pid)) // only to name them
		what := "the transactions that were open on PostgreSQL to end"
		if len(rows) > 0 && rows[0][0] != "" {
			what += ", first that of process " + rows[0][0]
		}
		f.Waiting(what)
	})
	options.Mode = pglogrepl.LogicalReplication
	slot, err := pglogrepl.CreateReplicationSlot(ctx, f.sender, name, "pgoutput", options)
	if !timer.Stop() {
		<-reported
		f.Waiting("")
	}
	if hasCode(err, "53400") {
		return slot, fault.New(fault.Failed, "PostgreSQL has no free replication slot; a job needs one, and a second while it takes a snapshot").
			Fix("Drop an unused slot, or as a superuser run this and restart the server: ALTER SYSTEM SET max_replication_slots = %s;", f.moreSlots(ctx))
	}
	return slot, classify(err)
}

func (f *feed) moreSlots(ctx context.Context) string {
	if rows, err := f.ask(ctx, "SELECT current_setting('max_replication_slots')::int + 10"); err == nil {
		return rows[0][0]
	}
	return "20"
}

// Now has to see to it that the log is flushed, since only that part is sent and a commit need not wait for it.
// An empty message is the least that makes the server do so.
func (f *feed) Now(ctx context.Context) (source.Position, error) {
	rows, err := f.ask(ctx, `SELECT CASE WHEN pg_current_wal_insert_lsn() = flushed THEN flushed ELSE pg_logical_emit_message(true, 'outflow', '') END
		FROM pg_current_wal_flush_lsn() flushed, set_config('synchronous_commit', 'local', true)`)
	if hasCode(err, insufficientPrivilege) {
		rows, err = f.ask(ctx, "SELECT pg_current_wal_flush_lsn() FROM pg_settings, pg_sleep(3 * setting::float / 1000) WHERE name = 'wal_writer_delay'")
	}
	if err != nil {
		return source.Position{}, err
	}
	at, err := pglogrepl.ParseLSN(rows[0][0])
	return source.Position{At: sortable(at)}, err
}

func (f *feed) Confirm(ctx context.Context, position source.Position) error {
	confirmed, err := placeOf(position)
	if err != nil || confirmed.history != f.history {
		return err
	} else if f.stream != nil {
		return f.stream.report(confirmed.at, false)
	}
	_, err = f.ask(ctx, `SELECT pg_replication_slot_advance(slot_name, $2::pg_lsn) FROM pg_replication_slots
		WHERE slot_name = $1 AND NOT active AND confirmed_flush_lsn < $2::pg_lsn`, f.Name, confirmed.at.String())
	return err
}

func (f *feed) Retained(ctx context.Context) (int64, error) {
	slot, err := f.slot(ctx)
	return slot.retained, err
}

func (f *feed) Spell(ctx context.Context, column *source.Column, value string) (string, error) {
	t := column.Detail.(*columnType)
	switch {
	case t.lands.Kind == batch.Text && t.format == asBytes, strings.HasSuffix(t.name, "citext"):
		return value, nil
	case t.format != asUUID && t.format != asBytes && t.name != "inet" && t.name != "cidr" && t.name != "macaddr" && t.name != "time without time zone":
		return "", fault.New(fault.Invalid, "where %s: changes cannot be filtered by a value of type %s", column.Name, t.name).Fix("Filter by another column.")
	}
	rows, err := f.ask(ctx, "SELECT concat($1::"+t.name+")", value)
	if err != nil {
		return "", err
	}
	if t.lands.Kind == batch.Binary {
		decoded, _ := decodeBytea(nil, []byte(rows[0][0]))
		return string(decoded), nil
	}
	return rows[0][0], nil
}
