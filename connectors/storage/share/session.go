package share

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"outflow/connectors/storage"
	"outflow/internal/fault"
)

// Session is one connection to a share. Its calls may block, and are made concurrently. Names have been
// checked, and the root is ".". An error that is fault.Transient ends the session.
type Session interface {
	// ReadDir and Lstat describe a link, not what it leads to.
	ReadDir(name string) ([]fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Open(name string) (Handle, error)
	// Close makes the calls under way return, where that can be done.
	Close() error
}

// Handle is an open file of a Session.
type Handle interface {
	io.ReaderAt
	io.Closer
	Stat() (fs.FileInfo, error)
}

// Connect opens a Session, which calls progress whenever something arrives during a long call.
// The context ends when the session is given up.
type Connect func(ctx context.Context, progress func()) (Session, error)

// New returns the share that connect leads to.
func New(config Config, connect Connect) Share {
	s := &tree{place: config.URL.Redacted(), connect: connect, patience: cmp.Or(config.Patience, time.Minute)}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

type tree struct {
	place    string
	connect  Connect
	patience time.Duration
	life     context.Context
	end      context.CancelCauseFunc

	mu      sync.Mutex
	current *watched
}

// watched is a session that is ended when it falls silent.
type watched struct {
	*tree
	Session // set before ready is closed
	ready   chan struct{}
	alive   context.Context
	lose    context.CancelCauseFunc
	jobs    chan func()
	idle    atomic.Int32
	began   time.Time
	heard   atomic.Int64 // as a time.Duration since began
}

func (w *watched) progress() { w.heard.Store(int64(time.Since(w.began))) }

func (t *tree) Close() { t.end(fault.New(fault.Failed, "%s has been closed", t.place)) }

// session returns the current session. Callers that find none share one attempt to connect, so that
// a wrong password counts once against an account's lockout.
func (t *tree) session(ctx context.Context) (*watched, error) {
	if err := cmp.Or(ctx.Err(), context.Cause(t.life)); err != nil {
		return nil, err
	}
	t.mu.Lock()
	if t.current == nil || t.current.alive.Err() != nil {
		t.current = &watched{tree: t, ready: make(chan struct{}), jobs: make(chan func()), began: time.Now()}
		t.current.alive, t.current.lose = context.WithCancelCause(t.life)
		go t.current.run()
	}
	w := t.current
	t.mu.Unlock()
	return w, w.await(ctx, w.ready)
}

func (w *watched) run() {
	session, err := w.connect(w.alive, w.progress)
	if err != nil {
		w.lose(err)
		return
	}
	w.Session = session
	close(w.ready)
	<-w.alive.Done()
	_ = session.Close()
}

// await waits for done, unless the caller gives up or the session is lost or silent.
func (w *watched) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	timer := time.NewTimer(w.patience)
	defer timer.Stop()
	for {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-w.alive.Done():
			return context.Cause(w.alive)
		case <-timer.C:
			if silence := time.Since(w.began) - time.Duration(w.heard.Load()); silence < w.patience {
				timer.Reset(w.patience - silence)
			} else {
				w.lose(fault.New(fault.Transient, "%s has sent nothing for %s", w.place, w.patience))
			}
		}
	}
}

// pending is a call that runs on a goroutine of its own, since one to a dead mount cannot be interrupted.
type pending[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func start[T any](w *watched, call func() (T, error)) *pending[T] {
	p := &pending[T]{done: make(chan struct{})}
	job := func() {
		p.value, p.err = call()
		w.progress()
		close(p.done)
	}
	select {
	case w.jobs <- job:
	default:
		go w.work(job)
	}
	return p
}

// work stays for further jobs, since to grow a new goroutine's stack costs more than to read a small file.
func (w *watched) work(job func()) {
	const mostIdle = 128
	for {
		if job(); w.idle.Add(1) > mostIdle {
			w.idle.Add(-1)
			return
		}
		select {
		case job = <-w.jobs:
			w.idle.Add(-1)
		case <-w.alive.Done():
			return
		}
	}
}

// result waits for a call that concerns the given path.
func (p *pending[T]) result(ctx context.Context, w *watched, action, path string) (none T, err error) {
	if err := w.await(ctx, p.done); err != nil {
		return none, err
	}
	if p.err == nil {
		return p.value, nil
	}
	err = explain(p.err, action, path)
	if fault.KindOf(err) == fault.Transient {
		w.lose(err)
	}
	return none, err
}

func explain(err error, action, path string) error {
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // only an outermost one is dropped, as it repeats the path
		err = inner.Err
	}
	if path == "." {
		path = "the connection's folder"
	}
	kind := fault.KindOf(err)
	switch {
	case kind != fault.Failed:
	case errors.Is(err, fs.ErrNotExist):
		kind = fault.NotFound
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Denied, "cannot %s %s: %w", action, path, err).
			Fix("Let the connection's account read it, or choose a pattern that leaves it out.")
	}
	return fault.New(kind, "cannot %s %s: %w", action, path, err)
}

// checkPath is fs.ValidPath, but for accepting the names that old programs write, which are not UTF-8.
func checkPath(path string) error {
	if strings.ContainsRune(path, 0) || !fs.ValidPath(strings.ToValidUTF8(path, "_")) {
		return Outside(path)
	}
	return nil
}

// Outside is the error for a path that leads out of the root, or might.
func Outside(path string) error {
	return fault.New(fault.Denied, "the path %q does not stay inside the connection's folder", path).
		Fix("Write paths from that folder down, with / between the names. Links are not followed.")
}

func (t *tree) lstat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	w, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	return start(w, func() (fs.FileInfo, error) { return w.Lstat(path) }).result(ctx, w, "find", path)
}

func (t *tree) Stat(ctx context.Context, path string) (storage.Object, error) {
	info, err := t.lstat(ctx, path)
	if err != nil {
		return storage.Object{}, err
	}
	if !info.Mode().IsRegular() {
		return storage.Object{}, NotAFile(path)
	}
	return object(path, info), nil
}

// NotAFile is the error for a folder, link or device where a file was asked for.
func NotAFile(path string) error {
	return fault.New(fault.Denied, "%s is not a plain file", path).Fix("Name the file itself. Links are not followed.")
}

func object(path string, info fs.FileInfo) storage.Object {
	return storage.Object{Path: path, Size: info.Size(), Modified: info.ModTime()}
}
