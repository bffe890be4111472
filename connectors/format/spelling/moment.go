package spelling

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

const orderRemedy = "Set `read.date_order` to `dmy` or `mdy`."

var (
	clockPattern = regexp.MustCompile(`(?i)^(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?[\s\p{Zs}]*(?:([ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d){0,2})?$`)
	compact      = regexp.MustCompile(`^(\d{8})[T ]?(\d\d)(\d\d)(\d\d(?:\.\d+)?(?:Z|[+-]\d{4})?)$`)
)

// moment rewrites a date, with or without a time, as ISO 8601.
func (s *Style) moment(text []byte, of batch.Type) ([]byte, error) {
	date, clock := string(text), ""
	if colon := strings.IndexByte(date, ':'); colon > 0 {
		start := len(strings.TrimRight(date[:colon], "0123456789"))
		date, clock = strings.TrimSuffix(strings.TrimRight(date[:start], " ,"), " at"), date[start:]
		if last := len(date) - 1; last > 0 && date[last]|0x20 == 't' && isDigit(date[last-1]) {
			date = date[:last]
		}
	} else if len(date) >= len("20060102150405") {
		if m := compact.FindStringSubmatch(date); m != nil {
			date, clock = m[1], m[2]+":"+m[3]+":"+m[4]
		}
	}
	year, month, day, err := s.date(date, of)
	if err != nil {
		return nil, err
	}
	s.scratch = fmt.Appendf(s.scratch[:0], "%04d-%02d-%02d", year, month, day)
	if clock == "" {
		return s.scratch, nil
	}
	m := clockPattern.FindStringSubmatch(clock)
	if m == nil {
		return nil, batch.Misfit("", of)
	}
	hour, _ := strconv.Atoi(m[1])
	if half := strings.ToLower(m[5]); half != "" {
		if hour > 12 {
			return nil, batch.Misfit("", of)
		}
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	second, _ := strconv.Atoi(m[3])
	s.scratch = fmt.Appendf(s.scratch, " %02d:%s:%02d.%s0%s", hour, m[2], second, m[4], m[6])
	return s.scratch, nil
}

// parts returns a date's numbers, and its month if that is named.
func parts(date string) (numbers []string, month int, ok bool) {
	words := strings.FieldsFunc(strings.ToLower(date), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-/.,", r) })
	for i := 0; i < len(words); i++ {
		word := words[i]
		rest := strings.TrimLeft(word, "0123456789")
		if digits := word[:len(word)-len(rest)]; digits != "" {
			// What follows the digits is an ordinal's ending, or the rest of 31JAN2024.
			if numbers = append(numbers, digits); rest != "" && !slices.Contains([]string{"st", "nd", "rd", "th"}, rest) {
				name := strings.TrimRight(rest, "0123456789")
				words = slices.Insert(words, i+1, name, rest[len(name):])
			}
			continue
		}
		if named := monthNamed(word); named > 0 && month == 0 {
			month = named
		} else if word != "" && (i > 0 || !isWeekday(word)) {
			return nil, 0, false
		}
	}
	return numbers, month, true
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(name), word)
}

func monthNamed(word string) int {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return int(month)
		}
	}
	return 0
}

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return true
		}
	}
	return false
}

// digitsOf divides a date without separators, such as 20240131.
func (s *Style) digitsOf(date string) []string {
	switch {
	case len(date) == 8 && s.orderStated && s.order != "ymd" && !batch.Of(batch.Date).Fits([]byte(date[:4]+"-"+date[4:6]+"-"+date[6:])),
		len(date) == 8 && s.orderStated && s.order != "ymd" && date[:2] != "19" && date[:2] != "20",
		len(date) == 6 && s.orderStated:
		return []string{date[:2], date[2:4], date[4:]}
	case len(date) == 8 && date[4:6] <= "12":
		return []string{date[:4], date[4:6], date[6:]}
	}
	return nil
}

func (s *Style) date(date string, of batch.Type) (year, month, day int, err error) {
	const longest = 40
	if len(date) > longest {
		return 0, 0, 0, batch.Misfit("", of)
	}
	numbers, month, ok := parts(date)
	if len(numbers) == 1 && month == 0 {
		numbers = s.digitsOf(numbers[0])
	}
	if !ok || len(numbers)+min(month, 1) != 3 {
		return 0, 0, 0, batch.Misfit("", of)
	}
	yearFirst := len(numbers[0]) == 4 || s.order == "ymd" && len(numbers[len(numbers)-1]) != 4
	written, rest := numbers[len(numbers)-1], numbers[:len(numbers)-1]
	if yearFirst {
		written, rest = numbers[0], numbers[1:]
	}
	if len(written) != 2 && len(written) != 4 || len(rest[0]) > 2 || len(rest[len(rest)-1]) > 2 {
		return 0, 0, 0, batch.Misfit("", of)
	}
	if year, _ = strconv.Atoi(written); len(written) == 2 {
		if s.yearsFrom == 0 || month == 0 && !s.orderStated {
			return 0, 0, 0, fault.New(fault.Failed, "%q has a year of two digits", date).
				Fix("Set `read.years_from` to the first year that they can stand for, such as 1950, and `read.date_order` to `dmy`, `mdy` or `ymd`.")
		}
		year = s.yearsFrom + (year+100-s.yearsFrom%100)%100
	}
	first, _ := strconv.Atoi(rest[0])
	if month > 0 {
		return year, month, first, nil
	}
	second, _ := strconv.Atoi(rest[1])
	if yearFirst {
		return year, first, second, nil
	}
	month, day, err = s.dayAndMonth(date, first, second, of)
	return year, month, day, err
}

func (s *Style) dayAndMonth(date string, first, second int, of batch.Type) (month, day int, err error) {
	shown := ""
	switch {
	case min(first, second) < 1 || min(first, second) > 12 || max(first, second) > 31 || s.order == "ymd":
		return 0, 0, batch.Misfit("", of)
	case first == second:
		return first, second, nil
	case first > 12:
		shown = "dmy"
	case second > 12:
		shown = "mdy"
	}
	switch {
	case s.orderStated:
	case s.order == "" && shown == "":
		return 0, 0, fault.New(fault.Failed, "%q may have the day or the month first", date).Fix(orderRemedy)
	case s.order == "":
		s.order = shown
	case shown != "" && shown != s.order:
		return 0, 0, fault.New(fault.Failed, "%q has day and month in another order than other dates in the column", date).Fix(orderRemedy)
	}
	if s.order == "dmy" {
		return second, first, nil
	}
	return first, second, nil
}
