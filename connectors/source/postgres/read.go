package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

func (s *snapshot) Read(ctx context.Context, selection *source.Selection, chunk source.Chunk, into *batch.Builder) error {
	rows := newRowDecoder(selection, into)
	err := s.withReader(ctx, func(reader *pgconn.PgConn) error {
		var guard []string
		if loginOf(reader).Lease != nil {
			guard = []string{userExists}
		}
		if err := rows.query(ctx, reader, statement(selection, rows.columns, chunk, guard...)); err != nil {
			return err
		}
		return checkUnchanged(ctx, reader)
	})
	if tooLarge, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return s.nameLargeValue(ctx, selection, chunk, into, tooLarge.ActualBodyLen)
	}
	if err != nil {
		return err
	}
	// The leader's locks vouch for these rows only if it has lived until now.
	_, err = s.ask("SELECT")
	return err
}

func statement(selection *source.Selection, columns []string, chunk source.Chunk, more ...string) string {
	part, _ := chunk.From.(scope)
	from := selection.From(quote)
	if part.only {
		from = "ONLY " + from
	}
	operand := func(c *source.Column) string {
		return source.Quote(c.Name, quote) + c.Detail.(*columnType).cast
	}
	value := func(c *source.Column, v string) string {
		if c.Type.Integer() {
			return v // checked to be a number; unquoted, it may be wider than the column
		}
		if c.Type.Kind == batch.Timestamp {
			v += "+00"
		}
		return literal(v)
	}
	return selection.Select(columns, from, operand, value, append(more, part.conditions...)...)
}

// checkUnchanged covers the tables that the leader could not know to lock, which a function reads:
// the catalog as of the snapshot must name the files that were just read.
func checkUnchanged(ctx context.Context, reader *pgconn.PgConn) error {
	rows, err := query(ctx, reader, `
		SELECT relation::regclass FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
		WHERE locktype = 'relation' AND pid = pg_backend_pid()
			AND (c.oid IS NULL OR c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))`)
	if err == nil && len(rows) > 0 {
		return fault.New(fault.Transient, "%s was truncated or rewritten after the snapshot was taken", rows[0][0])
	}
	return err
}

// nameLargeValue asks the server which value made a row too large to fetch.
func (s *snapshot) nameLargeValue(ctx context.Context, selection *source.Selection, chunk source.Chunk, into *batch.Builder, size int) error {
	unnamed := fault.New(fault.TooLarge, "a row of %d bytes is too large for the agent's memory", size).Fix("Raise `limits.memory` in agent.yaml.")
	if into.Provisional() {
		return unnamed
	}
	var lengths []string
	for i := range selection.Columns {
		selected := &selection.Columns[i]
		sql, _ := expression(selected)
		if selected.Type.Kind != batch.Binary || selected.Converted() {
			sql = "(" + sql + ")::text"
		}
		lengths = append(lengths, "octet_length("+sql+")")
	}
	greatest := "greatest(" + strings.Join(lengths, ", ") + ")"
	columns := []string{"array_position(ARRAY[" + strings.Join(lengths, ", ") + "], " + greatest + ") - 1"}
	for _, key := range into.Key() {
		columns = append(columns, "left("+source.Quote(selection.Columns[key].Name, quote)+"::text, 80)")
	}
	all := *selection
	all.Limit = 0
	return s.withReader(ctx, func(reader *pgconn.PgConn) error {
		rows, err := query(ctx, reader, statement(&all, columns, chunk)+" ORDER BY "+greatest+" DESC NULLS LAST LIMIT 1")
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return unnamed
		}
		return into.TooLarge(int(source.Int(rows[0][0])), rows[0][1:], size)
	})
}
