// Package spool holds bytes that are written once and then read in any order, in bounded memory.
package spool

import (
	"bufio"
	"io"
	"os"

	"outflow/internal/fault"
	"outflow/internal/scratch"
)

// InMemory is how many bytes a spool keeps in memory. The rest go to a temporary file.
const InMemory = 8 << 20

// Spool is an io.Writer and io.ReaderAt. The zero value is empty.
type Spool struct {
	head   []byte
	file   *scratch.File
	writer *bufio.Writer
}

func (s *Spool) Write(p []byte) (int, error) {
	kept := min(len(p), InMemory-len(s.head))
	if s.head = append(s.head, p[:kept]...); kept == len(p) {
		return kept, nil
	}
	if s.file == nil {
		file, err := scratch.Create("")
		if err != nil {
			return kept, explain(err)
		}
		s.file, s.writer = file, bufio.NewWriterSize(file, 64<<10)
	}
	n, err := s.writer.Write(p[kept:])
	return kept + n, explain(err)
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset >= 0 && offset < int64(len(s.head)) {
		n = copy(p, s.head[offset:])
	}
	if n == len(p) {
		return n, nil
	}
	if s.file == nil {
		return n, io.EOF
	}
	if err := s.writer.Flush(); err != nil {
		return n, explain(err)
	}
	more, err := s.file.ReadAt(p[n:], offset+int64(n)-InMemory)
	return n + more, err
}

// Close removes the temporary file.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Failed, "cannot write a temporary file: %w", err).Fix("Make room in %s on the agent's machine.", os.TempDir())
}
