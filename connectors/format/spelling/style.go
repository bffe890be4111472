// Package spelling reads numbers, dates and booleans as people write them, and refuses what can be read in two ways.
package spelling

import (
	"bytes"
	"cmp"
	"strconv"

	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Style is how one column of one file is written. What the settings leave open is settled by the first value
// that can be read in only one way, and all others must then agree.
type Style struct {
	mark        byte   // before decimals, or 0
	order       string // of a date's parts, or ""
	markStated  bool
	orderStated bool
	commaLikely bool
	yearsFrom   int
	currency    rune
	scratch     []byte
}

// NewStyle returns what the settings say. With commaLikely, 1.234 is not taken for a fraction without evidence.
func NewStyle(settings spec.Read, commaLikely bool) Style {
	s := Style{order: settings.DateOrder, orderStated: settings.DateOrder != "", commaLikely: commaLikely, yearsFrom: settings.YearsFrom}
	switch settings.DecimalMark {
	case "point", ".":
		s.mark, s.markStated = '.', true
	case "comma", ",":
		s.mark, s.markStated = ',', true
	}
	return s
}

// Learn looks at a value ahead of its turn. Whatever is wrong with it is reported by Append.
func (s *Style) Learn(kind batch.Kind, text []byte) {
	switch of := batch.Of(kind); {
	case of.Numeric() && s.mark == 0:
		_, _ = s.number(bytes.TrimSpace(text), of, false)
	case isMoment(kind) && s.order == "":
		_, _ = s.moment(bytes.TrimSpace(text), of)
	}
}

// Share gives a file's columns the decimal mark that the others show, if they agree.
func Share(styles []*Style) {
	var mark byte
	for _, s := range styles {
		if s.mark != 0 && mark != 0 && s.mark != mark {
			return
		}
		mark = max(mark, s.mark)
	}
	for _, s := range styles {
		s.mark = mark
	}
}

// Agree adds what another piece of the same column has shown, and fails if that is not the same.
func (s *Style) Agree(other *Style) error {
	switch {
	case s.mark != 0 && other.mark != 0 && s.mark != other.mark:
		return fault.New(fault.Failed, "some numbers may have another decimal mark than others").Fix(markRemedy)
	case s.order != "" && other.order != "" && s.order != other.order:
		return fault.New(fault.Failed, "some dates have day and month in another order than others").Fix(orderRemedy)
	case s.currency != 0 && other.currency != 0 && s.currency != other.currency:
		return fault.New(fault.Failed, "there are amounts in both %c and %c", s.currency, other.currency).Fix("Give the column `type: text`.")
	}
	s.mark, s.order, s.currency = cmp.Or(s.mark, other.mark), cmp.Or(s.order, other.order), cmp.Or(s.currency, other.currency)
	return nil
}

func isMoment(kind batch.Kind) bool {
	return kind == batch.Date || kind == batch.Timestamp || kind == batch.TimestampNTZ
}

// Append adds UTF-8 text to a column. It returns what batch.Column.AppendParsed does,
// or another error for a value that fits in two ways, which no policy may turn into NULL.
func (s *Style) Append(column *batch.Column, text []byte) (err error) {
	of, plain := column.Type, bytes.TrimSpace(text)
	switch {
	case of.Numeric():
		plain, err = s.number(plain, of, true)
	case isMoment(of.Kind):
		plain, err = s.moment(plain, of)
	case of.Kind == batch.Boolean:
		plain = truth(plain)
	default:
		return column.AppendParsed(text)
	}
	if err == nil {
		err = AppendLiteral(column, plain)
	}
	if unfit, ok := err.(*batch.Unfit); ok { //nolint:errorlint // it is never wrapped here
		unfit.Value = string(text)
	}
	return err
}

func truth(text []byte) []byte {
	switch string(bytes.ToLower(text)) {
	case "yes", "y", "on":
		return []byte("1")
	case "no", "n", "off":
		return []byte("0")
	}
	return text
}

// AppendLiteral is batch.Column.AppendParsed that also takes a float written with more digits than it needs,
// such as 0.10000000000000001, as long as every digit is the float's own.
func AppendLiteral(column *batch.Column, text []byte) error {
	if column.Type.Kind == batch.Float64 {
		if v, ok := Float(text); ok {
			column.AppendFloat64(v)
			return nil
		}
	}
	return column.AppendParsed(text)
}

// Float returns the float64 that has all the digits of a number as programs write it.
func Float(text []byte) (float64, bool) {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || bytes.ContainsAny(text, "xX_") {
		return 0, false
	}
	var written, printed, own [32]byte
	digits := significant(written[:0], text)
	if len(digits) == 0 {
		return v, true
	}
	for _, decimals := range []int{-1, len(digits) - 1} {
		if bytes.Equal(digits, significant(own[:0], strconv.AppendFloat(printed[:0], v, 'e', decimals, 64))) {
			return v, true
		}
	}
	return 0, false
}

// significant appends a number's digits without the zeros at either end.
func significant(digits, number []byte) []byte {
	for _, c := range number {
		if c|0x20 == 'e' {
			break
		}
		if isDigit(c) && (c != '0' || len(digits) > 0) {
			digits = append(digits, c)
		}
	}
	return bytes.TrimRight(digits, "0")
}

func isDigit(c byte) bool { return c-'0' <= 9 }
