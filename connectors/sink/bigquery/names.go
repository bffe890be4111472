package bigquery

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

const (
	maxColumnName = 300
	maxNesting    = 15
	rename        = "Give it another name, with `columns: {%s: {as: NAME}}`."
)

var (
	reservedPrefixes = []string{
		"_TABLE_", "_FILE_", "_PARTITION", "_ROW_TIMESTAMP", "__ROOT__", "_COLIDENTIFIER",
		"_CHANGE_SEQUENCE_NUMBER", "_CHANGE_TYPE", "_CHANGE_TIMESTAMP",
	}
	// plainName is what BigQuery takes where it has no flexible names: inside structs, and in external tables.
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// tableID returns the name of the table for a folder. Two folders can have the same; survey refuses the second.
func tableID(folder string) string {
	return strings.Map(func(r rune) rune {
		if r != '-' && forbids(r) {
			return '_'
		}
		return r
	}, folder)
}

func forbids(r rune) bool { return r != '_' && !unicode.In(r, unicode.L, unicode.M, unicode.N) }

func quote(name string) string { return "`" + name + "`" }

func reserved(name string) bool {
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(strings.ToUpper(name), prefix) {
			return true
		}
	}
	return utf8.RuneCountInString(name) > maxColumnName
}

// checkNames refuses the names that no change of single characters makes valid.
func checkNames(schema batch.Schema, flexible bool) error {
	for _, column := range schema {
		original := cmp.Or(column.Original, column.Name)
		switch {
		case reserved(column.Name) || column.Name == "" || strings.ContainsFunc(column.Name, forbids):
			return fault.New(fault.Invalid, "BigQuery reserves the start of the column name %s, or it has over %d characters", column.Name, maxColumnName).Fix(rename, original)
		case !flexible && !plainName.MatchString(column.Name):
			return fault.New(fault.Invalid, "an external table cannot have the column %s, which starts with a digit", column.Name).Fix(rename, original)
		}
		if problem := memberProblem(column.Type, 0); problem != "" {
			return fault.New(fault.Invalid, "BigQuery cannot hold column %s: %s", column.Name, problem).Fix("Leave it out, with `columns: {%s: {skip: true}}`.", original)
		}
	}
	return nil
}

func memberProblem(t batch.Type, depth int) string {
	switch t.Kind {
	case batch.Struct:
		depth++
	case batch.List, batch.Map:
		depth += 2
	}
	if depth > maxNesting {
		return "it is nested too deeply"
	}
	taken := map[string]bool{}
	for _, member := range t.Fields {
		if !plainName.MatchString(member.Name) || reserved(member.Name) || taken[strings.ToLower(member.Name)] {
			return "it does not allow a member named " + fault.OneLine(member.Name)
		}
		taken[strings.ToLower(member.Name)] = true
		if problem := memberProblem(member.Type, depth); problem != "" {
			return problem
		}
	}
	return ""
}
