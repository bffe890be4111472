package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

func entryName(version int64) string { return fmt.Sprintf("%s/%020d.json", sink.DeltaLog, version) }

// replay is the table after the log entries read so far.
type replay struct {
	next     int64 // the first version not yet read
	protocol protocol
	metadata metadata
	cursor   int64
	// files has every file that the log has named; those since removed are nil.
	files map[string]*add
}

// catchUp reads the entries that have appeared since the last call.
func (r *replay) catchUp(ctx context.Context, files sink.Files) error {
	var listed []string
	if r.next == 0 {
		// Listing comes first, so that whatever it shows must also be found below.
		var err error
		if listed, err = files.Names(ctx, sink.DeltaLog+"/0"); err != nil {
			return err
		}
		r.files = map[string]*add{}
	}
	for {
		entry, err := files.Store.Open(ctx, files.Path(entryName(r.next)), 0, -1)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		if err = errors.Join(r.apply(entry), entry.Close()); err != nil {
			return fault.New(fault.Failed, "%s cannot be read: %w", files.Path(entryName(r.next)), err).Fix("Restore the file, or delete the table and copy it again.")
		}
		r.next++
	}
	// To write into a gap would hide the commit from every reader.
	for _, name := range listed {
		if name >= strings.TrimSuffix(entryName(r.next), ".json") {
			defer func() { *r = replay{} }()
			return unsupported("a log without its entry %d", r.next)
		}
	}
	return nil
}

func (r *replay) apply(entry io.Reader) error {
	for lines := json.NewDecoder(entry); ; {
		var a action
		if err := lines.Decode(&a); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case a.Add != nil:
			a.Add.Stats = ""
			r.files[a.Add.Path] = a.Add
		case a.Remove != nil:
			r.files[a.Remove.Path] = nil
		case a.Protocol != nil:
			r.protocol = *a.Protocol
		case a.Metadata != nil:
			r.metadata = *a.Metadata
		case a.Txn != nil && a.Txn.AppID == appID:
			r.cursor = a.Txn.Version
		}
	}
}

// writableSchema returns the table's schema, or an error if we may not write to the table at all.
func (r *replay) writableSchema() (batch.Schema, error) {
	if err := r.protocol.check(); err != nil {
		return nil, err
	}
	schema, _, err := decodeSchema(r.metadata.SchemaString)
	return schema, err
}

// permits checks the rules that another writer may have given the table.
func (r *replay) permits(overwrite, removes bool, partitionBy []string) error {
	_, constrained, err := decodeSchema(r.metadata.SchemaString)
	switch {
	case r.next == 0:
		return nil
	case (overwrite || removes) && strings.EqualFold(r.metadata.Configuration["delta.appendOnly"], "true"):
		return fault.New(fault.Failed, "the Delta table is append-only").Fix("Use `write: append`, or unset its property delta.appendOnly.")
	case !overwrite && (constrained || !slices.Equal(r.metadata.PartitionColumns, partitionBy)):
		return unsupported("other partitions, NOT NULL columns or invariants")
	}
	return err
}
