// Package postgres reads PostgreSQL in its binary format, in parallel chunks of one exported snapshot.
package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/protocol/spec"
)

const (
	quote              = `"`
	tooManyConnections = "53300"
)

type database struct {
	config      *pgconn.Config
	credentials source.Credentials
	rowSecurity bool
	// tlsImplied says that TLS is verified because the URL does not say otherwise.
	tlsImplied bool
	// spare is the connection that listed the tables, kept for the first snapshot.
	spare *pgconn.PgConn
}

// Open is the source.Opener for postgres:// URLs.
func Open(config source.Config) (source.Source, error) {
	d := &database{credentials: config.Credentials, rowSecurity: config.RowSecurity}
	address := *config.URL
	address.RawQuery = withFilesFrom(config.Dir, address.RawQuery)

	parsed, err := pgconn.ParseConfig(address.String())
	if err == nil && !address.Query().Has("sslmode") {
		mode := "allow"
		if d.tlsImplied = remote(parsed); d.tlsImplied {
			mode = "verify-full"
		}
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&sslmode="+mode, "&")
		parsed, err = pgconn.ParseConfig(address.String())
	}
	if err != nil {
		// The driver's own message repeats the URL, whose parameters may hold a secret.
		return nil, fault.New(fault.Invalid, "the URL is not valid for PostgreSQL: %v", errors.Unwrap(err)).
			Fix("Write it like postgres://reader@host:5432/database?sslmode=verify-full.")
	}
	parsed.DialFunc = source.Dial
	if parsed.ConnectTimeout == 0 {
		parsed.ConnectTimeout = source.ConnectTimeout
	}
	parsed.RuntimeParams["client_encoding"] = "UTF8"
	if parsed.RuntimeParams["application_name"] == "" {
		parsed.RuntimeParams["application_name"] = "outflow"
	}
	d.config = parsed
	return d, nil
}

// withFilesFrom makes the relative paths among a URL's parameters start at dir. The others keep their spelling.
func withFilesFrom(dir, query string) string {
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		name, path, _ := strings.Cut(parameter, "=")
		isFile := slices.Contains([]string{"sslrootcert", "sslcert", "sslkey", "passfile"}, name) && parameter != "sslrootcert=system"
		if plain, err := url.PathUnescape(path); isFile && err == nil && fileurl.From(dir, plain) != plain {
			parameters[i] = name + "=" + strings.ReplaceAll(url.QueryEscape(fileurl.From(dir, plain)), "+", "%20")
		}
	}
	return strings.Join(parameters, "&")
}

func remote(config *pgconn.Config) bool {
	away := func(host string) bool { return !loopback.Host(host) && !strings.HasPrefix(host, "/") }
	for _, fallback := range config.Fallbacks {
		if away(fallback.Host) {
			return true
		}
	}
	return away(config.Host)
}

// settings pin the form of a value's text, and lift the limits that would cut a long copy short.
// The zone and the order of day and month are left alone, because a view's rows may depend on them;
// so is lc_monetary, which says how many digits of a money value are its fraction.
// Keepalives have the server end a session whose agent has vanished, which would keep its locks for two hours.
// They last for the transaction if local, and else for the session.
func settings(local bool) string {
	return fmt.Sprintf(`SELECT set_config(name, value, %t) FROM (VALUES ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'),
		('extra_float_digits', '3'), ('bytea_output', 'hex'), ('standard_conforming_strings', 'on'), ('statement_timeout', '0'),
		('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'), ('transaction_timeout', '0'), ('jit', '0'),
		('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '4'),
		('lock_timeout', '50ms')) s(name, value) WHERE current_setting(name, true) IS NOT NULL;`, local)
}

// connect signs in, with further parameters for the session.
func (d *database) connect(ctx context.Context, parameters map[string]string) (*pgconn.PgConn, error) {
	return source.SignIn(ctx, d.credentials, func(login source.Login) (*pgconn.PgConn, error) {
		config := d.config.Copy()
		config.User, config.Password = cmp.Or(login.User, config.User), cmp.Or(login.Password, config.Password)
		maps.Copy(config.RuntimeParams, parameters)
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			return nil, d.classifyConnect(err)
		}
		conn.CustomData()[loginKey] = login
		return conn, nil
	})
}

// begin connects, and starts a read-only transaction with the given statement.
func (d *database) begin(ctx context.Context, start string) (*pgconn.PgConn, error) {
	conn, err := d.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	// With row_security off, the server raises an error where a policy would have left rows out.
	rowSecurity := "SET LOCAL row_security = off"
	if d.rowSecurity {
		rowSecurity = "SET LOCAL row_security = on"
	}
	if err := exec(ctx, conn, start+";"+settings(true)+rowSecurity); err != nil {
		hangUp(conn)
		return nil, explain(ctx, conn, err)
	}
	return conn, nil
}

