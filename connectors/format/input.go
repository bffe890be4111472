package format

import (
	"context"
	"errors"
	"io"
	"slices"

	"outflow/connectors/format/spool"
	"outflow/internal/fault"
)

// input is the bytes of a file, or of an entry of an archive, after decompression.
type input struct {
	io.Reader
	name      string
	plainName string  // without the extension for compression
	file      *stored // nil if the bytes are not the stored ones
	piece     Piece   // what is wanted of a Parquet file
	allowance *allowance
	cleanups  []func()
}

// later has f called when the input has been read.
func (in *input) later(f func()) { in.cleanups = append(in.cleanups, f) }

func (in *input) close() {
	for _, f := range slices.Backward(in.cleanups) {
		f()
	}
}

// random returns the input for a format that is not read from start to end. If it is scattered, no read fetches ahead.
func (in *input) random(scattered bool) (io.ReaderAt, int64, error) {
	if in.file != nil && in.file.size > spool.InMemory {
		in.file.scattered = scattered
		return in.file, in.file.size, nil
	}
	copied := &spool.Spool{}
	in.later(copied.Close)
	size, err := io.Copy(copied, in.Reader)
	return copied, size, err
}

// storeError is an error of the store, as opposed to one in a file's content.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// fromStore marks an error of the store. A lost connection often has io.EOF for its cause, which no parser may take for the file's end.
func fromStore(err error) error {
	if errors.Is(err, io.EOF) {
		err = fault.New(fault.KindOf(err), "%s", err.Error())
	}
	return storeError{err}
}

// stored reads the first size bytes of a file. Reads that follow each other share one stream.
type stored struct {
	ctx    context.Context
	store  Store
	path   string
	size   int64
	stream io.ReadCloser
	at     int64
	// scattered gives each read a stream of just its length.
	scattered bool
}

func (s *stored) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset >= s.size || offset < 0 {
		return 0, io.EOF
	}
	if err := context.Cause(s.ctx); err != nil {
		return 0, fromStore(err)
	}
	wanted, length := int(min(int64(len(p)), s.size-offset)), s.size-offset
	if s.scattered {
		length = int64(wanted)
	}
	if s.stream == nil || s.at != offset || s.scattered {
		s.close()
		stream, err := s.store.Open(s.ctx, s.path, offset, length)
		if err != nil {
			return 0, fromStore(err)
		}
		s.stream = stream
	}
	n, err = io.ReadFull(s.stream, p[:wanted])
	s.at = offset + int64(n)
	switch {
	case err == io.EOF || err == io.ErrUnexpectedEOF:
		return n, fault.New(fault.Transient, "the file has become shorter than it was when listed").Fix("Run again once it is written.")
	case err != nil:
		return n, fromStore(err)
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

func (s *stored) close() {
	if s.stream != nil {
		_ = s.stream.Close() // it was only read
		s.stream = nil
	}
}
