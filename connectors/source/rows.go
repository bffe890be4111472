package source

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unsafe"

	"outflow/protocol/batch"
)

// SizeGuard keeps a server from sending a row that is too large, for drivers that would take any size.
type SizeGuard struct {
	Limit   int
	watched []int
	lengths []string
}

// Watch adds selected column i, given the expression for its length in bytes.
func (g *SizeGuard) Watch(i int, length string) {
	g.watched, g.lengths = append(g.watched, i), append(g.lengths, "coalesce("+length+", 0)")
}

// Apply holds back every value above an equal share of the limit if the row is too large, of which there is
// then at least one. It adds a last column that tells RefuseHeldBack the row's size and the first such value.
func (g *SizeGuard) Apply(columns []string) []string {
	if len(g.watched) == 0 {
		return columns
	}
	// To name the sum once for each value takes SQL that grows with the square of their number.
	const mostSummed = 48
	total, share, first := sum(g.lengths), g.Limit/len(g.watched), ""
	for n, i := range g.watched {
		heldBack := fmt.Sprintf("%s > %d", g.lengths[n], share)
		first += fmt.Sprintf(" WHEN %s THEN %d", heldBack, i)
		if len(g.watched) <= mostSummed {
			heldBack += fmt.Sprintf(" AND %s > %d", total, g.Limit)
		} else {
			heldBack = fmt.Sprintf("%s > %d", g.lengths[n], g.Limit)
		}
		columns[i] = fmt.Sprintf("CASE WHEN %s THEN NULL ELSE %s END", heldBack, columns[i])
	}
	return append(columns, fmt.Sprintf("CASE WHEN %[1]s > %[2]d THEN %[1]s * %[3]d + CASE%[4]s END END", total, g.Limit, batch.MaxColumns, first))
}

// sum adds terms in a balanced tree, since servers limit an expression's depth.
func sum(terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + sum(terms[:len(terms)/2]) + " + " + sum(terms[len(terms)/2:]) + ")"
}

// RefuseHeldBack returns the error for a row whose last column, from a SizeGuard, is not NULL.
func RefuseHeldBack(into *batch.Builder, last string) error {
	held, err := strconv.Atoi(last)
	if err != nil {
		return err
	}
	return into.RefuseValue(held%batch.MaxColumns, held/batch.MaxColumns)
}

// ReadRows adds a database/sql driver's rows to the builder. It passes the driver's errors through classify.
func ReadRows(rows driver.Rows, selection *Selection, into *batch.Builder, classify func(error) error) error {
	values := make([]driver.Value, len(rows.Columns()))
	guarded := len(values) > len(selection.Columns)
	var text []byte
	for {
		if err := rows.Next(values); err == io.EOF { //nolint:errorlint // only the driver's own io.EOF is the end of the rows
			return nil
		} else if err != nil {
			return classify(err)
		}
		size := 0
		for i := range selection.Columns {
			selected := &selection.Columns[i]
			var n int
			var err error
			switch value := values[i].(type) {
			case nil:
				into.Columns[i].AppendNull()
			case int64:
				n, err = selected.AppendInt(into, i, value, &text)
			case float64:
				n, err = selected.AppendFloat(into, i, value, 64, &text)
			case float32:
				n, err = selected.AppendFloat(into, i, float64(value), 32, &text)
			case []byte:
				n, err = len(value), selected.AppendText(into, i, value)
			case string:
				n, err = len(value), selected.AppendText(into, i, unsafe.Slice(unsafe.StringData(value), len(value))) // which only reads it
			default:
				err = fmt.Errorf("column %s: the driver returned an unexpected %T", selected.Name, value)
			}
			if size += n; err != nil {
				return err
			}
		}
		if guarded && values[len(values)-1] != nil {
			return RefuseHeldBack(into, Text(values[len(values)-1]))
		}
		if err := into.EndRow(size); err != nil {
			return err
		}
	}
}

// appendFloat writes the shortest text that reads back as v, with an exponent only for extreme values.
func appendFloat(text []byte, v float64, bits int) []byte {
	if magnitude := max(v, -v); magnitude >= 1e-4 && magnitude < 1e15 {
		return strconv.AppendFloat(text, v, 'f', -1, bits)
	}
	return strconv.AppendFloat(text, v, 'g', -1, bits)
}

// Text returns a driver's value as text, and "" for NULL.
func Text(value driver.Value) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []byte:
		return string(value)
	}
	return fmt.Sprint(value)
}

// Query runs a prepared statement on a driver's connection, and gives its rows to use.
func Query(ctx context.Context, conn driver.Conn, sql string, args []any, use func(driver.Rows) error) error {
	statement, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, sql)
	if err != nil {
		return err
	}
	defer statement.Close()
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, named)
	if err != nil {
		return err
	}
	if err := use(rows); err != nil {
		_ = rows.Close() // the first error is the cause
		return err
	}
	return rows.Close()
}

// QueryTexts returns all rows of a small result as text.
func QueryTexts(ctx context.Context, conn driver.Conn, sql string, args ...any) (result [][]string, err error) {
	err = Query(ctx, conn, sql, args, func(rows driver.Rows) error {
		result, err = allTexts(rows)
		return err
	})
	return result, err
}

func allTexts(rows driver.Rows) (result [][]string, err error) {
	values := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = Text(value)
		}
		result = append(result, row)
	}
	if errors.Is(err, io.EOF) {
		return result, nil
	}
	return nil, err
}

// Int reads a number from the catalog, where a missing one counts as 0.
func Int(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
