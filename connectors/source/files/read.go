package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"outflow/connectors/storage"
	"outflow/connectors/storage/share"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// outage is how long a read outlasts a share that is away.
const outage = 5 * time.Minute

// Changed says that a file is no longer as it was listed, so what was read of it must not be kept.
type Changed struct{ Path string }

func (c *Changed) Error() string { return fmt.Sprintf("%s changed while it was being read", c.Path) }

// reader reads a range of one version of a file. After a lost session it opens the file again, and goes on from the same byte.
type reader struct {
	ctx         context.Context
	share       share.Share
	file        storage.Object
	offset, end int64

	mu   sync.Mutex
	open share.File
}

func (s *Source) reader(ctx context.Context, file storage.Object, offset, end int64) *reader {
	return &reader{ctx: ctx, share: s.share, file: file, offset: offset, end: end}
}

func (r *reader) handle() (open share.File, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open, err = r.share.OpenFile(r.ctx, r.file.Path, r.offset, r.end-r.offset)
	}
	return r.open, err
}

// drop closes the open file, if it is still the given one.
func (r *reader) drop(open share.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if open != nil && r.open == open {
		_ = open.Close() // it was only read
		r.open = nil
	}
}

func (r *reader) Close() error {
	r.drop(r.open)
	return nil
}

// persist calls use until the share has answered it.
func (r *reader) persist(use func(share.File) error) error {
	pause := backoff.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	var lost time.Time
	for {
		open, err := r.handle()
		if err == nil && !lost.IsZero() {
			err = r.compare(open)
		}
		if err == nil {
			err = use(open)
		}
		if unavailable(err) {
			return &Changed{r.file.Path}
		}
		if fault.KindOf(err) != fault.Transient {
			return err
		}
		if r.drop(open); lost.IsZero() {
			lost = time.Now()
		} else if time.Since(lost) > outage {
			return fault.New(fault.Failed, "the share has been away for %s: %w", outage, err).Fix("Run again when it is back.")
		}
		if err := pause.Wait(r.ctx); err != nil {
			return err
		}
	}
}

func (r *reader) compare(open share.File) error {
	now, err := open.Stat()
	if err == nil && !same(now, r.file) {
		return &Changed{r.file.Path}
	}
	return err
}

// verify fails as Changed unless the file is still as it was listed.
func (r *reader) verify() error { return r.persist(r.compare) }

// short is the error for a file that ends before its size.
func (r *reader) short() error {
	if err := r.verify(); err != nil {
		return err
	}
	return fault.New(fault.Failed, "%s ends before the %d bytes that the share says it has", r.file.Path, r.file.Size).Fix("Check the file, or leave it out with `exclude`.")
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.offset == r.end {
		return 0, io.EOF
	}
	err = r.persist(func(open share.File) (err error) {
		if n, err = open.Read(p); n > 0 {
			return nil // an error comes again
		}
		return err
	})
	if r.offset += int64(n); err == io.EOF { //nolint:errorlint // one that wraps it is a failure
		err = r.short()
	}
	return n, err
}

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	err = r.persist(func(open share.File) (err error) {
		n, err = open.ReadAt(p[:max(0, min(int64(len(p)), r.file.Size-offset))], offset)
		return err
	})
	switch {
	case err == io.EOF && offset < r.file.Size: //nolint:errorlint // one that wraps it is a failure
		err = r.short()
	case err == nil && n < len(p):
		err = io.EOF
	}
	return n, err
}

func changed(err error) bool {
	_, is := errors.AsType[*Changed](err)
	return is
}
