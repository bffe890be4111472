package postgres

import (
	"outflow/connectors/source"
	"outflow/protocol/spec"
)

const columnsSQL = `
	SELECT c.oid, n.nspname, c.relname, a.attname
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
	WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped AND NOT ` + systemSchema

// flowsSQL returns rows of: from table, from column, to table, to column. A missing from table means anything,
// and a missing column means all of them.
const flowsSQL = `
	WITH uses AS (
		SELECT r.ev_class AS view, r.ev_action::text LIKE '%:varattno 0 %' AS whole_rows, d.refclassid, d.refobjid, d.refobjsubid
		FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
		WHERE r.ev_type = '1' AND r.ev_class >= 16384 AND (d.refclassid, d.refobjid) <> ('pg_class'::regclass, r.ev_class))
	-- A partition or child shares its columns with its parent.
	SELECT a.attrelid, a.attname, other, a.attname
	FROM pg_inherits, LATERAL (VALUES (inhrelid, inhparent), (inhparent, inhrelid)) pair(one, other)
		JOIN pg_attribute a ON a.attrelid = one AND a.attnum > 0
	-- A generated column: before version 15 the column has the dependency, and later its expression.
	UNION SELECT d.refobjid, a.attname, g.attrelid, g.attname
	FROM pg_attrdef e JOIN pg_attribute g ON (g.attrelid, g.attnum) = (e.adrelid, e.adnum) AND g.attgenerated <> ''
		JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND (d.classid, d.objid, d.objsubid) IN
			(('pg_attrdef'::regclass, e.oid, 0), ('pg_class'::regclass, e.adrelid, e.adnum))
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
	-- A view. The catalog does not record which table a reference to a whole row is to.
	UNION SELECT refobjid, CASE WHEN NOT whole_rows THEN coalesce(a.attname, 'ctid') END, view, NULL
	FROM uses LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (refobjid, refobjsubid) WHERE refclassid = 'pg_class'::regclass
	-- A function may read any table, unless it is compiled and immutable.
	UNION SELECT NULL, NULL, view, NULL
	FROM uses LEFT JOIN pg_operator o ON refclassid = 'pg_operator'::regclass AND o.oid = refobjid
		JOIN pg_proc p ON p.oid = CASE WHEN refclassid = 'pg_proc'::regclass THEN refobjid ELSE o.oprcode::oid END
		JOIN pg_language l ON l.oid = p.prolang
	WHERE p.provolatile <> 'i' OR l.lanname NOT IN ('c', 'internal')
	-- So may the built-in functions that run a query, the planner's statistics, and a foreign table.
	UNION SELECT NULL, NULL, ev_class, NULL FROM pg_rewrite WHERE ev_class >= 16384 AND ev_action::text ~ (
		SELECT ':relid (2619|3429) |:funcid (' || string_agg(oid::text, '|') || ') ' FROM pg_proc WHERE proname ~ '_to_xml|^ts_(stat|rewrite)$')
	UNION SELECT NULL, NULL, ftrelid, NULL FROM pg_foreign_table`

func (s *snapshot) Lineage() (*source.Lineage, error) {
	columns, err := s.ask(columnsSQL)
	if err != nil {
		return nil, err
	}
	flows, err := s.ask(flowsSQL)
	if err != nil {
		return nil, err
	}
	lineage := &source.Lineage{Columns: map[spec.Name][]string{}}
	names := map[string]spec.Name{}
	for _, row := range columns {
		name := spec.Name{Schema: row[1], Table: row[2]}
		names[row[0]], lineage.Columns[name] = name, append(lineage.Columns[name], row[3])
	}
	for _, row := range flows {
		from, fromKnown := names[row[0]]
		to, toKnown := names[row[2]]
		switch {
		case !toKnown:
		case !fromKnown: // which includes the system's views
			lineage.Opaque = append(lineage.Opaque, to)
		case row[1] == "":
			lineage.Flows = append(lineage.Flows, source.Flow{From: from, Columns: lineage.Columns[from], To: to})
		default:
			lineage.Flows = append(lineage.Flows, source.Flow{From: from, Columns: row[1:2], To: to, ToColumn: row[3]})
		}
	}
	return lineage, nil
}
