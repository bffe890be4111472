package batch

import "encoding/binary"

// AppendISODate is a quicker AppendParsed for a Date column, which takes only the form 2006-01-02.
// It reports whether it added the value.
func (c *Column) AppendISODate(text []byte) bool {
	if len(text) != len("2006-01-02") {
		return false
	}
	days, ok := ISODays(text)
	if ok {
		c.AppendNumber(days)
	}
	return ok
}

// AppendISOTimestamp is a quicker AppendParsed for a Timestamp or TimestampNTZ column, which takes only
// a date and time to the second or microsecond. It reports whether it added the value.
func (c *Column) AppendISOTimestamp(text []byte) bool {
	const dateEnd, secondsEnd = len("2006-01-02"), len("2006-01-02 15:04:05")
	if len(text) < secondsEnd || text[dateEnd] != ' ' && text[dateEnd] != 'T' {
		return false
	}
	days, validDate := ISODays(text)
	clock, validClock := pairs(binary.LittleEndian.Uint64(text[dateEnd+1:]), 0x3030_3a_3030_3a_3030, 0x0000_ff_0000_ff_0000)
	hour, minute, second := int64(clock&0xff), int64(clock>>24&0xff), int64(clock>>48&0xff)
	if !validDate || !validClock || hour > 23 || minute > 59 || second > 59 {
		return false
	}
	micros, rest := (days*secondsPerDay+hour*3600+minute*60+second)*microsPerSecond, text[secondsEnd:]
	if len(rest) > 1 && rest[0] == '.' && rest[1]-'0' <= 9 {
		var fraction int64
		digits := 0
		for rest = rest[1:]; digits < 6 && digits < len(rest) && rest[digits]-'0' <= 9; digits++ {
			fraction = fraction*10 + int64(rest[digits]-'0')
		}
		micros, rest = micros+fraction*int64(powersOfTen[6-digits].low), rest[digits:]
	}
	if len(rest) > 0 && string(rest) != "+00" {
		s := scanner{text: rest}
		offset := s.offset()
		if s.failed || s.at != len(rest) || offset != 0 && c.Type.Kind != Timestamp {
			return false
		}
		micros -= offset
	}
	c.AppendNumber(micros)
	return true
}

// pairs checks eight bytes against a pattern of zeros and separators, and puts the number that
// each two digits make in the place of the first.
func pairs(word, pattern, separators uint64) (uint64, bool) {
	digits := word ^ pattern
	return digits*10 + digits>>8, digits&separators|(digits|(digits+0x0606060606060606))&0xf0f0f0f0f0f0f0f0 == 0
}

// ISODays reads the ten bytes of a date as days since 1970.
func ISODays(text []byte) (int64, bool) {
	head, ok := pairs(binary.LittleEndian.Uint64(text), 0x2d_3030_2d_30303030, 0xff_0000_ff_00000000)
	year, month := int64(head&0xff*100+head>>16&0xff), int64(head>>40&0xff)
	tens, ones := text[8]-'0', text[9]-'0'
	day := int64(tens)*10 + int64(ones)
	if !ok || ones > 9 {
		return 0, false
	}
	return Days(year, month, day)
}

// Days returns a date from the year 1 on as days since 1970, if there is such a date.
func Days(year, month, day int64) (int64, bool) {
	if year == 0 || uint64(month-1) > 11 || day == 0 {
		return 0, false
	}
	const beyond28 int64 = 0b11_10_11_10_11_11_10_11_10_11_00_11_00 // two bits for each month
	first := daysToMonth(year, month)
	return first + day - 1, day <= 28+beyond28>>(2*month)&3 || month == 2 && day <= daysToMonth(year, 3)-first
}
