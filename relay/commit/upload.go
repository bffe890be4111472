package commit

import (
	"context"
	"io"
	"sync"
	"time"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
	"outflow/relay/state"
)

// uploadPatience is how long half a part waits for its agent to come back.
const uploadPatience = 2 * time.Minute

// Header announces a part.
type Header struct {
	Attempt    state.Attempt
	Key        state.PartKey
	Kind       sink.PartKind
	Rows, Size int64
	FooterSize int
	Checksum   uint32
}

func (h Header) check(table *state.Table) error {
	if h.Key.Chunk < 0 || h.Key.Chunk >= table.Chunks || h.Key.Pass < 0 || h.Key.Sequence < 0 || h.Kind == "" {
		return fault.New(fault.Invalid, "the part is not one of the plan's")
	}
	if h.Size > wire.MaxPart || h.FooterSize > wire.MaxFooter || h.FooterSize < 1 || int64(h.FooterSize) >= h.Size {
		return fault.New(fault.Invalid, "a part has at most %d bytes, and a footer of at most %d", wire.MaxPart, wire.MaxFooter)
	}
	return nil
}

// Upload is a part on its way into storage. It outlives the stream that began it,
// so that after a cut link the agent goes on from where it was.
type Upload struct {
	header Header
	schema batch.Schema
	pipe   *io.PipeWriter
	idle   *time.Timer
	done   chan struct{}
	err    error // set before done is closed

	mu       sync.Mutex
	received int64
	checksum uint32
	footer   []byte
	summary  part.Summary
}

type uploads struct {
	mu   sync.Mutex
	open map[Header]*Upload
}

var errInterrupted = fault.New(fault.Transient, "the upload was interrupted")

// abortWhere ends the uploads for which match holds, and waits until they have left storage alone.
func (u *uploads) abortWhere(match func(Header) bool) {
	var aborted []*Upload
	u.mu.Lock()
	for header, upload := range u.open {
		if match(header) {
			aborted = append(aborted, upload)
		}
	}
	u.mu.Unlock()
	for _, upload := range aborted {
		upload.pipe.CloseWithError(errInterrupted)
		<-upload.done
	}
}

func (u *uploads) abort(table tableKey) {
	u.abortWhere(func(h Header) bool { return table == tableKey{h.Attempt.Lease.Task, h.Attempt.Table} })
}

// Close ends all uploads.
func (c *Committer) Close() { c.uploads.abortWhere(func(Header) bool { return true }) }

// Resume returns how many of a part's bytes need not be sent again, and whether it is durable.
func (c *Committer) Resume(ctx context.Context, header Header) (offset int64, durable bool, err error) {
	c.uploads.mu.Lock()
	upload := c.uploads.open[header]
	c.uploads.mu.Unlock()
	if upload != nil {
		upload.mu.Lock()
		offset = upload.received
		upload.mu.Unlock()
	}
	_, durable, err = c.store.FindPart(ctx, header.Attempt, header.Key)
	return offset, durable, err
}

// Upload begins a part, or returns the one that was begun under the same header.
func (c *Committer) Upload(ctx context.Context, header Header) (*Upload, error) {
	// The turn keeps a part from starting just after its table was cleaned up.
	defer c.turns.take(tableKey{header.Attempt.Lease.Task, header.Attempt.Table})()
	table, _, err := c.store.FindPart(ctx, header.Attempt, header.Key)
	if err != nil {
		return nil, err
	}
	if err := header.check(table); err != nil {
		return nil, err
	}
	target, err := c.open(table)
	if err != nil {
		return nil, err
	}

	c.uploads.mu.Lock()
	defer c.uploads.mu.Unlock()
	if upload := c.uploads.open[header]; upload != nil {
		return upload, nil
	}
	// A decoded footer takes several times its size. To wait here would hold the frames already sent in memory.
	share := min(header.Size, transport.StreamWindow+wire.MaxFrame) + 8*int64(header.FooterSize)
	if !c.memory.TryReserve(share) {
		return nil, fault.New(fault.Transient, "the relay's memory is taken by other uploads")
	}
	reader, writer := io.Pipe()
	upload := &Upload{header: header, schema: table.Commit.Schema, pipe: writer, done: make(chan struct{})}
	if header.Kind == sink.Rejects {
		upload.schema = batch.RejectsSchema
	}
	upload.idle = time.AfterFunc(uploadPatience, func() { writer.CloseWithError(errInterrupted) })
	if c.uploads.open == nil {
		c.uploads.open = map[Header]*Upload{}
	}
	c.uploads.open[header] = upload
	go func() {
		upload.err = c.stage(context.WithoutCancel(ctx), upload, target, table.Commit.ID, reader)
		reader.CloseWithError(upload.err)
		upload.idle.Stop()
		c.uploads.mu.Lock()
		delete(c.uploads.open, header)
		c.uploads.mu.Unlock()
		c.memory.Release(share)
		close(upload.done)
	}()
	return upload, nil
}

// stage stores and records the part. A file that is not recorded, or is recorded twice, goes when its table is cleaned up.
func (c *Committer) stage(ctx context.Context, u *Upload, target sink.Sink, commitID string, r io.Reader) error {
	name, err := target.Stage(ctx, commitID, u.header.Kind, r)
	if err != nil {
		return storageError(err)
	}
	return c.store.AddPart(ctx, u.header.Attempt, u.header.Key, sink.Part{Name: name, Kind: u.header.Kind, Size: u.header.Size, Summary: u.summary})
}

// Write takes a frame. Bytes that have arrived before are passed over.
func (u *Upload) Write(offset int64, data []byte) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case len(data) > wire.MaxFrame || offset < 0 || offset > u.header.Size-int64(len(data)):
		return u.refuse(fault.New(fault.Invalid, "a frame has at most %d bytes, and lies within its part", wire.MaxFrame))
	case offset > u.received:
		return errInterrupted
	case offset+int64(len(data)) <= u.received:
		return nil
	}
	data = data[u.received-offset:]
	u.idle.Stop() // slow storage is not the agent's silence
	if _, err := u.pipe.Write(data); err != nil {
		<-u.done
		return u.err
	}
	u.idle.Reset(uploadPatience)
	if beforeFooter := u.header.Size - int64(u.header.FooterSize) - u.received; beforeFooter < int64(len(data)) {
		u.footer = append(u.footer, data[max(beforeFooter, 0):]...)
	}
	u.received, u.checksum = u.received+int64(len(data)), part.Checksum(u.checksum, data)
	if u.received < u.header.Size {
		return nil
	}
	if err := u.verify(); err != nil {
		return u.refuse(err)
	}
	return u.pipe.Close() // only now can storage keep the file
}

func (u *Upload) refuse(err error) error {
	u.pipe.CloseWithError(err)
	return err
}

func (u *Upload) verify() (err error) {
	if u.checksum != u.header.Checksum {
		return fault.New(fault.Failed, "a part was damaged on its way: its checksum does not match").Fix("Run again, and if it recurs, test the memory of both machines.")
	}
	if u.summary, err = part.Inspect(u.footer, u.header.Size, u.schema); err == nil && u.summary.Rows != u.header.Rows {
		return fault.New(fault.Invalid, "the part holds %d rows, not %d", u.summary.Rows, u.header.Rows)
	}
	return err
}

// Wait returns nil once the part is durable. It is called after the last frame.
func (u *Upload) Wait(ctx context.Context) error {
	u.mu.Lock()
	missing := u.header.Size - u.received
	u.mu.Unlock()
	if missing > 0 {
		return fault.New(fault.Transient, "the upload ended %d bytes early", missing)
	}
	select {
	case <-u.done:
		return u.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
