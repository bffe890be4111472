package format

import (
	"io"

	"outflow/internal/reuse"
)

const aheadSize = 256 << 10

var aheadBuffers reuse.Pool[[aheadSize]byte]

// ahead has another core decompress while a parser works on what came before. A short file is read without it.
type ahead struct {
	r      io.Reader
	direct int // bytes that have been read so far without it
	filled chan filled
	stop   chan struct{}
	held   filled
}

type filled struct {
	buffer *[aheadSize]byte
	unread []byte
	err    error
}

// ahead wraps one of the input's readers. Nothing else may use what that reads from until the input is closed.
func (in *input) ahead(r io.Reader) io.Reader {
	a := &ahead{r: r}
	in.later(a.close)
	return a
}

func (a *ahead) Read(p []byte) (int, error) {
	if a.direct < aheadSize {
		n, err := a.r.Read(p)
		if err == nil {
			a.direct += n
		}
		return n, err
	}
	if a.filled == nil {
		a.filled, a.stop = make(chan filled, 2), make(chan struct{})
		go a.fill()
	}
	for len(a.held.unread) == 0 {
		if a.held.err != nil {
			return 0, a.held.err
		}
		a.held.release()
		a.held = <-a.filled
	}
	n := copy(p, a.held.unread)
	a.held.unread = a.held.unread[n:]
	return n, nil
}

func (a *ahead) fill() {
	defer close(a.filled)
	for {
		f, size := filled{buffer: aheadBuffers.Get()}, 0
		for size < aheadSize && f.err == nil {
			var n int
			n, f.err = a.r.Read(f.buffer[size:])
			size += n
		}
		f.unread = f.buffer[:size]
		a.filled <- f
		select {
		case <-a.stop:
			return
		default:
			if f.err != nil {
				return
			}
		}
	}
}

func (f filled) release() {
	if f.buffer != nil {
		aheadBuffers.Put(f.buffer)
	}
}

func (a *ahead) close() {
	if a.filled != nil {
		close(a.stop)
		for f := range a.filled {
			f.release()
		}
		a.held.release()
	}
}
