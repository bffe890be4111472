package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"outflow/connectors/format/xmlfile"
	"outflow/protocol/batch"
)

// style is what a cell's number format makes of its number.
type style uint8

const (
	number style = iota
	date
	dateAndTime
	timeOfDay
	duration
)

func (w *Workbook) loadStyles(part string) error {
	custom, section := map[int]style{}, ""
	return w.walk(part, func(e *xmlfile.Tokens) error {
		if e.Depth == 2 {
			section = e.Name.Local
		}
		id, _ := strconv.Atoi(e.Attribute("numFmtId"))
		switch {
		case section == "numFmts" && e.Name.Local == "numFmt":
			custom[id] = styleOf(e.Attribute("formatCode"))
		case section == "cellXfs" && e.Name.Local == "xf":
			s, ok := custom[id]
			if !ok {
				s = builtIn(id)
			}
			w.styles = append(w.styles, s)
		}
		return checkCount(len(custom) + len(w.styles))
	})
}

// builtIn knows the formats that ECMA-376 gives numbers, those of East Asian and Thai editions included.
func builtIn(id int) style {
	switch {
	case id == 22 || id == 77:
		return dateAndTime
	case id == 46 || id == 79:
		return duration
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47, id == 75, id == 76, id == 78, id == 80:
		return timeOfDay
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 74, id == 81:
		return date
	}
	return number
}

var (
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|general|am/pm`)
	elapsed    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	bracketed  = regexp.MustCompile(`\[[^\]]*\]`)
)

func styleOf(code string) style {
	code = decoration.ReplaceAllString(strings.ToLower(code), "")
	if elapsed.MatchString(code) {
		return duration
	}
	code = bracketed.ReplaceAllString(code, "")
	day, clock := strings.ContainsAny(code, "yd"), strings.ContainsAny(code, "hs")
	switch {
	case strings.Contains(code, "#") || strings.HasPrefix(code, "0"):
		return number
	case day && clock:
		return dateAndTime
	case clock:
		return timeOfDay
	case day || strings.Contains(code, "m"):
		return date
	}
	return number
}

// appendMoment writes a count of days as ISO 8601, to the millisecond that Excel keeps. It reports whether there is such a day.
func appendMoment(out []byte, serial float64, s style, from1904 bool) ([]byte, bool) {
	const day, lastDay, leapDayOf1900 = 86_400_000, 2_958_465, 60
	if !(math.Abs(serial) < lastDay+1) {
		return out, false
	}
	millis := int64(math.Round(serial * day))
	if s == duration || s != date && millis >= 0 && millis < day && (s == timeOfDay || !from1904) {
		if millis < 0 {
			out, millis = append(out, '-'), -millis
		}
		return time.UnixMilli(millis).UTC().AppendFormat(fmt.Appendf(out, "%02d", millis/3_600_000), ":04:05.999"), true
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case from1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case millis >= 0 && millis < day || millis/day == leapDayOf1900:
		return out, false
	case millis > 0 && millis/day < leapDayOf1900:
		millis += day // Excel counts a 29 February 1900
	}
	micros := 1000 * (epoch.UnixMilli() + millis)
	if s == date && millis%day == 0 {
		return batch.AppendMoment(out, batch.Date, micros/(1000*day), ' '), true
	}
	return batch.AppendMoment(out, batch.TimestampNTZ, micros, ' '), true
}
