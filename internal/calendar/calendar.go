// Package calendar works out the times that a cron line or an interval stands for, across a zone's changes of clock.
package calendar

import (
	"cmp"
	"sort"
	"time"
	_ "time/tzdata" // Windows has no zone files

	"outflow/internal/fault"
)

// Times is a rising series of moments.
type Times interface {
	// After returns the first that is later than t, or the zero time if there is none.
	After(t time.Time) time.Time
}

// Zone returns a zone by its IANA or Windows name. No name gives UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(fromWindows(cmp.Or(name, "UTC")))
	if err != nil || zone == time.Local { // which would differ between relays
		return nil, fault.New(fault.Invalid, "%.60q is not a time zone", name).Fix("Give its IANA name, such as Europe/Paris or America/New_York.")
	}
	return zone, nil
}

// A reading is what a zone's clocks show, held as a time in UTC, where no hour is skipped or repeated.
func reading(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offset(t, zone)) }

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

const day = 24 * time.Hour

// shownAt returns the moments, in order, at which a zone's clocks show a reading: one, or none or two near a change.
func shownAt(shown time.Time, zone *time.Location) (moments []time.Time) {
	for _, near := range []time.Duration{-day, day} {
		t := shown.Add(-offset(shown.Add(near), zone))
		if reading(t, zone).Equal(shown) && (moments == nil || !t.Equal(moments[0])) {
			moments = append(moments, t.In(zone))
		}
	}
	return moments
}

// Reached returns the first moment at which a zone's clocks show, or jump past, the date and time that shown has in UTC.
func Reached(shown time.Time, zone *time.Location) time.Time {
	if moments := shownAt(shown, zone); moments != nil {
		return moments[0]
	}
	second := func(n int) time.Time { return shown.Add(time.Duration(n)*time.Second - day) }
	return second(sort.Search(int(2*day/time.Second), func(n int) bool { return reading(second(n), zone).After(shown) })).In(zone)
}
