package local

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/windows"

	"outflow/internal/fault"
)

var kinds = map[syscall.Errno]fault.Kind{
	windows.ERROR_NETNAME_DELETED: fault.Transient, windows.ERROR_UNEXP_NET_ERR: fault.Transient,
	windows.ERROR_BAD_NETPATH: fault.Transient, windows.ERROR_SEM_TIMEOUT: fault.Transient,
	windows.ERROR_NETWORK_UNREACHABLE: fault.Transient, windows.ERROR_DEV_NOT_EXIST: fault.Transient,
	windows.ERROR_SHARING_VIOLATION: fault.Busy, windows.ERROR_LOCK_VIOLATION: fault.Busy,
}

// plain shows the placeholders of OneDrive and of tiered storage as what they stand for. Go calls them irregular,
// as it does junctions, but gives a junction no ModeDir.
func plain(info fs.FileInfo) fs.FileInfo {
	data, ok := info.Sys().(*syscall.Win32FileAttributeData)
	if !ok || info.Mode()&fs.ModeIrregular == 0 || data.FileAttributes&syscall.FILE_ATTRIBUTE_DIRECTORY != 0 {
		return info
	}
	return placeholder{info}
}

type placeholder struct{ fs.FileInfo }

func (p placeholder) Mode() fs.FileMode { return p.FileInfo.Mode() &^ fs.ModeIrregular }
