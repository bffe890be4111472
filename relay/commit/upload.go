package commit

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
	"outflow/relay/destination"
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
	Origin     string
	// Partition is a JSON array of values, or empty.
	Partition string
}

func (h Header) parquet() bool {
	return h.Kind == sink.Rows || h.Kind == sink.Rejects || h.Kind.Merging()
}

// partition returns the part's partition values, if they suit the table.
func (h Header) partition(table *state.Table) (values []*string, err error) {
	if h.Kind != sink.Rows {
		return nil, nil
	}
	if h.Partition != "" && json.Unmarshal([]byte(h.Partition), &values) != nil {
		return nil, fault.New(fault.Invalid, "the part's partition values are not a list of texts")
	}
	return values, table.Commit.CheckPartition(values)
}

func (h Header) check(table *state.Table) error {
	if h.Key.Chunk < 0 || h.Key.Chunk >= table.Chunks || h.Key.Pass < 0 || h.Key.Sequence < 0 || h.Kind == "" {
		return fault.New(fault.Invalid, "the part is not one of the plan's")
	}
	suits := h.Kind == sink.Ledger && (table.Paths != "" || table.Incremental) && h.Rows == 0 || h.Kind == sink.Pack && table.Format == spec.Raw || h.parquet() && table.Format != spec.Raw
	if origin := part.ParseOrigin(h.Origin); h.Origin != "" {
		suits = suits && origin != nil && origin.Rows() == h.Rows && (len(origin) == 1 || table.Format.IsParquet() && h.Partition == "")
	}
	if !suits || h.Kind.Merging() && len(table.Commit.Key.Columns) == 0 {
		return fault.New(fault.Invalid, "the table takes no such part")
	}
	if h.Size > wire.MaxPart || h.FooterSize > wire.MaxFooter || h.FooterSize < 0 || (h.FooterSize > 0) != h.parquet() || int64(h.FooterSize) >= h.Size {
		return fault.New(fault.Invalid, "a part has at most %d bytes, and a footer of at most %d", wire.MaxPart, wire.MaxFooter)
	}
	return nil
}

// Upload is a part on its way into storage. It outlives the stream that began it,
// so that after a cut link the agent goes on from where it was.
type Upload struct {
	header    Header
	partition []*string
	schema    batch.Schema
	pipe      *io.PipeWriter
	idle      *time.Timer
	done      chan struct{}
	err       error // set before done is closed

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

// Close ends all uploads, and the upkeep of tables.
func (c *Committer) Close() {
	c.uploads.abortWhere(func(Header) bool { return true })
	c.keeper.Close()
}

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

// begin returns the part that was begun under the header, or begins it if reserve gets its share of the memory.
func (c *Committer) begin(ctx context.Context, header Header, reserve func() bool) (*Upload, error) {
	// The turn keeps a part from starting just after its table was cleaned up.
	defer c.turns.Take(tableKey{header.Attempt.Lease.Task, header.Attempt.Table})()
	table, _, err := c.store.FindPart(ctx, header.Attempt, header.Key)
	if err != nil {
		return nil, err
	}
	if err := header.check(table); err != nil {
		return nil, err
	}
	partition, err := header.partition(table)
	if err != nil {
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
	if !reserve() {
		return nil, ErrCrowded
	}
	reader, writer := io.Pipe()
	upload := &Upload{header: header, partition: partition, schema: table.Commit.SchemaOf(header.Kind), pipe: writer, done: make(chan struct{})}
	upload.idle = time.AfterFunc(uploadPatience, func() { writer.CloseWithError(errInterrupted) })
	if c.uploads.open == nil {
		c.uploads.open = map[Header]*Upload{}
	}
	c.uploads.open[header] = upload
	go func() {
		upload.err = c.stage(context.WithoutCancel(ctx), upload, target, table, reader)
		reader.CloseWithError(upload.err)
		upload.idle.Stop()
		c.uploads.mu.Lock()
		delete(c.uploads.open, header)
		c.uploads.mu.Unlock()
		c.memory.Release(header.share())
		close(upload.done)
	}()
	return upload, nil
}

// stage stores and records the part. A file that is not recorded, or is recorded twice, goes when its table is cleaned up.
func (c *Committer) stage(ctx context.Context, u *Upload, target destination.Table, table *state.Table, r io.Reader) (err error) {
	var name string
	h := u.header
	if unpacker, ok := target.Sink.(sink.Unpacker); ok && h.Kind == sink.Pack {
		lane := fmt.Sprint(h.Attempt.Lease.Number, h.Attempt.Number, h.Key.Chunk, h.Key.Pass)
		var files int64
		if name, files, err = unpacker.Unpack(ctx, table.Commit.ID, lane, r, table.Paths.Match); err == nil && files != h.Rows {
			err = fault.New(fault.Invalid, "the pack holds %d files, not %d", files, h.Rows)
		}
	} else if converter, ok := target.Sink.(sink.Converter); ok && h.Kind == sink.Rows {
		name, err = converter.Convert(ctx, table.Commit.ID, r, c.keeper.Workshop(target, "").Memory)
	} else if h.Kind == sink.Ledger {
		name, err = target.Files.Stage(ctx, table.Commit.ID, h.Kind, "", "", r)
	} else {
		name, err = target.Stage(ctx, table.Commit.ID, h.Kind, r)
	}
	if err != nil {
		return storageError(err)
	}
	err = c.store.AddPart(ctx, h.Attempt, h.Key, sink.Part{Name: name, Kind: h.Kind, Size: h.Size, Summary: u.summary, Origin: h.Origin, Partition: u.partition})
	if fault.KindOf(err) == fault.Stale && h.Kind != sink.Pack { // another relay may have cleaned the table up already
		_ = target.Files.Store.Delete(ctx, target.Files.Path(name))
	}
	return err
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
	if !u.header.parquet() {
		u.summary.Rows = u.header.Rows
		return nil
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
