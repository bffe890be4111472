package share

import (
	"context"
	"io"
	"io/fs"
	"math"
	"sync/atomic"
	"time"

	"outflow/connectors/storage"
	"outflow/internal/reuse"
)

const (
	pieceSize  = 512 << 10
	smallPiece = 32 << 10
	// slowRead is the time for a piece that shows that more should be on their way. A disk's cache answers sooner,
	// unless the thread is put aside, so it takes several in a row.
	slowRead, slowReads = 250 * time.Microsecond, 3
)

var (
	pieces      reuse.Pool[[pieceSize]byte]
	smallPieces reuse.Pool[[smallPiece]byte]
)

// file reads pieces ahead of the caller, so that the link is never idle for a round trip.
type file struct {
	ctx     context.Context
	session *watched
	handle  Handle
	path    string

	next, end int64 // what has not been asked for yet
	window    int   // how many pieces may be on their way; 0 once closed
	slow      atomic.Int32
	ahead     []*pending[[]byte]
	piece     []byte
	unread    []byte
	err       error // what follows unread
}

func (t *tree) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	return t.OpenFile(ctx, path, offset, length)
}

func (t *tree) OpenFile(ctx context.Context, path string, offset, length int64) (File, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	w, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	opening := start(w, func() (Handle, error) { return w.Session.Open(path) })
	handle, err := opening.result(ctx, w, "open", path)
	if err != nil {
		go func() {
			if <-opening.done; opening.err == nil {
				_ = opening.value.Close()
			}
		}()
		return nil, err
	}
	f := &file{ctx: ctx, session: w, handle: handle, path: path, next: offset, end: math.MaxInt64, window: 1}
	if length >= 0 && length < f.end-offset {
		f.end, f.window = offset+length, 2
	}
	return f, nil
}

// fetch starts to read into a buffer of its own, which a call that is given up may go on writing to.
func (f *file) fetch(offset, size int64) *pending[[]byte] {
	return start(f.session, func() ([]byte, error) {
		buffer, asked := takePiece(size), time.Now()
		n, err := f.handle.ReadAt(buffer, offset)
		if f.slow.Add(1); time.Since(asked) <= slowRead {
			f.slow.Store(0)
		}
		if err == io.EOF { //nolint:errorlint // one that wraps it is a cut connection
			err = nil
		}
		return buffer[:n], err
	})
}

func takePiece(size int64) []byte {
	if size <= smallPiece {
		return smallPieces.Get()[:size]
	}
	return pieces.Get()[:size]
}

func release(piece []byte) {
	switch cap(piece) {
	case pieceSize:
		pieces.Put((*[pieceSize]byte)(piece[:pieceSize]))
	case smallPiece:
		smallPieces.Put((*[smallPiece]byte)(piece[:smallPiece]))
	}
}

// advance takes the next piece.
func (f *file) advance() {
	release(f.piece)
	f.piece = nil
	for len(f.ahead) < f.window && f.next < f.end {
		size := min(pieceSize, f.end-f.next)
		f.ahead = append(f.ahead, f.fetch(f.next, size))
		f.next += size
	}
	if len(f.ahead) == 0 {
		f.err = io.EOF
		return
	}
	if f.err = f.ctx.Err(); f.err != nil {
		return
	}
	waits := true
	select {
	case <-f.ahead[0].done:
		waits = false
	default:
	}
	if f.piece, f.err = f.ahead[0].result(f.ctx, f.session, "read", f.path); f.err != nil {
		return
	}
	if f.unread, f.ahead = f.piece, f.ahead[1:]; len(f.piece) < pieceSize {
		f.err = io.EOF
	}
	if f.window = max(2, f.window-1); waits && f.slow.Load() >= slowReads {
		f.window = min(2*f.window, ReadAhead/pieceSize)
	}
}

func (f *file) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.advance()
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	part := &file{ctx: f.ctx, session: f.session, handle: f.handle, path: f.path, next: offset, end: offset + int64(len(p)), window: ReadAhead / pieceSize}
	n := 0
	for n < len(p) && part.err == nil {
		part.advance()
		n += copy(p[n:], part.piece)
	}
	if release(part.piece); n == len(p) {
		return n, nil
	}
	return n, part.err
}

func (f *file) Stat() (storage.Object, error) {
	info, err := start(f.session, f.handle.Stat).result(f.ctx, f.session, "check", f.path)
	if err != nil {
		return storage.Object{}, err
	}
	return object(f.path, info), nil
}

// Close does not wait for the server, since nothing that was read depends on its answer.
func (f *file) Close() error {
	if f.window == 0 {
		return nil
	}
	release(f.piece)
	ahead := f.ahead
	f.piece, f.unread, f.ahead, f.window, f.err = nil, nil, nil, 0, fs.ErrClosed
	start(f.session, func() (struct{}, error) {
		for _, p := range ahead {
			<-p.done
			release(p.value)
		}
		return struct{}{}, f.handle.Close()
	})
	return nil
}
