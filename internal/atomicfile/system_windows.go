package atomicfile

import (
	"errors"

	"golang.org/x/sys/windows"
)

// HandOver has nothing to do: a new file takes its folder's rights.
func HandOver(string) error { return nil }

// held reports whether another program may have the file open. Replacing such a file is "access denied".
func held(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
