package state

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
)

// tx is a transaction whose first error sticks, so that a run of statements needs one check.
type tx struct {
	sql      *sql.Tx
	db       *sql.DB
	prepared *prepared
	ctx      context.Context
	answered func() // keeps ctx from ending
	now      int64
	err      error
	topics   []string // signalled after the commit
	enqueued bool
	store    *Store
	after    []func() // called after the commit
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

// change is write for a function that has no errors but its statements'.
func (s *Store) change(ctx context.Context, with func(*tx)) error {
	return s.write(ctx, func(t *tx) error { with(t); return nil })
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
	t := &tx{sql: begun, db: db, prepared: s.prepared, ctx: ctx, answered: answered, now: s.Now().UnixMicro(), store: s}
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

func (t *tx) count(from string, args ...any) (count int64) {
	t.one("SELECT count(*) FROM "+from, args, &count)
	return count
}

func (t *tx) encode(value any) string {
	data, err := json.Marshal(value)
	t.err = errors.Join(t.err, err)
	return string(data)
}

func (t *tx) decode(text string, into any) {
	t.err = errors.Join(t.err, json.Unmarshal([]byte(text), into))
}

// decodeExact keeps numbers in untyped values as they were written.
func (t *tx) decodeExact(text string, into any) {
	t.err = errors.Join(t.err, jsonvalue.Decode([]byte(text), into))
}

func moment(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// storable returns text that PostgreSQL takes too.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
