package config

import (
	"strings"
	"testing"
	"time"
)

func TestBandwidthWindows(t *testing.T) {
	w := &Watcher{Dir: t.TempDir()}
	c, err := w.parse([]byte(`limits:
  bandwidth: 20MB/s
  bandwidth_windows:
    - {days: [mon, Friday], from: 8:00, to: 18:00, zone: Europe/Paris, bandwidth: 2MB/s}
    - {days: [fri], from: "22:00", to: "06:00", zone: UTC, bandwidth: unlimited}`))
	if err != nil {
		t.Fatal(err)
	}
	for moment, want := range map[string]int64{
		"2027-01-01T06:59:00Z": 20e6, "2027-01-01T07:00:00Z": 2e6, "2027-01-01T17:00:00Z": 20e6, // a Friday in winter
		"2027-07-02T06:00:00Z": 2e6, "2027-01-05T12:00:00Z": 20e6, // one in summer, and a Tuesday
		"2027-01-01T23:00:00Z": 0, "2027-01-02T05:59:00Z": 0, "2027-01-01T05:00:00Z": 20e6, "2027-01-02T23:00:00Z": 20e6,
	} {
		at, _ := time.Parse(time.RFC3339, moment)
		if got := c.Bandwidth.At(at); got != want {
			t.Errorf("%s: got %d, want %d", moment, got, want)
		}
	}
	for window, words := range map[string]string{
		"from: 8am, to: 6pm, bandwidth: 1MB": "two times of day", "from: 8:00, to: 9:00": "needs a bandwidth",
		"from: 8:00, to: 9:00, bandwidth: 1MB, days: [t]": "not a day", "from: 8:00, to: 9:00, bandwidth: 1MB, zone: Paris": "Europe/Paris",
	} {
		if _, err := w.parse([]byte("limits: {bandwidth_windows: [{" + window + "}]}")); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: %v", window, err)
		}
	}
}
