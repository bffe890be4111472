package calendar_test

import (
	"testing"
	"time"

	"outflow/internal/calendar"
)

func TestALengthInDaysTakesNoOtherUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{"3d": 72 * time.Hour, "1.5d": 36 * time.Hour, "1h30m": 90 * time.Minute, "0s": 0} {
		if got, err := calendar.Length("lookback", text); got != want || err != nil {
			t.Errorf("%s is %s: %v", text, got, err)
		}
	}
	for _, text := range []string{"1h2d", "2d1h", "d", "-1d", "999999d", ""} {
		if got, err := calendar.Length("lookback", text); err == nil {
			t.Errorf("%q was taken for %s", text, got)
		}
	}
}