// control returns a connection for the catalog and for locks. It reads committed data, so that a
// snapshot exported after the locks were taken is also younger than they are.
func (d *database) control(ctx context.Context) (*pgconn.PgConn, error) {
	if conn := d.spare; conn != nil && !loginOf(conn).Replaced() {
		d.spare = nil
		return conn, nil
	}
	d.Close()
	return d.begin(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
}

const systemSchema = `(n.nspname ~ '^pg_' OR n.nspname = 'information_schema')`

func (d *database) Tables(ctx context.Context) ([]source.Table, error) {
	conn, err := d.control(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := query(ctx, conn, `
		SELECT n.nspname, c.relname,
			CASE WHEN c.relispartition THEN 'partition' WHEN c.relkind = 'p' THEN 'partitioned' WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END,
			greatest(c.reltuples, 0)::bigint, `+systemSchema+`, pg_table_is_visible(c.oid), (
				SELECT json_agg(json_build_object('schema', an.nspname, 'table', a.relname))
				FROM pg_partition_ancestors(c.oid) p JOIN pg_class a ON a.oid = p.relid JOIN pg_namespace an ON an.oid = a.relnamespace
				WHERE c.relispartition AND a.oid <> c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
			AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
		ORDER BY 1, 2`)
	if err == nil {
		err = checkUser(ctx, conn)
	}
	if err != nil {
		hangUp(conn)
		return nil, explain(ctx, conn, err)
	}
	d.spare = conn
	tables := make([]source.Table, len(rows))
	for i, row := range rows {
		tables[i] = source.Table{
			Name: spec.Name{Schema: row[0], Table: row[1]}, Kind: source.Kind(row[2]), Rows: source.Int(row[3]),
			System: row[4] == "t", OnPath: row[5] == "t",
		}
		if row[6] != "" {
			if err := json.Unmarshal([]byte(row[6]), &tables[i].Ancestors); err != nil {
				return nil, err
			}
		}
	}
	return tables, nil
}

func (d *database) Close() {
	if d.spare != nil {
		hangUp(d.spare)
		d.spare = nil
	}
}

const goodbyeTimeout = 2 * time.Second

// hangUp closes an idle connection. Its transaction only read, so there is nothing to lose.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	_ = conn.Close(ctx)
}

// interrupt ends a connection that another goroutine is using, even if the server is not sending.
func interrupt(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	_ = conn.CancelRequest(ctx)
	_ = conn.Conn().Close()
}

func exec(ctx context.Context, conn *pgconn.PgConn, sql string) error {
	return classify(conn.Exec(ctx, sql).Close())
}

// query returns the rows of one statement as text, with "" for NULL.
func query(ctx context.Context, conn *pgconn.PgConn, sql string, args ...string) ([][]string, error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	var rows [][]string
	result := conn.ExecParams(ctx, sql, values, nil, nil, nil)
	for result.NextRow() {
		row := make([]string, len(result.Values()))
		for i, value := range result.Values() {
			row[i] = string(value)
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, classify(err)
}

func (d *database) classifyConnect(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		if !strings.HasPrefix(server.Code, "28") {
			return classify(server)
		}
		return fault.New(fault.Denied, "PostgreSQL %w: %w", source.ErrRefused, server).
			Fix("Check the connection's user and password in agent.yaml, and the server's pg_hba.conf.")
	}
	if _, unreachable := errors.AsType[net.Error](err); !unreachable && d.tlsImplied {
		return fault.New(fault.Failed, "no verified TLS connection to PostgreSQL: %w", err).
			Fix("Add ?sslrootcert=PATH to the URL to trust the server's authority, ?sslmode=require to encrypt without verifying, or ?sslmode=disable.")
	}
	return fault.New(fault.Transient, "cannot reach PostgreSQL: %w", err).Fix("Check the URL in agent.yaml, and that the server is up.")
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fault.New(fault.Transient, "the connection to PostgreSQL broke: %w", err)
	}
	switch code := server.Code; {
	case code == "55P03":
		return fault.New(fault.Busy, "another session holds an exclusive lock on the table").Fix("Run the copy again when its ALTER, TRUNCATE or LOCK has ended.")
	case code == "42501" && server.Routine == "check_enable_rls":
		return fault.New(fault.Denied, "row-level security would leave rows out: %s", server.Message).
			Fix("Give the login BYPASSRLS or, if only its visible rows are wanted, set `row_security: true` on the connection in agent.yaml.")
	case code == "42501":
		return fault.New(fault.Denied, "PostgreSQL: %w", server).Fix("Grant SELECT to the connection's login, or skip the columns that it may not read.")
	case code == "22021" || code == "22P05":
		return fault.New(fault.Failed, "PostgreSQL holds text that is not valid in its own encoding: %w", server).
			Fix("Repair the value, or read the column as bytes with a query that calls convert_to(column, 'SQL_ASCII').")
	case code == tooManyConnections:
		return fault.New(fault.Transient, "PostgreSQL: %w", server).Fix("A copy needs two connections. Raise the login's CONNECTION LIMIT, or lower `max_connections` in agent.yaml.")
	// Lost connections, conflicts with recovery, shutdowns, and what follows from them.
	case code[:2] == "08" || code[:2] == "40" || code[:2] == "57" || code == "25P02" || code == "72000":
		return fault.New(fault.Transient, "PostgreSQL: %w", server)
	}
	return fault.New(fault.Failed, "PostgreSQL: %w", server)
}
