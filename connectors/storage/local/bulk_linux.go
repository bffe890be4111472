package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem makes all that was written to the file's file system durable.
func syncFileSystem(location string) error {
	file, err := os.Open(location)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}
