package spelling

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

const markRemedy = "Set `read.decimal_mark` to `point` or `comma`."

// number rewrites a number as programs write it. If assume is set, 1.234 may be read as a fraction without evidence.
func (s *Style) number(text []byte, of batch.Type, assume bool) ([]byte, error) {
	body, negative, currency := unwrap(text)
	if bytes.HasSuffix(body, []byte("%")) {
		return nil, &batch.Unfit{Reason: "is a percentage, which may be meant with or without division by 100"}
	}
	var exponent []byte
	if at := bytes.IndexAny(body, "eE"); at >= 0 {
		body, exponent = body[:at], body[at:]
		// This is what a spreadsheet leaves of a long identifier.
		if power, _ := strconv.Atoi(string(exponent[1:])); of.Integer() && power >= 11 && len(body) <= power+1 {
			return nil, &batch.Unfit{Reason: "is a whole number that has lost its last digits"}
		}
	}
	out := s.scratch[:0]
	if negative {
		out = append(out, '-')
	}
	byPoint, asPoint := ungroup(out, body, '.')
	byComma, asComma := ungroup(append(byPoint[len(byPoint):], out...), body, ',')
	asPoint, asComma = asPoint && (exponent == nil || !bytes.ContainsRune(body, ',')), asComma && (exponent == nil || !bytes.ContainsRune(body, '.'))
	if cap(s.scratch) == 0 {
		s.scratch = make([]byte, 0, 128)
	}
	switch {
	case !asPoint && !asComma && (of.Kind == batch.Float32 || of.Kind == batch.Float64) && !bytes.ContainsAny(text, "0123456789"):
		return text, nil // NaN or an infinity
	case !asPoint && !asComma:
		return nil, batch.Misfit("", of)
	case currency != 0 && s.currency != 0 && currency != s.currency:
		return nil, &batch.Unfit{Reason: "is in another currency than the rows above"}
	case !bytes.ContainsAny(body, ".,"):
	case s.mark == '.' && !asPoint || s.mark == ',' && !asComma:
		if s.markStated {
			return nil, &batch.Unfit{Reason: "does not have the decimal mark that `read.decimal_mark` names"}
		}
		return nil, fault.New(fault.Failed, "%.40q has another decimal mark than other numbers in the file", text).Fix(markRemedy)
	case s.mark != 0:
	case !asPoint:
		s.mark = ','
	case !asComma, assume && !s.commaLikely && bytes.ContainsRune(body, '.') && !of.Integer() && (of.Kind != batch.Decimal || of.Scale >= 3):
		s.mark = '.'
	default:
		return nil, fault.New(fault.Failed, "%.40q may have three decimals or a mark between thousands", text).Fix(markRemedy)
	}
	if currency != 0 {
		s.currency = currency
	}
	if s.mark == ',' {
		return append(byComma, exponent...), nil
	}
	return append(byPoint, exponent...), nil
}

// unwrap takes the sign and the currency symbol off a number: -$5, $-5, 5 €, 5- and (5).
func unwrap(text []byte) (body []byte, negative bool, currency rune) {
	signed := false
	take := func(r rune) bool {
		switch {
		case !signed && (r == '-' || r == '−' || r == '+'):
			signed, negative = true, r != '+'
		case currency == 0 && unicode.Is(unicode.Sc, r):
			currency = r
		default:
			return unicode.IsSpace(r)
		}
		return true
	}
	body = bytes.TrimRightFunc(bytes.TrimLeftFunc(text, take), func(r rune) bool { return r != '+' && take(r) })
	if last := len(body) - 1; !signed && last > 0 && body[0] == '(' && body[last] == ')' {
		signed, negative = true, true
		body = bytes.TrimFunc(body[1:last], take)
	}
	return body, negative, currency
}

// ungroup appends digits with a point for the decimal mark, and reports whether all else in them properly sets
// thousands apart, in threes or in the Indian way.
func ungroup(out, digits []byte, mark byte) ([]byte, bool) {
	whole, fraction, marked := bytes.Cut(digits, []byte{mark})
	var separator rune
	run := 0
	for at := 0; at < len(whole); {
		r, size := utf8.DecodeRune(whole[at:])
		at += size
		if r < utf8.RuneSelf && isDigit(byte(r)) {
			out, run = append(out, byte(r)), run+1
			continue
		}
		first := separator == 0 && run >= 1 && run <= 3 && whole[0] != '0'
		later := separator == r && (run == 3 || run == 2 && r == ',')
		if !first && !later || !bytes.ContainsRune([]byte(".,'’ \u00a0\u2009\u202f"), r) {
			return out, false
		}
		separator, run = r, 0
	}
	if marked {
		out = append(append(out, '.'), fraction...)
	}
	return out, (separator == 0 || run == 3) && len(whole)+len(fraction) > 0 && len(bytes.TrimLeft(fraction, "0123456789")) == 0
}
