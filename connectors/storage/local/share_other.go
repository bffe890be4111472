//go:build !windows

package local

import (
	"io/fs"
	"syscall"

	"outflow/internal/fault"
)

var kinds = map[syscall.Errno]fault.Kind{
	syscall.ESTALE: fault.Transient, syscall.ETIMEDOUT: fault.Transient, syscall.EHOSTDOWN: fault.Transient,
	syscall.EHOSTUNREACH: fault.Transient, syscall.ENOTCONN: fault.Transient, syscall.ECONNRESET: fault.Transient,
	syscall.EBUSY: fault.Busy, syscall.EAGAIN: fault.Busy,
}

func plain(info fs.FileInfo) fs.FileInfo { return info }
