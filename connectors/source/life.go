package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// watchInterval is about the longest that an application's DDL waits for a snapshot's locks.
const watchInterval = 100 * time.Millisecond

// Life is the lifetime of a snapshot: the first reason to end it is the one that all its calls report.
type Life struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
}

// NewLife returns a life that ends with ctx at the latest.
func NewLife(ctx context.Context) *Life {
	l := new(Life)
	l.ctx, l.end = context.WithCancelCause(ctx)
	return l
}

// Context ends with the life. Work on a connection that tables share runs under it, so that
// one table's cancellation does not break the connection for the others.
func (l *Life) Context() context.Context { return l.ctx }

// Err returns why the life has ended, or nil.
func (l *Life) Err() error { return context.Cause(l.ctx) }

// End ends the life for the given reason.
func (l *Life) End(reason error) { l.end(reason) }

// Explain returns the reason for the life's end, if it has ended, in place of the error that followed from it.
func (l *Life) Explain(err error) error {
	own, classified := errors.AsType[*fault.Error](err)
	if err == nil || l.Err() == nil || classified && own.Kind != fault.Transient {
		return err
	}
	return l.Err()
}

// Watch asks often whether the snapshot's locks are in someone's way, and ends the life if they are or if
// nobody can tell. However the life ends, it then calls release, which must drop the locks even while readers are stalled.
func (l *Life) Watch(inTheWay func() (bool, error), release func()) {
	l.watcher.Go(func() {
		defer release()
		for backoff.Sleep(l.ctx, watchInterval) == nil {
			if blocking, err := inTheWay(); err != nil {
				l.End(fault.New(fault.Transient, "the snapshot was lost: %w", err))
			} else if blocking {
				l.End(fault.New(fault.Transient, "the copy gave way to a statement that needed the table for itself, such as ALTER or TRUNCATE").
					Fix("If this keeps happening, run the copy at another time."))
			}
		}
	})
}

// Close ends the life, and waits until what Watch was given has been released.
func (l *Life) Close() {
	l.End(fault.New(fault.Transient, "the snapshot is closed"))
	l.watcher.Wait()
}
