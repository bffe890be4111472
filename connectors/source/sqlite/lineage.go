package sqlite

import (
	"regexp"
	"slices"
	"strings"

	"outflow/connectors/source"
	"outflow/protocol/spec"
)

func (s *snapshot) Lineage() (*source.Lineage, error) {
	rows, err := s.ask(`SELECT l.name, l.type, s.sql FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view') WHERE l.schema = 'main'`)
	if err != nil {
		return nil, err
	}
	lineage := &source.Lineage{Columns: map[spec.Name][]string{}}
	for _, row := range rows {
		name := spec.Name{Schema: schema, Table: row[0]}
		// Full-text indexes and the like may mirror any table.
		if row[1] == "virtual" || row[1] == "shadow" || s.trace(lineage, name) != nil {
			lineage.Opaque = append(lineage.Opaque, name)
			continue
		}
		generated, err := s.ask("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", name.Table)
		if err != nil {
			return nil, err
		}
		// The catalog does not say what a generated column uses. It can only be a column that the definition names twice.
		var repeated []string
		for _, column := range lineage.Columns[name] {
			if strings.Count(spec.Fold(row[2]), spec.Fold(column)) != 1 {
				repeated = append(repeated, column)
			}
		}
		for _, column := range generated {
			lineage.Flows = append(lineage.Flows, source.Flow{From: name, Columns: repeated, To: name, ToColumn: column[0]})
		}
	}
	for _, row := range rows {
		if row[1] == "view" {
			traceJoins(lineage, spec.Name{Schema: schema, Table: row[0]}, spec.Fold(row[2]))
		}
	}
	return lineage, s.Err()
}

var (
	usingJoin   = regexp.MustCompile(`\busing\b`)
	naturalJoin = regexp.MustCompile(`\bnatural\b`)
)

// traceJoins goes by a view's text for the columns that USING and NATURAL compare, which SQLite does not report.
func traceJoins(lineage *source.Lineage, view spec.Name, definition string) {
	natural := naturalJoin.MatchString(definition)
	if !natural && !usingJoin.MatchString(definition) {
		return
	}
	mentions := func(name string) bool {
		return strings.Contains(definition, spec.Fold(name)) || strings.ContainsAny(name, "\"'`")
	}
	for table, columns := range lineage.Columns {
		if table != view && mentions(table.Table) {
			compared := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !natural && !mentions(column) })
			lineage.Flows = append(lineage.Flows, source.Flow{From: table, Columns: compared, To: view})
		}
	}
}

// trace records a table's columns, and those of other tables that SQLite would read for it.
func (s *snapshot) trace(lineage *source.Lineage, name spec.Name) error {
	return s.withConn(func() error {
		defer func() { s.onRead = nil }()
		s.onRead = func(table, column string) {
			if strings.HasPrefix(table, "sqlite_") {
				lineage.Opaque = append(lineage.Opaque, name)
			} else if table != name.Table {
				lineage.Flows = append(lineage.Flows, source.Flow{From: spec.Name{Schema: schema, Table: table}, Columns: []string{column}, To: name})
			}
		}
		columns, err := s.columns(source.Relation{Name: name})
		for _, column := range columns {
			lineage.Columns[name] = append(lineage.Columns[name], column.Name)
		}
		return err
	})
}
