// Package scratch makes temporary files that go when they are closed and, where the system allows, at a crash.
package scratch

import "os"

// File is a temporary file.
type File struct {
	*os.File
	// named says that it is still in its folder, since Windows removes only what is closed.
	named bool
}

// Create makes a file in dir, or in the temporary folder if that is empty.
func Create(dir string) (*File, error) {
	file, err := os.CreateTemp(dir, "outflow-")
	if err != nil {
		return nil, err
	}
	return &File{file, os.Remove(file.Name()) != nil}, nil
}

// Close discards the file. Nothing in it is needed, so there is no error to act on.
func (f *File) Close() {
	if _ = f.File.Close(); f.named {
		_ = os.Remove(f.Name())
	}
}
