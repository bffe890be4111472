package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"outflow/connectors/source"
	"outflow/protocol/batch"
)

var collations source.Collations

// collation is one of the server's, with its character set.
type collation struct{ name, charset string }

// of returns the SQL for a text in the collation.
func (c collation) of(sql string) string {
	return fmt.Sprintf("(CONVERT(%s USING %s) COLLATE %s)", sql, source.Quote(c.charset, quote), source.Quote(c.name, quote))
}

func (c collation) literal(text string) string {
	return c.of(inHex(text))
}

func (s *snapshot) Collation(relation source.Relation, column *source.Column) (batch.Collation, error) {
	rows, err := s.ask(fmt.Sprintf("SELECT collation(max(c)), charset(max(c)), version() FROM (SELECT %s AS c FROM %s LIMIT 0) t",
		source.Quote(column.Name, quote), relation.From(quote)))
	if err != nil || rows[0][1] == "binary" || column.Number || timeType.MatchString(column.SourceType) {
		return batch.Collation{}, err
	}
	c := collation{rows[0][0], rows[0][1]}
	return collations.Get(rows[0][2]+" "+c.name, func() (derived batch.Collation, err error) {
		rows, err := s.ask(fmt.Sprintf("SELECT %s = %s, weight_string(%s) = concat(weight_string(%[1]s), weight_string(%[1]s))", c.literal("a"), c.literal("a "), c.literal("aa")))
		if err != nil {
			return derived, err
		}
		if derived.Pad = rows[0][0] == "1"; strings.HasSuffix(c.name, "_bin") {
			return derived, nil
		}
		weights, err := s.weights(c)
		if err != nil {
			return derived, err
		}
		derived.Fold, err = source.VerifyFold(foldByWeight(weights, rows[0][1] == "1"), func(fold map[rune]string) ([]rune, error) { return s.differing(c, fold) })
		return derived, err
	})
}

// weights returns the sort key of each character of Unicode's first two planes that the character set has.
func (s *snapshot) weights(c collation) (map[rune]string, error) {
	digit := "(SELECT 0 AS d"
	for d := 1; d < 16; d++ {
		digit += fmt.Sprint(" UNION ALL SELECT ", d)
	}
	character := "CONVERT(unhex(lpad(hex(n), 8, '0')) USING utf32)"
	rows, err := s.ask(fmt.Sprintf(`
		SELECT n, weight_string(%[2]s) FROM (
			SELECT (((p.d * 16 + a.d) * 16 + b.d) * 16 + c.d) * 16 + d.d AS n FROM %[1]s) p, %[1]s) a, %[1]s) b, %[1]s) c, %[1]s) d WHERE p.d < 2) numbers
		WHERE n > 0 AND n NOT BETWEEN 55296 AND 57343 AND hex(CONVERT(%[2]s USING utf32)) = lpad(hex(n), 8, '0')`, digit, c.of(character)))
	weights := make(map[rune]string, len(rows))
	for _, row := range rows {
		weights[rune(source.Int(row[0]))] = row[1]
	}
	return weights, err
}

// foldByWeight replaces each character by the first one of its weight. If a text's weight is just that of its
// characters in a row, one that weighs as several is replaced by those.
func foldByWeight(weights map[rune]string, additive bool) map[rune]string {
	first := map[string]rune{}
	for r, weight := range weights {
		first[weight] = min(cmp.Or(first[weight], r), r)
	}
	first[weights[' ']] = ' ' // so that padding is still seen
	fold, unit := map[rune]string{}, max(len(weights['a']), 1)
	for r, weight := range weights {
		var several strings.Builder
		rest := weight
		for ; additive && len(rest) >= unit && first[rest[:unit]] != 0; rest = rest[unit:] {
			several.WriteRune(first[rest[:unit]])
		}
		folded := several.String()
		if rest != "" {
			folded = string(first[weight])
		}
		if folded != string(r) && r != ' ' {
			fold[r] = folded
		}
	}
	return fold
}

func (s *snapshot) differing(c collation, fold map[rune]string) (differing []rune, err error) {
	var folds, partners []string
	for r, folded := range fold {
		folds = append(folds, fmt.Sprintf("SELECT %d AS n, %s AS c, %s AS f", r, c.literal(string(r)), c.literal(folded)))
	}
	for _, r := range source.Partners {
		partners = append(partners, "SELECT "+c.literal(string(r))+" AS p")
	}
	rows, err := s.ask(fmt.Sprintf("SELECT DISTINCT n FROM (%s) folds, (%s) partners WHERE concat(c, p) <> concat(f, p) OR concat(p, c) <> concat(p, f)",
		strings.Join(folds, " UNION ALL "), strings.Join(partners, " UNION ALL ")))
	for _, row := range rows {
		differing = append(differing, rune(source.Int(row[0])))
	}
	return differing, err
}
