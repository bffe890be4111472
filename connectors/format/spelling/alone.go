package spelling

import (
	"bytes"

	"outflow/protocol/batch"
)

// StandsAlone returns what reports of a value's text that no value above it can change how it is read, nor it those below.
// It is nil for a type of which that always holds.
func (s *Style) StandsAlone(of batch.Type) func(text []byte) bool {
	switch {
	case isMoment(of.Kind) && !s.orderStated:
		return func(text []byte) bool {
			return len(text) == 0 || len(text) > 4 && isDigit(text[0]) && isDigit(text[1]) && isDigit(text[2]) && isDigit(text[3]) && text[4] == '-'
		}
	case !of.Numeric():
		return nil
	}
	thousandths := !of.Integer() && (of.Kind != batch.Decimal || of.Scale >= 3) // which 1.234 is then taken for
	return func(text []byte) bool {
		for i, c := range text {
			switch {
			case isDigit(c) || c == '-' || s.markStated && (c == '.' || c == ','):
			case c != '.' || bytes.IndexByte(text[i+1:], '.') >= 0 || !thousandths && len(text)-i > 3:
				return false
			}
		}
		return true
	}
}
