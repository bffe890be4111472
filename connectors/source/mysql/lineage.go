package mysql

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"outflow/connectors/source"
	"outflow/protocol/spec"
)

const quotedName = "`((?:[^`]|``)+)`"

// The server stores a view with every table and column spelled out in quotes, and * expanded.
var (
	tableReference = regexp.MustCompile(`(?:from|join) \(*` + quotedName + `\.` + quotedName + `(\.?)`)
	storedFunction = regexp.MustCompile("[`\"]\\(")
	// A view made under sql_quote_show_create=0 has bare names, among which a function's cannot be told.
	bareName = regexp.MustCompile(" AS [^`]|(?:from|join) \\(*[^`(\\s]+\\.")
)

func (s *snapshot) Lineage() (*source.Lineage, error) {
	columns, err := s.ask(`SELECT table_schema, table_name, column_name, generation_expression
		FROM information_schema.columns WHERE table_schema NOT IN ` + systemSchemas)
	if err != nil {
		return nil, err
	}
	// A definition that the login may not see is empty. So is that of a table that shows other tables.
	views, err := s.ask(`SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema NOT IN ` + systemSchemas + `
		UNION ALL SELECT table_schema, table_name, '' FROM information_schema.tables WHERE upper(engine) IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER')`)
	if err != nil {
		return nil, err
	}
	lineage := &source.Lineage{Columns: map[spec.Name][]string{}}
	for _, row := range columns {
		name := spec.Name{Schema: row[0], Table: row[1]}
		lineage.Columns[name] = append(lineage.Columns[name], row[2])
	}
	for _, row := range columns {
		if name := (spec.Name{Schema: row[0], Table: row[1]}); row[3] != "" {
			lineage.Flows = append(lineage.Flows, source.Flow{From: name, Columns: mentioned(row[3], lineage.Columns[name]), To: name, ToColumn: row[2]})
		}
	}
	for _, row := range views {
		traceView(lineage, spec.Name{Schema: row[0], Table: row[1]}, row[2])
	}
	return lineage, nil
}

func traceView(lineage *source.Lineage, view spec.Name, definition string) {
	opaque := !strings.Contains(definition, " AS `") || bareName.MatchString(definition) || storedFunction.MatchString(definition)
	for _, match := range tableReference.FindAllStringSubmatch(definition, -1) {
		unquote := strings.NewReplacer("``", "`")
		table := spec.Name{Schema: unquote.Replace(match[1]), Table: unquote.Replace(match[2])}
		if columns, known := lineage.Columns[table]; known {
			lineage.Flows = append(lineage.Flows, source.Flow{From: table, Columns: mentioned(definition, columns), To: view})
			continue
		}
		// EXTRACT and TRIM put a column after "from": that of a table, or of an alias that is declared somewhere.
		isColumn := match[3] != "" || strings.Contains(definition, "` `"+match[1]+"`") || strings.Contains(definition, ") `"+match[1]+"`")
		opaque = opaque || !isColumn
	}
	if opaque {
		lineage.Opaque = append(lineage.Opaque, view)
	}
}

// mentioned returns the columns that the server's text of an expression may name. Depending on
// the server's settings, a name there has backticks, double quotes or none.
func mentioned(sql string, columns []string) []string {
	words := func(text string) string {
		return " " + strings.Join(strings.FieldsFunc(spec.Fold(text), func(r rune) bool {
			return r < utf8.RuneSelf && r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}), " ")
	}
	sql = words(sql) + " "
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return !strings.Contains(sql, strings.TrimRight(words(column), " ")+" ")
	})
}
