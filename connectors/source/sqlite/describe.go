package sqlite

import (
	"strings"

	"modernc.org/sqlite"

	"outflow/connectors/source"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

type columnLister interface {
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

// columns compiles a read of the relation without running it. The caller holds the connection.
func (s *snapshot) columns(relation source.Relation) ([]sqlite.ColumnInfo, error) {
	if relation.Query != "" {
		// A query that compiles on its own cannot close the parentheses that it will be put in.
		if _, err := s.conn.(columnLister).ColumnInfo(relation.Statement()); err != nil {
			return nil, err
		}
	}
	return s.conn.(columnLister).ColumnInfo("SELECT * FROM " + relation.From(quote))
}

func (s *snapshot) Describe(relation source.Relation) (*source.Description, error) {
	description := new(source.Description)
	err := s.withConn(func() error {
		columns, err := s.columns(relation)
		for _, column := range columns {
			description.Columns = append(description.Columns, describeColumn(column.Name, column.DeclType))
		}
		return err
	})
	if err != nil || relation.Query != "" {
		return description, err
	}
	rows, err := s.ask("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", relation.Name.Table)
	for _, row := range rows {
		description.Key = append(description.Key, row[0])
	}
	return description, err
}

// describeColumn follows SQLite's rules for a column's affinity, after the customary names for what it has no type for.
// Any column may hold any value, so every type but text and binary can be missed.
func describeColumn(name, declared string) source.Column {
	upper := strings.ToUpper(declared)
	has := func(words ...string) bool {
		for _, word := range words {
			if strings.Contains(upper, word) {
				return true
			}
		}
		return false
	}
	column := source.Column{Name: name, SourceType: declared, Type: batch.Of(batch.Text)}
	switch decimal, err := batch.ParseType(declared); {
	case err == nil && decimal.Kind == batch.Decimal:
		column.Type = decimal
	case upper == "DATE":
		column.Type = batch.Of(batch.Date)
	case has("TIMESTAMPTZ", "WITH TIME ZONE"):
		column.Type = batch.Of(batch.Timestamp)
	case has("DATETIME", "TIMESTAMP"):
		column.Type = batch.Of(batch.TimestampNTZ)
	case has("BOOL"):
		column.Type = batch.Of(batch.Boolean)
	case has("INT") && !has("POINT", "INTERVAL"):
		column.Type = batch.Of(batch.Int64)
	case has("CHAR", "CLOB", "TEXT"):
	case has("BLOB", "BINARY"):
		column.Type = batch.Of(batch.Binary)
	case has("REAL", "FLOA", "DOUB"):
		column.Type = batch.Of(batch.Float64)
	}
	if column.Type.Kind != batch.Text && column.Type.Kind != batch.Binary {
		column.Misfits = source.MisfitsOf(column.Type)
	}
	return column
}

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
	return lineage, s.Err()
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
