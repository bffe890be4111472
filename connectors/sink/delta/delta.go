// Package delta writes Delta Lake tables, at the lowest protocol version that their schema allows.
// Data files are staged in the table's own folder: no reader looks at them until the log does.
package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/internal/version"
	"outflow/protocol/spec"
)

const (
	// appID names our txn action, whose version is the number of a cursor file.
	appID        = "outflow"
	cursorFolder = sink.OwnFolder + "/cursor-"
	maxRaces     = 100
	// originTag is where an add action keeps its sink.Part.Origin.
	originTag = "outflow.origin"
)

type table struct {
	files sink.Files
	log   replay
}

// Open is the sink.Opener for Delta.
func Open(store storage.Storage, folder string) sink.Sink {
	return &table{files: sink.Files{Store: store, Folder: folder}}
}

func (*table) Forbids(r rune) bool { return strings.ContainsRune(" ,;{}()=", r) || r < ' ' }

func (t *table) cursorPath(number int64) string {
	return t.files.Path(fmt.Sprintf("%s%020d.json", cursorFolder, number))
}

var stagedName = regexp.MustCompile(`^([^/]+=[^/]+/)*part-[\w-]+-[a-z2-7]{12}\.parquet$`)

func (t *table) Head(ctx context.Context) (sink.Head, error) {
	if err := t.log.catchUp(ctx, t.files); err != nil {
		return sink.Head{}, err
	}
	if t.log.next == 0 {
		strangers, err := t.files.Strangers(ctx, func(name string) bool {
			return strings.HasPrefix(name, cursorFolder) || stagedName.MatchString(name)
		})
		return sink.Head{Occupied: len(strangers) > 0}, err
	}
	head := sink.Head{Occupied: true}
	var err error
	if head.Schema, err = t.log.writableSchema(); err != nil || t.log.cursor == 0 {
		return head, err
	}
	if err := storage.ReadJSON(ctx, t.files.Store, t.cursorPath(t.log.cursor), &head.Cursor); errors.Is(err, fs.ErrNotExist) {
		head.Cursor = sink.Cursor{} // as if another program had written the table, which take_over can replace
	} else if err != nil {
		return head, err
	}
	return head, head.Cursor.Check()
}

var _ sink.Scanner = (*table)(nil)

func (t *table) DataFiles(ctx context.Context) (files []sink.DataFile, err error) {
	if err := t.log.catchUp(ctx, t.files); err != nil {
		return nil, err
	}
	for path, live := range t.log.files {
		if name, err := url.PathUnescape(path); err != nil {
			return nil, err
		} else if live != nil {
			files = append(files, sink.DataFile{Name: name, Size: live.Size, Origin: live.Tags[originTag]})
		}
	}
	return files, nil
}

func (t *table) Stage(ctx context.Context, commitID string, kind sink.PartKind, r io.Reader) (string, error) {
	return t.files.Stage(ctx, commitID, kind, "", ".parquet", r)
}

func (t *table) Discard(ctx context.Context, commitID string) error {
	head, err := t.Head(ctx)
	if err != nil {
		return err
	}
	logged := func(name string) bool {
		_, found := t.log.files[logPath(name)]
		return found
	}
	if err := t.files.Discard(ctx, commitID, "", head.Cursor, logged); err != nil {
		return err
	}
	return t.discardPlaced(ctx, commitID, logged)
}

func (t *table) Commit(ctx context.Context, commit sink.Commit) error {
	var number int64
	var putErr error
	for range maxRaces {
		// After any error from the store, the log itself says whether the commit landed.
		head, err := t.Head(ctx)
		switch {
		case err != nil:
			return errors.Join(putErr, err)
		case head.Cursor.CommitID == commit.ID:
			return nil
		case putErr != nil && !errors.Is(putErr, fs.ErrExist):
			return putErr
		}
		if err := commit.Admit(head); err != nil {
			return err
		}
		if number == 0 {
			if err := t.place(ctx, commit); err != nil {
				return err
			}
			if number, err = t.putCursor(ctx, commit); err != nil {
				return err
			}
		}
		entry, err := t.entry(commit, number)
		if err != nil {
			return err
		}
		if putErr = t.files.Store.Put(ctx, t.files.Path(entryName(t.log.next)), entry, true); putErr == nil {
			return nil
		}
	}
	return fault.New(fault.Transient, "lost the race to commit to %s %d times", t.files.Folder, maxRaces)
}

