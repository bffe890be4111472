package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"outflow/protocol/spec"
)

// A statement takes this many values at most, and is sent once it has this many bytes.
const batchValues, batchBytes = 240, 1 << 20

// tableOrder lists a backup's tables, each after those that it refers to. It asks SQLite, so that no table
// of a later migration can be forgotten. River's are left out, since its jobs follow from the runs.
func (t *tx) tableOrder() (order []string) {
	seen := map[string]bool{}
	var visit func(table string)
	visit = func(table string) {
		if seen[table] {
			return
		}
		seen[table] = true
		for _, parent := range t.strings(`SELECT "table" FROM pragma_foreign_key_list($1)`, table) {
			visit(parent)
		}
		order = append(order, table)
	}
	for _, table := range t.strings(`SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('goose_db_version', 'turns', 'backup')
			AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'river_*'`) {
		visit(table)
	}
	return order
}

// copyTables replaces the rows of tables that both sides have alike. An error sticks to the target.
func copyTables(tables []string, from, to *tx) {
	for _, table := range slices.Backward(tables) {
		to.exec("DELETE FROM " + spec.Quoted(table))
	}
	for _, table := range tables {
		if to.err == nil {
			if err := copyTable(table, from, to); err != nil {
				to.err = fmt.Errorf("copying the table %s: %w", table, err)
			}
		}
	}
	to.err = errors.Join(to.err, from.err)
}

func copyTable(table string, from, to *tx) error {
	rows, err := from.sql.QueryContext(from.ctx, "SELECT * FROM "+spec.Quoted(table)) //nolint:gosec // the name is quoted
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	var values []any
	for size := 0; to.err == nil && rows.Next(); {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for _, value := range row {
			if text, isText := value.(string); isText && to.store.Shared() { // SQLite takes any bytes for text
				value = storable(text)
			}
			text, _ := value.(string)
			values, size = append(values, value), size+len(text)
		}
		if len(values)+len(row) > batchValues || size > batchBytes {
			to.insert(table, columns, values)
			values, size = values[:0], 0
		}
	}
	to.insert(table, columns, values)
	return errors.Join(rows.Err(), to.err)
}

func (t *tx) insert(table string, columns []string, values []any) {
	if len(values) == 0 {
		return
	}
	var statement strings.Builder
	before := "INSERT INTO " + spec.Quoted(table) + " ("
	for _, column := range columns {
		statement.WriteString(before + spec.Quoted(column))
		before = ", "
	}
	for i := range values {
		before := ", "
		if i == 0 {
			before = ") VALUES ("
		} else if i%len(columns) == 0 {
			before = "), ("
		}
		fmt.Fprint(&statement, before, "$", i+1)
	}
	t.exec(statement.String()+")", values...)
}
