package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows has no zone files

	"outflow/internal/bytesize"
	"outflow/internal/fault"
)

type windowEntry struct {
	Days      []string `json:"days"`
	From      string   `json:"from"`
	To        string   `json:"to"`
	Zone      string   `json:"zone"`
	Bandwidth string   `json:"bandwidth"`
}

// Bandwidth is the cap on uploads.
type Bandwidth struct {
	usual   int64
	windows []window
}

type window struct {
	days     []time.Weekday // on which it starts; empty for all
	from, to int            // minutes of the day
	zone     *time.Location
	cap      int64
}

// At returns the cap at a moment, in bytes a second, or 0 for none. The first window that is open counts.
func (b Bandwidth) At(moment time.Time) int64 {
	for _, w := range b.windows {
		local := moment.In(w.zone)
		minute, started := local.Hour()*60+local.Minute(), local.Weekday()
		open := w.from <= minute && minute < w.to
		if w.to <= w.from { // it runs past midnight
			if open = minute >= w.from || minute < w.to; minute < w.to {
				started = (started + 6) % 7
			}
		}
		if open && (len(w.days) == 0 || slices.Contains(w.days, started)) {
			return w.cap
		}
	}
	return b.usual
}

func parseRate(setting, text string) (int64, error) {
	if text == "unlimited" {
		return 0, nil
	}
	return bytesize.Parse(setting, text, 0, 1000)
}

func parseBandwidth(usual string, entries []windowEntry) (b Bandwidth, err error) {
	if b.usual, err = parseRate("limits.bandwidth", usual); err != nil {
		return b, err
	}
	for i, entry := range entries {
		w, err := entry.parse()
		if err != nil {
			return b, fmt.Errorf("limits.bandwidth_windows[%d]: %w", i, err)
		}
		b.windows = append(b.windows, w)
	}
	return b, nil
}

func (e windowEntry) parse() (w window, err error) {
	for _, bound := range []struct {
		text   string
		minute *int
	}{{e.From, &w.from}, {e.To, &w.to}} {
		clock, err := time.Parse("15:04", strings.Replace(bound.text, "24:00", "00:00", 1))
		if err != nil || e.Bandwidth == "" {
			return w, fault.New(fault.Invalid, "a window needs a bandwidth and two times of day").Fix(`Write it like {from: "08:00", to: "18:00", bandwidth: 2MB/s}.`)
		}
		*bound.minute = clock.Hour()*60 + clock.Minute()
	}
	for _, name := range e.Days {
		day := time.Sunday
		for day <= time.Saturday && (len(name) < 3 || !strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(name))) {
			day++
		}
		if day > time.Saturday {
			return w, fault.New(fault.Invalid, "%q is not a day", name).Fix("List days like [mon, tue, wed].")
		}
		w.days = append(w.days, day)
	}
	if w.zone, err = time.LoadLocation(cmp.Or(e.Zone, "Local")); err != nil {
		return w, fault.New(fault.Invalid, "%w", err).Fix("Name it like Europe/Paris, or leave it out for this machine's.")
	}
	w.cap, err = parseRate("bandwidth", e.Bandwidth)
	return w, err
}
