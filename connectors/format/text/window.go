package text

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"outflow/connectors/format/record"
)

const usualWindow = 128 << 10

// Tables of many small files would otherwise spend their time clearing buffers.
var buffers = sync.Pool{New: func() any { return new([usualWindow]byte) }}

// Window holds the text that a parser has not consumed yet.
type Window struct {
	// Data is that text. A parser consumes it by slicing.
	Data []byte
	// Lines counts the line ends that were consumed.
	Lines int64

	r      io.Reader
	buffer []byte
	pooled *[usualWindow]byte
	err    error
}

// NewWindow returns an empty window on r.
func NewWindow(r io.Reader) *Window {
	pooled := buffers.Get().(*[usualWindow]byte)
	return &Window{r: r, pooled: pooled, buffer: pooled[:]}
}

// WindowOn returns a window on text that is all there.
func WindowOn(data []byte) *Window { return &Window{Data: data, err: io.EOF} }

// Close ends the use of the window and of all text that came from it.
func (w *Window) Close() {
	if w.pooled != nil {
		buffers.Put(w.pooled)
	}
	*w = Window{err: io.ErrClosedPipe}
}

// Final reports whether Data reaches the end of the file.
func (w *Window) Final() bool { return errors.Is(w.err, io.EOF) }

// Fill adds to Data, which it may move. It returns nil if it added text or found the end,
// and an error if Data is as long as a record may be.
func (w *Window) Fill() error {
	switch {
	case w.Final():
		return nil
	case w.err != nil:
		return w.err
	case len(w.Data) > record.MaxBytes:
		return record.ErrTooLong
	case len(w.Data) > len(w.buffer)/2 && len(w.buffer) <= record.MaxBytes:
		w.buffer = make([]byte, min(4*len(w.buffer), record.MaxBytes+4*utf8.UTFMax))
	}
	had := copy(w.buffer, w.Data)
	n := had
	for w.err == nil && len(w.buffer)-n >= utf8.UTFMax {
		var more int
		more, w.err = w.r.Read(w.buffer[n:])
		n += more
	}
	if w.Data = w.buffer[:n]; n == had && !w.Final() {
		return w.err
	}
	return nil
}

// Line consumes a line, and returns it without its end, which is LF, CRLF or CR. After the last it returns io.EOF.
func (w *Window) Line() ([]byte, error) {
	for {
		end := lineEnd(w.Data)
		if size, known := w.LineEnd(end); known {
			if len(w.Data) == 0 {
				return nil, io.EOF
			}
			line := w.Data[:end]
			w.Data = w.Data[end+size:]
			w.Lines++
			return line, nil
		}
		if err := w.Fill(); err != nil {
			return nil, err
		}
	}
}

// lineEnd returns the place of the first LF or CR, or the length of text. It looks a short way at a time,
// so that a file with only one of them is not searched to its end for the other.
func lineEnd(text []byte) (at int) {
	for part := range slices.Chunk(text, 512) {
		size := len(part)
		for _, end := range []byte("\n\r") {
			if i := bytes.IndexByte(part, end); i >= 0 {
				part = part[:i]
			}
		}
		if at += len(part); len(part) < size {
			break
		}
	}
	return at
}

// LineEnd returns the size of the line end at Data[at], which may be the end of Data, if that is known without more text.
func (w *Window) LineEnd(at int) (size int, known bool) {
	switch {
	case at == len(w.Data):
		return 0, w.Final()
	case w.Data[at] == '\n':
		return 1, true
	case at+1 == len(w.Data):
		return 1, w.err != nil
	case w.Data[at+1] == '\n':
		return 2, true
	}
	return 1, true
}

// SkipLines consumes that many lines, or all that there are.
func (w *Window) SkipLines(count int) error {
	for range count {
		if _, err := w.Line(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return &record.LineError{Line: w.Lines + 1, Err: err}
		}
	}
	return nil
}

// CountLines counts the line ends in text.
func CountLines(text []byte) int64 {
	count := bytes.Count(text, []byte{'\n'})
	if returns := bytes.Count(text, []byte{'\r'}); returns > 0 {
		count += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(count)
}

// Counter counts the line ends that are written to it.
type Counter struct {
	Lines       int64
	afterReturn bool
}

func (c *Counter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		if c.Lines += CountLines(p); c.afterReturn && p[0] == '\n' {
			c.Lines--
		}
		c.afterReturn = p[len(p)-1] == '\r'
	}
	return len(p), nil
}
