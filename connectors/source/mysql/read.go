package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// Plan splits an InnoDB table by the first column of its primary key, in whose order its rows are stored.
// The bounds need not be from the snapshot, since any rising bounds cover every row.
func (s *snapshot) Plan(selection *source.Selection, _ []byte) (source.Plan, error) {
	plan := source.Plan{Chunks: source.ChunksBetween(nil)}
	if selection.Query != "" || selection.Limit > 0 || selection.Few {
		return plan, nil
	}
	rows, err := s.ask("SELECT table_rows, data_length, engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
		selection.Name.Schema, selection.Name.Table)
	if err != nil || len(rows) == 0 {
		return plan, err
	}
	plan.Rows = source.Int(rows[0][0])
	engine, count := rows[0][2], source.ChunkCount(source.Int(rows[0][1]), cap(s.idle))
	if s.leased > 0 {
		// A statement keeps its privileges to its end, but a reader may not be allowed a second one.
		count = min(count, s.leased)
	}
	switch {
	case engine != "InnoDB" && engine != "":
		plan.Notes = []string{engine + " tables have no snapshots: this one was read under a table lock that gives way to writers, at a moment of its own."}
	case count > 1 && s.alone:
		plan.Notes = []string{"Read on one connection, because several could not be shown to share a snapshot. " +
			"That needs a pause in writing; on MySQL also GTIDs or the REPLICATION CLIENT privilege, and on MariaDB the binary log or the PROCESS privilege."}
	case count > 1:
		bounds, err := s.bounds(selection, count, plan.Rows)
		plan.Chunks = source.ChunksBetween(bounds)
		return plan, err
	}
	return plan, nil
}

func (s *snapshot) Read(ctx context.Context, selection *source.Selection, chunk source.Chunk, into *batch.Builder) error {
	bounds := indexBounds(selection.Filters)
	if b, ok := chunk.From.(bound); ok {
		bounds = append(bounds, b.column+" >= "+b.value)
	}
	if b, ok := chunk.Below.(bound); ok {
		bounds = append(bounds, b.column+" < "+b.value)
	}
	if err := checkTimes(selection.Filters); err != nil {
		return err
	}
	sql := selection.Select(expressions(selection, into.MaxRowBytes()), selection.From(quote), operand, filterValue, bounds...)
	return s.withReader(ctx, func(reader *conn) error {
		return reader.stream(ctx, sql, func(rows *result) error { return rows.read(selection, into) })
	})
}

// operand returns a column's value. A TIMESTAMP comes in UTC by way of its stored seconds, which unlike
// the session's wall clock tell the two halves of a repeated hour apart. A zero one stays as it is.
func operand(c *source.Column) string {
	name := source.Quote(c.Name, quote)
	if c.Type.Kind != batch.Timestamp {
		return name
	}
	return fmt.Sprintf("if(unix_timestamp(%[1]s) > 0, TIMESTAMP '1970-01-01 00:00:00' + INTERVAL unix_timestamp(%[1]s) SECOND, %[1]s)", name)
}

var (
	timeType  = regexp.MustCompile(`^time\b`)
	timeValue = regexp.MustCompile(`^-?\d{1,3}:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?$`)
)

// checkTimes refuses what the server would silently take for midnight.
func checkTimes(filters []source.Filter) error {
	for _, filter := range filters {
		for _, value := range filter.Values {
			if timeType.MatchString(filter.Column.SourceType) && !strings.HasSuffix(filter.Operator, "LIKE") && !timeValue.MatchString(value) {
				return fault.New(fault.Invalid, "where %s: %q is not a time", filter.Column.Name, value).Fix("Write a value like 14:30:00.")
			}
		}
	}
	return nil
}

func expressions(selection *source.Selection, limit int) []string {
	guard := source.SizeGuard{Limit: limit}
	columns := make([]string, len(selection.Columns))
	for i, selected := range selection.Columns {
		name := operand(selected.Column)
		switch columns[i] = name; selected.Detail.(fetching) {
		case long:
			guard.Watch(i, "length("+name+")")
		case json:
			guard.Watch(i, "json_storage_size("+name+")")
		case wallClock:
			// Where the clock was put back, by an hour or a half, the instant is lost. Such a value is made unfit.
			columns[i] = fmt.Sprintf(`if(%[1]s IN (from_unixtime(unix_timestamp(%[1]s) + 3600), from_unixtime(unix_timestamp(%[1]s) + 1800)),
				concat(%[1]s, ' came twice: add ?time_zone=UTC to the URL'), %[2]s)`, source.Quote(selected.Name, quote), name)
		case bitField:
			columns[i] = "CAST(" + name + " AS UNSIGNED)"
		case geometry:
			text := strings.ReplaceAll("concat(if(st_srid(?) = 0, '', concat('SRID=', st_srid(?), ';')), st_astext(?))", "?", name)
			// Past max_allowed_packet the text would be NULL. Bytes that are not UTF-8 make it an unfit value instead.
			text = "coalesce(" + text + ", if(" + name + " IS NULL, NULL, concat(X'FF', ' (longer than max_allowed_packet)')))"
			if selected.Target.Kind == batch.Binary {
				text = name
			}
			columns[i] = text
			guard.Watch(i, "length("+name+")")
		}
	}
	return guard.Apply(columns)
}

// filterValue writes numbers bare, since a string would be compared as a float.
func filterValue(column *source.Column, value string) string {
	if column.Type.Kind == batch.Float32 {
		return "CAST(" + value + " AS FLOAT)"
	}
	if column.Numeric() {
		return value
	}
	return inHex(value)
}
