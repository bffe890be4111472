package smb

import (
	"sync/atomic"

	"outflow/connectors/storage/share"
)

const (
	mostLanes = 4
	// opensPerLane is how many files are opened before each further connection is made.
	opensPerLane = 100
)

// lanes spreads many files over several connections, since Samba serves each with a single thread.
// Listings keep to the first.
type lanes struct {
	*session
	more    []atomic.Pointer[session]
	connect func() (*session, error)
	opens   atomic.Int64
}

func (l *lanes) Open(name string) (share.Handle, error) {
	n := int(l.opens.Add(1))
	if lane := n/opensPerLane - 1; n%opensPerLane == 0 && lane < len(l.more) && (lane == 0 || l.more[lane-1].Load() != nil) {
		go func() {
			// A server that takes no more connections is read through those that it has taken.
			if s, err := l.connect(); err == nil {
				l.more[lane].Store(s)
			}
		}()
	}
	if lane := n % (len(l.more) + 1); lane < len(l.more) {
		if s := l.more[lane].Load(); s != nil {
			return s.open(name)
		}
	}
	return l.open(name)
}
