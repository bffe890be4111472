// Package atomicfile writes files so that a crash leaves the old content or the new, never a mix.
package atomicfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"outflow/internal/turn"
)

const (
	tempSuffix = ".tmp"
	bufferSize = 256 << 10
	patience   = 5 * time.Second
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// WritePrivate replaces the file with data that only its owner can read.
func WritePrivate(path string, data []byte) error {
	return Replace(path, bytes.NewReader(data), 0o600)
}

// Replace writes r to path, over whatever is there.
func Replace(path string, r io.Reader, mode fs.FileMode) error {
	return write(path, r, mode, Rename)
}

// Create writes r to path, and fails with fs.ErrExist if the path is taken, even by another process.
func Create(path string, r io.Reader, mode fs.FileMode) error {
	return write(path, r, mode, func(from, to string) error { return patiently(os.Link, from, to) })
}

// Rename is os.Rename that waits a few seconds for a file that another program holds, as virus scanners do on Windows.
func Rename(from, to string) error { return patiently(os.Rename, from, to) }

func patiently(move func(from, to string) error, from, to string) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, patience/20) {
		if err := move(from, to); !held(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// UnfinishedName returns a new name for a file to have while it is being written. Unfinished is its inverse.
func UnfinishedName(name string) string { return "." + name + "." + rand.Text()[:8] + tempSuffix }

func write(path string, r io.Reader, mode fs.FileMode, publish func(from, to string) error) error {
	dir, name := filepath.Split(path)
	temp := filepath.Join(dir, UnfinishedName(name))
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// Given the file itself, CopyBuffer would leave the copying to it, in small pieces.
	if _, err = io.CopyBuffer(struct{ io.Writer }{file}, r, buffer[:]); err == nil {
		err = errors.Join(HandOver(temp), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = publish(temp, path)
	}
	_ = os.Remove(temp) // already gone after a rename
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Unfinished reports whether name is the temporary file of a write, and for which final name.
func Unfinished(name string) (final string, ok bool) {
	stem, ok := strings.CutSuffix(name, tempSuffix)
	dot := strings.LastIndexByte(stem, '.')
	if !ok || dot < 1 || stem[0] != '.' {
		return "", false
	}
	return stem[1:dot], true
}

// MkdirAll is os.MkdirAll with each new folder made durable.
func MkdirAll(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent, mode); err != nil {
			return err
		}
	}
	err := os.Mkdir(dir, mode)
	if err == nil {
		err = HandOver(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

var folderSyncs turn.Rounds[string, struct{}]

// SyncDir makes the folder's entries durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be synced there; NTFS journals its entries
	}
	return folderSyncs.Join(dir, struct{}{}, func([]struct{}) error {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		return errors.Join(folder.Sync(), folder.Close())
	})
}
