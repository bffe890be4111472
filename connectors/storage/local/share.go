package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"outflow/connectors/storage/share"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
)

// OpenShare is the share.Opener for file:// URLs. On Windows, file:////server/share/folder is a UNC path.
func OpenShare(config share.Config) (share.Share, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	folder, err := sharePath(config.URL, config.Dir)
	if err != nil {
		return nil, err
	}
	return share.New(config, func(_ context.Context, progress func()) (share.Session, error) {
		root, err := os.OpenRoot(folder)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, share.NoRoot(folder)
		}
		if err != nil {
			return nil, fault.New(fault.KindOf(classify(err)), "%w", err).Fix("Check that it is a folder, and that the agent's account may read it.")
		}
		return rooted{root, progress}, nil
	}), nil
}

func sharePath(location *url.URL, dir string) (string, error) {
	if location.Host != "" || !strings.HasPrefix(location.Path, "//") {
		return fileurl.Path(location, dir), nil
	}
	if runtime.GOOS != "windows" {
		return "", fault.New(fault.Invalid, "%s is a UNC path, which only Windows can open", location.Path).Fix("Write it like smb://server/share/folder.")
	}
	return filepath.FromSlash("//" + strings.TrimLeft(location.Path, "/")), nil
}

// rooted is a folder that the system keeps paths inside of, even while links are being changed.
type rooted struct {
	*os.Root
	progress func()
}

func (r rooted) ReadDir(name string) ([]fs.FileInfo, error) {
	folder, err := r.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, classify(err)
	}
	defer folder.Close()
	var entries []fs.FileInfo
	for {
		more, err := folder.Readdir(1024)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, classify(err)
		}
		for _, info := range more {
			entries = append(entries, plain(info))
		}
		r.progress()
	}
}

func (r rooted) Lstat(name string) (fs.FileInfo, error) {
	info, err := r.Root.Lstat(name)
	if err != nil {
		return nil, classify(err)
	}
	return plain(info), nil
}

func (r rooted) Open(name string) (share.Handle, error) {
	// Without O_NONBLOCK, a pipe in a file's place would hold the call until someone writes to it.
	file, err := r.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, classify(err)
	}
	if info, err := file.Stat(); err != nil || !plain(info).Mode().IsRegular() {
		return nil, errors.Join(share.NotAFile(name), err, file.Close())
	}
	return handle{file}, nil
}

type handle struct{ *os.File }

func (h handle) ReadAt(p []byte, offset int64) (int, error) {
	n, err := h.File.ReadAt(p, offset)
	return n, classify(err)
}

func (h handle) Stat() (fs.FileInfo, error) {
	info, err := h.File.Stat()
	return info, classify(err)
}

// classify tells a mount that has lost its server, and a locked file, from other failures.
func classify(err error) error {
	code, _ := errors.AsType[syscall.Errno](err)
	if kind, known := kinds[code]; known {
		return fault.New(kind, "%w", code)
	}
	if errors.Is(err, fs.ErrClosed) {
		return fault.New(fault.Transient, "%w", err) // another call has ended the session
	}
	return err
}
