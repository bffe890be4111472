package mysql

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"

	"outflow/connectors/source"
)

// bound is a key column and a literal, both as SQL.
type bound struct{ column, value string }

func (s *snapshot) bounds(selection *source.Selection, count int, rowCount int64) ([]any, error) {
	key, err := s.primaryKey(selection.Relation)
	if err != nil || len(key) == 0 || !key[0].whole {
		return nil, err
	}
	rows, err := s.ask("SELECT data_type, character_set_name, collation_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND column_name = ?",
		selection.Name.Schema, selection.Name.Table, key[0].column)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	column, from, dataType := source.Quote(key[0].column, quote), selection.From(quote), rows[0][0]
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return integerKey{s, column, from}.bounds("TRUE", count)
	case "binary", "varbinary":
		return s.steppedBounds(column, from, "X'%s'", count, rowCount)
	case "uuid":
		return s.steppedBounds(column, from, "CAST(X'%s' AS uuid)", count, rowCount)
	case "char", "varchar":
		return s.steppedBounds(column, from, "_"+rows[0][1]+" X'%s' COLLATE "+rows[0][2], count, rowCount)
	}
	return nil, nil
}

// integerKey finds bounds without reading the table.
type integerKey struct {
	*snapshot
	column, from string
}

// bounds cuts the rows that meet a condition into about count chunks. It cuts their span evenly, unless the server
// estimates that one side has far more rows than its share, as when a few keys lie far from the rest.
func (k integerKey) bounds(where string, count int) ([]any, error) {
	if count < 2 {
		return nil, nil
	}
	rows, err := k.ask(fmt.Sprintf("SELECT min(%[1]s), max(%[1]s) FROM %[2]s WHERE %[3]s", k.column, k.from, where))
	if err != nil {
		return nil, err
	}
	low, filled := new(big.Int).SetString(rows[0][0], 10)
	high, _ := new(big.Int).SetString(rows[0][1], 10)
	if !filled || low.Cmp(high) == 0 {
		return nil, nil
	}
	lower, at := count/2, new(big.Int).Sub(high, low)
	at.Mul(at, big.NewInt(int64(lower))).Div(at, big.NewInt(int64(count))).Add(at, low).Add(at, big.NewInt(1))
	below, above := fmt.Sprintf("%[1]s >= %[2]d AND %[1]s < %[3]d", k.column, low, at), fmt.Sprintf("%[1]s >= %[2]d AND %[1]s <= %[3]d", k.column, at, high)
	under, underErr := k.estimate(below)
	over, overErr := k.estimate(above)
	if err := cmp.Or(underErr, overErr); err != nil {
		return nil, err
	}
	const doubt = 3 // an estimate can be out by half, either way
	if one, other := under/float64(lower), over/float64(count-lower); one > doubt*other || other > doubt*one {
		lower = int(math.Round(float64(count) * under / (under + over)))
	}
	// A side that earns no chunk goes with its neighbour.
	first, err := k.bounds(below, lower)
	if err != nil {
		return nil, err
	}
	if lower > 0 && lower < count {
		first = append(first, bound{k.column, at.String()})
	}
	rest, err := k.bounds(above, count-lower)
	return append(first, rest...), err
}

// estimate returns how many rows the optimizer expects to meet a condition, which it learns from two descents of the index.
// With FORCE INDEX, MySQL would skip those.
func (k integerKey) estimate(where string) (float64, error) {
	rows, err := k.ask(fmt.Sprintf("EXPLAIN FORMAT=JSON SELECT 1 FROM %s USE INDEX (PRIMARY) WHERE %s", k.from, where))
	if err != nil {
		return 0, err
	}
	count := 1.0
	if found := estimatedRows.FindStringSubmatch(rows[0][0]); found != nil {
		count, _ = strconv.ParseFloat(found[1], 64)
	}
	return max(count, 1), nil
}

// estimatedRows has the names that MariaDB and MySQL's two formats give it.
var estimatedRows = regexp.MustCompile(`"(?:rows|rows_examined_per_scan|estimated_rows)": *([\d.e+]+)`)

// steppedBounds has the server walk its index, since only it knows the order of its collation.
// Each bound goes back as its own bytes in the column's character set.
func (s *snapshot) steppedBounds(column, from, literal string, count int, rowCount int64) (bounds []any, err error) {
	after := ""
	for range count - 1 {
		rows, err := s.ask(fmt.Sprintf("SELECT hex(%[1]s) FROM %[2]s%[3]s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d", column, from, after, rowCount/int64(count)))
		if err != nil || len(rows) == 0 {
			return bounds, err
		}
		value := fmt.Sprintf(literal, rows[0][0])
		bounds, after = append(bounds, bound{column, value}), " WHERE "+column+" > "+value
	}
	return bounds, nil
}
