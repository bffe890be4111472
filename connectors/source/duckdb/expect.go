package duckdb

import (
	"context"
	"fmt"
	"strings"

	"outflow/internal/fault"
	"outflow/protocol/spec"
)

const fromResult = " FROM read_parquet('" + resultFile + "') AS result"

// check is a SELECT of one finding.
type check struct {
	name, sql string
	// judge returns what is wrong, or "".
	judge func(finding) string
}

type finding struct {
	Count   int64  `json:"count"`
	Example string `json:"example"`
}

// produce writes the result, and returns its number of rows if it passes every check.
func (s *session) produce(ctx context.Context, query spec.Select, columns []column, limit int) (int64, error) {
	var cast []string
	for i, c := range columns {
		cast = append(cast, fmt.Sprintf("CAST(#%d AS %s) AS %s", i+1, c.as, spec.Quoted(c.Name)))
	}
	rows := "SELECT " + strings.Join(cast, ", ") + " FROM " + selecting(query.Query)
	if limit > 0 {
		rows += fmt.Sprint(" LIMIT ", limit)
	}
	checks := checksFor(query.Expect, columns)
	script := "COPY (FROM " + selecting(rows) + ") TO '" + resultFile + "' (COMPRESSION snappy, ROW_GROUP_SIZE 32768);\nSELECT count(*) AS count" + fromResult + ";\n"
	for _, c := range checks {
		script += "FROM " + selecting(c.sql) + ";\n"
	}
	found, err := run[finding](ctx, s, script)
	switch {
	case err != nil && len(found) > 0 && len(found) <= len(checks):
		return 0, fmt.Errorf("%s: %w", checks[len(found)-1].name, err)
	case err != nil:
		return 0, err
	case len(found) != 1+len(checks):
		return 0, fault.New(fault.Invalid, "expect: a `that` is more than one condition").Fix("Write it as it would stand after WHERE.")
	}
	var wrong []string
	for i, c := range checks {
		if verdict := c.judge(found[i+1]); verdict != "" {
			wrong = append(wrong, c.name+": "+verdict)
		}
	}
	if len(wrong) > 0 {
		return 0, fault.New(fault.Failed, "%s", strings.Join(wrong, "; ")).Fix("Nothing was written. Correct the inputs or the query; `outflow query` can find the rows.")
	}
	return found[0].Count, nil
}

func checksFor(expectations []spec.Expectation, columns []column) (checks []check) {
	for _, c := range columns {
		if c.infinite != nil {
			checks = append(checks, noRow("column "+c.Name, c.infinite("result."+spec.Quoted(c.Name)), "a table cannot hold infinity, which is"))
		}
	}
	for _, e := range expectations {
		for _, name := range e.NotNull {
			checks = append(checks, noRow("expect not_null "+name, "result."+spec.Quoted(name)+" IS NULL", "it is NULL"))
		}
		switch {
		case len(e.Unique) > 0:
			checks = append(checks, unique(e.Unique))
		case e.Rows != nil:
			checks = append(checks, rowCount(*e.Rows))
		case e.That != "":
			checks = append(checks, noRow(fmt.Sprintf("expect that %.200s", oneLine(e.That)), "("+e.That+"\n) IS NOT TRUE", "it is not true"))
		}
	}
	return checks
}

func noRow(name, condition, wrong string) check {
	return check{name, "SELECT count(*) AS count" + fromResult + " WHERE " + condition, func(f finding) string {
		if f.Count == 0 {
			return ""
		}
		return fmt.Sprintf("%s in %d of the rows", wrong, f.Count)
	}}
}

func unique(names []string) check {
	var key, shown []string
	for _, name := range names {
		key, shown = append(key, "result."+spec.Quoted(name)), append(shown, "coalesce(CAST(result."+spec.Quoted(name)+" AS VARCHAR), 'NULL')")
	}
	sql := fmt.Sprintf("SELECT count(*) AS count, left(min(shown), 200) AS example FROM (SELECT concat_ws(', ', %s) AS shown%s GROUP BY %s HAVING count(*) > 1)",
		strings.Join(shown, ", "), fromResult, strings.Join(key, ", "))
	return check{"expect unique " + strings.Join(names, ", "), sql, func(f finding) string {
		if f.Count == 0 {
			return ""
		}
		return fmt.Sprintf("rows share %d of the values, such as (%s)", f.Count, f.Example)
	}}
}

func rowCount(within spec.RowRange) check {
	return check{"expect rows", "SELECT count(*) AS count" + fromResult, func(f finding) string {
		switch {
		case f.Count < within.Min:
			return fmt.Sprintf("there are %d, fewer than %d", f.Count, within.Min)
		case within.Max != nil && f.Count > *within.Max:
			return fmt.Sprintf("there are %d, more than %d", f.Count, *within.Max)
		}
		return ""
	}}
}
