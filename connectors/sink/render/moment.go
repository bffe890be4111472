package render

import (
	"strings"
	"time"

	"outflow/protocol/batch"
)

const (
	microsPerDay = 86_400_000_000
	// The days since 1970 whose years have four digits.
	firstDay, lastDay = -719_528, 2_932_896
)

// moment is batch.Type.Format for dates and timestamps, without its layout to parse and with a choice of what precedes the time.
func moment(t batch.Type, separator byte) Func {
	timed, zoned := t.Kind != batch.Date, t.Kind == batch.Timestamp
	return func(out []byte, _ *batch.Cells, number int64, _ []byte) []byte {
		days, micros := number, int64(0)
		if timed {
			if days, micros = number/microsPerDay, number%microsPerDay; micros < 0 {
				days, micros = days-1, micros+microsPerDay
			}
		}
		if days < firstDay || days > lastDay {
			return append(out, strings.Replace(t.Format(number, nil), " ", string(separator), 1)...)
		}
		year, month, day := time.Unix(days*86_400, 0).UTC().Date()
		out = pair(append(pair(append(pair(pair(out, year/100), year%100), '-'), int(month)), '-'), day)
		if !timed {
			return out
		}
		seconds, fraction := int(micros/1e6), int(micros%1e6)
		out = pair(append(pair(append(pair(append(out, separator), seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
		if fraction > 0 {
			out = pair(pair(pair(append(out, '.'), fraction/10_000), fraction/100%100), fraction%100)
			for out[len(out)-1] == '0' {
				out = out[:len(out)-1]
			}
		}
		if zoned {
			out = append(out, 'Z')
		}
		return out
	}
}

func pair(out []byte, n int) []byte { return append(out, '0'+byte(n)/10, '0'+byte(n)%10) }
