package calendar

import (
	"math"
	"strings"
	"time"

	"outflow/internal/fault"
)

// Length reads a setting's length of time, which may be in days.
func Length(setting, text string) (time.Duration, error) {
	number, unit := text, time.Duration(1)
	if count, inDays := strings.CutSuffix(text, "d"); inDays && strings.Trim(count, "0123456789.") == "" {
		number, unit = count+"h", 24
	}
	span, err := time.ParseDuration(number)
	if err != nil || span < 0 || span > math.MaxInt64/unit {
		return 0, fault.New(fault.Invalid, "%s: %.40q is not a length of time", setting, text).Fix("Write it like 30s, 10m, 2h or 3d.")
	}
	return span * unit, nil
}

// Span is Length for a second or more, and whole days.
func Span(setting, text string) (time.Duration, error) {
	span, err := Length(setting, text)
	if err != nil || span < time.Second || strings.HasSuffix(text, "d") && span%day != 0 {
		return 0, fault.New(fault.Invalid, "%s: %.40q is not a length of time", setting, text).Fix("Write a second or more, like 90s, 26h or 30d.")
	}
	return span, nil
}
