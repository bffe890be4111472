package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"outflow/connectors/source"
)

// scope is a chunk: what to add to a read of the relation.
type scope struct {
	only       bool // the table has no children, and must not gain any
	conditions []string
}

// family is a table and all its partitions or children.
func family(table string) string {
	return `WITH RECURSIVE family(oid) AS (
		SELECT ` + literal(table) + `::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)`
}

// withoutNewcomers is a condition that leaves out the children that the snapshot's catalog lacks. No lock of ours holds
// up ATTACH PARTITION, and the planner would take the newcomer in.
func withoutNewcomers(table string, partitioned bool) string {
	if !partitioned {
		return "(tableoid IN (" + family(table) + " TABLE family)) IS TRUE"
	}
	// With IN, each partition would hash the whole family. The function sees today's catalog, as the planner did.
	return "tableoid <> ALL (ARRAY(" + family(table) + " SELECT relid::oid FROM pg_partition_tree(" + literal(table) + ") EXCEPT TABLE family))"
}

// Plan splits a table by ranges of pages. A range applies to every partition or child at once, so the
// table is always read through its own name, privileges and policies. Values that are stored out of line count towards its size.
func (s *snapshot) Plan(selection *source.Selection, _ []byte) (source.Plan, error) {
	plan := source.Plan{Chunks: source.ChunksBetween(nil)}
	if selection.Query != "" || selection.Limit > 0 {
		return plan, nil
	}
	table := selection.From(quote)
	var rows [][]string
	// System columns need a privilege on the whole table. Before version 14 each range would scan
	// all of it; foreign tables and other storage have no pages.
	err := s.withPrivileges(func(ctx context.Context, leader *pgconn.PgConn) (err error) {
		rows, err = query(ctx, leader, family(table)+`
			SELECT sum(greatest(reltuples, 0))::bigint, sum(size + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0))::bigint, max(size) / current_setting('block_size')::int,
				count(*) = 1 AND bool_and(relkind <> 'p'), has_table_privilege($1, 'SELECT'),
				bool_and(relkind = 'p' OR relkind IN ('r', 'm') AND relam = 2) AND current_setting('server_version_num')::int >= 140000,
				bool_or(relkind = 'p')
			FROM family, LATERAL (SELECT *, pg_relation_size(oid) AS size FROM pg_class WHERE oid = family.oid) c`, table)
		return err
	})
	if err != nil {
		return plan, err
	}
	size, pages, whole := source.Int(rows[0][1]), source.Int(rows[0][2]), scope{only: rows[0][3] == "t"}
	privileged, paged := rows[0][4] == "t", rows[0][5] == "t"
	if !whole.only && privileged {
		whole.conditions = []string{withoutNewcomers(table, rows[0][6] == "t")}
	}
	count := int64(1)
	if privileged && paged && !selection.Few {
		count = max(1, min(int64(source.ChunkCount(size, cap(s.slots))), pages))
	}
	plan.Rows, plan.Chunks = source.Int(rows[0][0]), make([]source.Chunk, count)
	for i := range count {
		part := scope{whole.only, slices.Clone(whole.conditions)}
		if i > 0 {
			part.conditions = append(part.conditions, fmt.Sprintf("ctid >= '(%d,0)'", pages*i/count))
		}
		if i < count-1 {
			part.conditions = append(part.conditions, fmt.Sprintf("ctid < '(%d,0)'", pages*(i+1)/count))
		}
		plan.Chunks[i].From = part
	}
	return plan, nil
}
