package batch

import (
	"strings"
	"time"
)

// AppendMoment is a quicker Type.Format for dates and timestamps, with a choice of what precedes the time.
func AppendMoment(out []byte, kind Kind, number int64, separator byte) []byte {
	const day = secondsPerDay * microsPerSecond
	const firstDay, lastDay = -719_528, 2_932_896 // of the years with four digits
	days, micros := number, int64(0)
	if kind != Date {
		if days, micros = number/day, number%day; micros < 0 {
			days, micros = days-1, micros+day
		}
	}
	if days < firstDay || days > lastDay {
		return append(out, strings.Replace(Of(kind).Format(number, nil), " ", string(separator), 1)...)
	}
	year, month, date := time.Unix(days*86_400, 0).UTC().Date()
	out = twoDigits(append(twoDigits(append(twoDigits(twoDigits(out, year/100), year%100), '-'), int(month)), '-'), date)
	if kind == Date {
		return out
	}
	seconds, fraction := int(micros/1e6), int(micros%1e6)
	out = twoDigits(append(twoDigits(append(twoDigits(append(out, separator), seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
	if fraction > 0 {
		out = twoDigits(twoDigits(twoDigits(append(out, '.'), fraction/10_000), fraction/100%100), fraction%100)
		for out[len(out)-1] == '0' {
			out = out[:len(out)-1]
		}
	}
	if kind == Timestamp {
		out = append(out, 'Z')
	}
	return out
}

func twoDigits(out []byte, n int) []byte { return append(out, '0'+byte(n)/10, '0'+byte(n)%10) }

// AppendScaled is FormatDecimal without a big.Int.
func AppendScaled(out []byte, unscaled int64, scale int) []byte {
	magnitude := uint64(unscaled)
	if unscaled < 0 {
		out, magnitude = append(out, '-'), -magnitude
	}
	var digits [20]byte
	at := len(digits)
	for ; magnitude > 0; magnitude /= 10 {
		at--
		digits[at] = '0' + byte(magnitude%10)
	}
	point := len(digits) - scale
	if at < point {
		out, at = append(out, digits[at:point]...), point
	} else {
		out = append(out, '0')
	}
	if scale > 0 {
		out = append(out, '.')
	}
	for ; point < at; point++ {
		out = append(out, '0')
	}
	return append(out, digits[at:]...)
}
