package smb

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/cloudsoda/go-smb2"

	"outflow/internal/fault"
)

// NTSTATUS codes, from MS-ERREF.
const (
	stoppedOnSymlink      = 0x8000002D
	invalidParameter      = 0xC000000D
	noSuchFile            = 0xC000000F
	sharingViolation      = 0xC0000043
	fileLockConflict      = 0xC0000054
	deletePending         = 0xC0000056
	noLogonServers        = 0xC000005E
	insufficientResources = 0xC000009A
	ioTimeout             = 0xC00000B5
	networkNameDeleted    = 0xC00000C9
	badNetworkName        = 0xC00000CC
	notADirectory         = 0xC0000103
	fileClosed            = 0xC0000128
	userSessionDeleted    = 0xC0000203
	serverOutOfResources  = 0xC0000205
	pathNotCovered        = 0xC0000257
	networkSessionExpired = 0xC000035C
)

func status(err error) uint32 {
	if answer, ok := errors.AsType[*smb2.ResponseError](err); ok {
		return answer.Code
	}
	return 0
}

// classify also drops the library's own account of the path.
func classify(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	switch status(err) {
	case noSuchFile, deletePending, notADirectory:
		return fs.ErrNotExist
	case sharingViolation, fileLockConflict:
		return fault.New(fault.Busy, "another program has locked it")
	case stoppedOnSymlink:
		return fault.New(fault.Denied, "it lies behind a link, and links are not followed")
	case pathNotCovered:
		return fault.New(fault.Failed, "it is a DFS link to another share").Fix("Make a connection to the share that it leads to.")
	case networkSessionExpired, userSessionDeleted, networkNameDeleted, fileClosed, ioTimeout, noLogonServers, insufficientResources, serverOutOfResources:
		return fault.New(fault.Transient, "%w", err)
	}
	if broken, ok := errors.AsType[*smb2.TransportError](err); ok {
		if errors.Is(broken.Err, errClear) {
			return errClear
		}
		if errors.Is(broken.Err, io.EOF) {
			return fault.New(fault.Transient, "the server closed the connection")
		}
		return fault.New(fault.Transient, "%w", err)
	}
	if errors.Is(err, smb2.ErrRequestNotAccepted) || errors.Is(err, context.Canceled) {
		return fault.New(fault.Transient, "the session has ended: %v", err)
	}
	return err
}
