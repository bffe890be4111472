package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"

	"modernc.org/sqlite"

	"outflow/connectors/source"
	"outflow/protocol/batch"
)

func (s *snapshot) Read(ctx context.Context, selection *source.Selection, _ source.Chunk, into *batch.Builder) error {
	guard := source.SizeGuard{Limit: into.MaxRowBytes()}
	columns := make([]string, len(selection.Columns))
	for i, selected := range selection.Columns {
		// An expression has no declared type, which keeps the driver from parsing dates its own way.
		name := source.Quote(selected.Name, quote)
		if columns[i] = "+" + name; selected.Misfits == nil {
			guard.Watch(i, "octet_length("+name+")")
		}
	}
	sql := selection.Select(guard.Apply(columns), selection.From(quote), operand, filterValue)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.Context(), cancel)()
	return s.withConn(func() error {
		return source.Query(ctx, s.conn, sql, nil, func(rows driver.Rows) error {
			early := readAhead(rows)
			defer early.Close()
			err := source.ReadRows(early, selection, into, classify)
			if err != nil {
				cancel() // the next row may be a long way off
			}
			return err
		})
	})
}

// momentFunction makes timestamps comparable: SQLite keeps them as text, with or without a T, a fraction or a zone.
const momentFunction = "outflow_moment"

func canonicalMoment(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	if args[0] == nil {
		return nil, nil
	}
	column := batch.Column{Type: batch.Of(batch.Timestamp)}
	if err := column.AppendParsed([]byte(source.Text(args[0]))); len(column.Numbers) == 0 {
		return nil, fmt.Errorf("`where` or `watermark` met a value that it cannot compare: %w", err)
	}
	return column.Numbers[0], nil
}

func temporal(c *source.Column) bool {
	return c.Type.Kind == batch.Date || c.Type.Kind == batch.Timestamp || c.Type.Kind == batch.TimestampNTZ
}

func operand(c *source.Column) string {
	name := source.Quote(c.Name, quote)
	switch {
	case temporal(c):
		return momentFunction + "(" + name + ")"
	case c.Type.Kind == batch.Boolean:
		return "CASE lower(" + name + ") WHEN 'true' THEN 1 WHEN 't' THEN 1 WHEN 'false' THEN 0 WHEN 'f' THEN 0 ELSE " + name + " END"
	}
	return name
}

func filterValue(c *source.Column, value string) string {
	text := source.Quote(value, "'")
	switch {
	case c.Numeric():
		return value
	case temporal(c):
		return momentFunction + "(" + text + ")"
	case c.Type.Kind == batch.Binary:
		return "CAST(" + text + " AS BLOB)"
	case c.SourceType == "" && source.IsNumber(value): // without a declared type, 5 and '5' differ
		return "iif(typeof(" + operand(c) + ") = 'text', " + text + ", " + value + ")"
	}
	return text
}