// putCursor passes over numbers that were taken by commits that never landed.
func (t *table) putCursor(ctx context.Context, commit sink.Commit) (int64, error) {
	for number := t.log.cursor + 1; ; number++ {
		if err := storage.PutJSON(ctx, t.files.Store, t.cursorPath(number), commit.Cursor(number), true); !errors.Is(err, fs.ErrExist) {
			return number, err
		}
	}
}

// entry returns the log entry that makes the commit follow the version last read.
func (t *table) entry(commit sink.Commit, cursor int64) (io.Reader, error) {
	now := time.Now().UnixMilli()
	overwrite := commit.Write != spec.Append
	if err := t.log.permits(overwrite, len(commit.Replace) > 0, commit.PartitionBy); err != nil {
		return nil, err
	}
	info := &commitInfo{
		Timestamp: now, Operation: "WRITE", Parameters: map[string]string{"mode": "Append"},
		IsBlindAppend: !overwrite && len(commit.Replace) == 0, EngineInfo: "Outflow/" + version.Version, TxnID: commit.ID,
	}
	actions := []action{{CommitInfo: info}, {Txn: &txn{AppID: appID, Version: cursor, LastUpdated: now}}}
	if needed, changed := t.log.protocol.raisedFor(commit.Schema); changed {
		actions = append(actions, action{Protocol: &needed})
	}
	if overwrite || t.log.next == 0 {
		if next, changed := t.nextMetadata(commit, now); changed {
			actions = append(actions, action{Metadata: &next})
		}
	}
	if overwrite {
		info.Parameters["mode"] = "Overwrite"
	}
	for path, live := range t.log.files {
		if live != nil && commit.Removes(live.Tags[originTag]) {
			actions = append(actions, action{Remove: &remove{
				Path: path, DeletionTimestamp: now, DataChange: true,
				ExtendedFileMetadata: true, PartitionValues: live.PartitionValues, Size: live.Size,
			}})
		}
	}
	schema := commit.PartSchema()
	for _, p := range commit.Parts {
		if p.Kind == sink.Rows {
			added := &add{
				Path: logPath(commit.Place(p, 0, p.Name)), PartitionValues: map[string]*string{}, Size: p.Size, ModificationTime: now,
				DataChange: true, Stats: statistics(schema, p.Summary),
			}
			for i, column := range commit.PartitionBy {
				added.PartitionValues[column] = p.Partition[i]
			}
			if p.Origin != "" {
				added.Tags = map[string]string{originTag: p.Origin}
			}
			actions = append(actions, action{Add: added})
		}
	}
	var entry bytes.Buffer
	lines := json.NewEncoder(&entry)
	for _, a := range actions {
		if err := lines.Encode(a); err != nil {
			return nil, err
		}
	}
	return &entry, nil
}

func (t *table) nextMetadata(commit sink.Commit, now int64) (next metadata, changed bool) {
	next = t.log.metadata
	if t.log.next == 0 {
		next = metadata{ID: uuid.NewString(), CreatedTime: now}
	}
	next.Format = format{Provider: "parquet", Options: map[string]string{}}
	next.SchemaString, next.PartitionColumns = encodeSchema(commit.Schema), append([]string{}, commit.PartitionBy...)
	if next.Configuration == nil {
		next.Configuration = map[string]string{}
	}
	return next, next.SchemaString != t.log.metadata.SchemaString || !slices.Equal(next.PartitionColumns, t.log.metadata.PartitionColumns)
}
