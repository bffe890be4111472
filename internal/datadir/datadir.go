// Package datadir gives a process sole use of its data folder.
package datadir

import (
	"path/filepath"

	"github.com/gofrs/flock"

	"outflow/internal/atomicfile"
	"outflow/internal/fault"
)

// Claim creates the folder if needed and locks it until release is called or the process dies.
// It returns the folder's absolute path. Role is "agent" or "relay".
func Claim(dir, role string) (absolute string, release func(), err error) {
	if absolute, err = filepath.Abs(dir); err == nil {
		err = atomicfile.MkdirAll(absolute, 0o700)
	}
	lock, locked := flock.New(filepath.Join(absolute, role+".lock")), false
	if err == nil {
		locked, err = lock.TryLock()
	}
	if locked {
		if err = atomicfile.HandOver(lock.Path()); err != nil {
			_ = lock.Close()
		}
	}
	if err != nil {
		return "", nil, fault.New(fault.Failed, "cannot use the data folder: %w", err).Fix("Choose one that this account may write, with --data-dir.")
	}
	if !locked {
		return "", nil, fault.New(fault.Failed, "another %s is running in %s", role, absolute).Fix("Stop it first, or choose another --data-dir.")
	}
	return absolute, func() { _ = lock.Close() }, nil
}
