package batch

import (
	"bytes"
	"math"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = secondsPerDay * microsPerSecond
)

// scanner reads the fields of a date and time. A failure sticks.
type scanner struct {
	text   []byte
	at     int
	failed bool
}

func (s *scanner) accept(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) digitAhead() bool { return s.at < len(s.text) && s.text[s.at]-'0' <= 9 }

// pair reads two digits that make a number below limit.
func (s *scanner) pair(limit int64) int64 {
	if s.at+2 > len(s.text) {
		s.failed = true
		return 0
	}
	tens, ones := s.text[s.at]-'0', s.text[s.at+1]-'0'
	s.at += 2
	n := int64(tens)*10 + int64(ones)
	s.failed = s.failed || tens > 9 || ones > 9 || n >= limit
	return n
}

// parseMoment reads an ISO 8601 date or date and time as days (for Date) or microseconds since 1970.
// A time without a zone counts as UTC. It fails where the kind would lose the time or the offset.
func parseMoment(text []byte, kind Kind) (moment int64, cut, ok bool) {
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	s := scanner{text: text}
	days := s.date(beforeChrist)
	var micros, offset int64
	if s.accept(' ') || s.accept('T') {
		micros, cut = s.clock()
		offset = s.offset()
	}
	if s.failed || s.at != len(text) || offset != 0 && kind != Timestamp {
		return 0, false, false
	}
	if kind == Date {
		return days, false, micros == 0 && !cut && days == int64(int32(days))
	}
	const mostDays = math.MaxInt64/microsPerDay - 2
	return days*microsPerDay + micros - offset, cut, -mostDays <= days && days <= mostDays
}

func (s *scanner) date(beforeChrist bool) int64 {
	year := s.pair(100)*100 + s.pair(100)
	for ; s.at < 7 && s.digitAhead(); s.at++ {
		year = year*10 + int64(s.text[s.at]-'0')
	}
	dashed := s.accept('-')
	month := s.pair(13)
	dashed = s.accept('-') && dashed
	day := s.pair(32)
	if s.failed || !dashed || year == 0 || month == 0 || day == 0 {
		s.failed = true
		return 0
	}
	if beforeChrist {
		year = 1 - year
	}
	first := daysToMonth(year, month)
	s.failed = day > 28 && day > daysToMonth(year, month+1)-first
	return first + day - 1
}

// daysToMonth counts the days from 1970 to the first of a month, 1 to 13, in the Gregorian calendar.
func daysToMonth(year, month int64) int64 {
	// Years start in March, which puts the leap day last, and are moved by whole cycles to stay positive.
	const cycles, daysPerCycle, daysTo1970 = 25_000, 146_097, 719_468
	early := (month - 3) >> 63
	year, month = year+early, month+12&early
	y := uint64(year + 400*cycles)
	return int64(365*y+y/4-y/100+y/400) + (153*(month-3)+2)/5 - cycles*daysPerCycle - daysTo1970
}

func (s *scanner) clock() (micros int64, cut bool) {
	seconds := s.pair(24) * 3600
	s.failed = !s.accept(':') || s.failed
	seconds += s.pair(60) * 60
	if !s.accept(':') {
		return seconds * microsPerSecond, false
	}
	micros = (seconds + s.pair(60)) * microsPerSecond
	if s.accept('.') {
		s.failed = s.failed || !s.digitAhead()
		for unit := int64(microsPerSecond / 10); s.digitAhead(); s.at, unit = s.at+1, unit/10 {
			digit := int64(s.text[s.at] - '0')
			micros += digit * unit
			cut = cut || unit == 0 && digit != 0
		}
	}
	return micros, cut
}

func (s *scanner) offset() int64 {
	if s.at == len(s.text) || s.accept('Z') {
		return 0
	}
	s.accept(' ')
	sign := int64(microsPerSecond)
	if s.accept('-') {
		sign = -sign
	} else if !s.accept('+') {
		s.failed = true
	}
	seconds := s.pair(24) * 3600
	for unit := int64(60); unit > 0 && s.at < len(s.text); unit /= 60 {
		s.accept(':')
		seconds += s.pair(60) * unit
	}
	return sign * seconds
}
