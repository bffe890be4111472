package spelling

import "outflow/protocol/batch"

// Quick is a shortcut to Style.Append for text that is not empty and is spelled in the plainest way.
// It reports whether it added the value.
type Quick func(*batch.Column, []byte) bool

var powers = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// Quick returns the shortcut for a type, or nil.
func (s *Style) Quick(of batch.Type) Quick {
	switch {
	case of.Kind == batch.Text:
		return func(column *batch.Column, text []byte) bool {
			column.AppendBytes(text)
			return true
		}
	case of.Kind == batch.Boolean:
		return quickBoolean
	case of.Kind == batch.Date:
		return (*batch.Column).AppendISODate
	case isMoment(of.Kind):
		return (*batch.Column).AppendISOTimestamp
	case of.Integer():
		return quickInteger(uint64(1) << (of.Bits() - 1))
	case of.Kind == batch.Decimal && !of.Wide():
		return s.quickDecimal(of.Precision, of.Scale)
	case of.Kind == batch.Float64:
		return s.quickFloat
	}
	return nil
}

func quickBoolean(column *batch.Column, text []byte) bool {
	switch string(text) {
	case "t", "1", "true", "TRUE", "True":
		column.AppendNumber(1)
	case "f", "0", "false", "FALSE", "False":
		column.AppendNumber(0)
	default:
		return false
	}
	return true
}

func quickInteger(limit uint64) Quick {
	return func(column *batch.Column, text []byte) bool {
		sign := int64(1)
		if text[0] == '-' {
			sign, text = -1, text[1:]
		}
		var n uint64
		for _, c := range text {
			if c -= '0'; c > 9 {
				return false
			}
			n = n*10 + uint64(c)
		}
		if n >= limit || uint(len(text)-1) >= 18 {
			return false
		}
		column.AppendNumber(sign * int64(n))
		return true
	}
}

// plain reads 1 to 18 digits, with the column's decimal mark between them at most once.
func (s *Style) plain(text []byte) (n uint64, decimals int, negative, ok bool) {
	if negative = text[0] == '-'; negative {
		text = text[1:]
	}
	for i, c := range text {
		if digit := c - '0'; digit <= 9 {
			n = n*10 + uint64(digit)
			continue
		}
		if c != s.mark || c == 0 || decimals > 0 || i == len(text)-1 {
			return 0, 0, false, false
		}
		decimals = len(text) - 1 - i
	}
	return n, decimals, negative, uint(len(text)-1) < 18
}

func (s *Style) quickDecimal(precision, scale int) Quick {
	return func(column *batch.Column, text []byte) bool {
		n, decimals, negative, ok := s.plain(text)
		if !ok || decimals > scale || n >= powers[precision-scale+decimals] {
			return false
		}
		if n *= powers[scale-decimals]; negative {
			n = -n
		}
		column.AppendNumber(int64(n))
		return true
	}
}

// quickFloat takes up to 15 digits: both sides of the division are then exact, and the quotient reads back as the text.
func (s *Style) quickFloat(column *batch.Column, text []byte) bool {
	n, decimals, negative, ok := s.plain(text)
	if !ok || n >= 1e15 {
		return false
	}
	v := float64(int64(n)) / float64(int64(powers[decimals]))
	if negative {
		v = -v
	}
	column.AppendFloat64(v)
	return true
}
