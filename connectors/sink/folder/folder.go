// Package folder writes a table as a plain folder of Parquet files.
//
// A folder has no atomic commit. Parts wait out of sight until all have arrived. The commit is then
// recorded, the files are moved in, the old ones are deleted, and the manifest is written last.
// Whoever next opens the table finishes a commit that a crash interrupted.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

const (
	manifestName = "_manifest.json"
	stagedFolder = sink.OwnFolder + "/staged/"
	// stagedExtension keeps a reader that looks for **/*.parquet from finding staged parts.
	stagedExtension = ".staged"
)

// manifest describes the folder after a commit.
type manifest struct {
	Cursor sink.Cursor  `json:"cursor"`
	Schema batch.Schema `json:"schema"`
	Files  []file       `json:"files"`
}

type file struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
}

// record is a commit: its Files are those to add.
type record struct {
	manifest
	Remove []string `json:"remove"`
}

type table struct{ files sink.Files }

// Open is the sink.Opener for Parquet folders.
func Open(store storage.Storage, folder string) sink.Sink {
	return table{sink.Files{Store: store, Folder: folder}}
}

func (table) Forbids(r rune) bool { return r < ' ' }

func (t table) recordPath(number int64) string {
	return t.files.Path(fmt.Sprintf("%s/commit-%020d.json", sink.OwnFolder, number))
}

// current returns the manifest, after finishing the commits that are recorded but not in it.
func (t table) current(ctx context.Context) (manifest, error) {
	var m manifest
	if err := storage.ReadJSON(ctx, t.files.Store, t.files.Path(manifestName), &m); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	for {
		var next record
		err := storage.ReadJSON(ctx, t.files.Store, t.recordPath(m.Cursor.Number+1), &next)
		if errors.Is(err, fs.ErrNotExist) {
			return m, m.Cursor.Check()
		}
		if err == nil {
			m, err = t.carryOut(ctx, m, next)
		}
		if err != nil {
			return m, err
		}
	}
}

// carryOut may be repeated from any point.
func (t table) carryOut(ctx context.Context, m manifest, r record) (manifest, error) {
	if err := r.Cursor.Check(); err != nil {
		return m, err
	}
	for _, f := range r.Files {
		staged := stagedFolder + strings.TrimSuffix(f.Name, ".parquet") + stagedExtension
		if err := storage.Move(ctx, t.files.Store, t.files.Path(staged), t.files.Path(f.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
	}
	removed := map[string]bool{}
	for _, name := range r.Remove {
		if err := t.files.Store.Delete(ctx, t.files.Path(name)); err != nil {
			return m, err
		}
		removed[name] = true
	}
	r.Files = append(slices.DeleteFunc(m.Files, func(f file) bool { return removed[f.Name] }), r.Files...)
	return r.manifest, storage.PutJSON(ctx, t.files.Store, t.files.Path(manifestName), r.manifest, false)
}

// survey returns the head, and the data files that an overwrite would replace.
func (t table) survey(ctx context.Context) (head sink.Head, data []string, err error) {
	m, err := t.current(ctx)
	if err != nil {
		return head, nil, err
	}
	if m.Cursor.Number == 0 {
		data, err = t.files.Strangers(ctx, func(name string) bool {
			return strings.HasPrefix(name, stagedFolder) || strings.HasPrefix(name, sink.OwnFolder+"/commit-")
		})
		return sink.Head{Occupied: len(data) > 0}, slices.DeleteFunc(data, func(name string) bool { return path.Ext(name) != ".parquet" }), err
	}
	for _, f := range m.Files {
		data = append(data, f.Name)
	}
	return sink.Head{Occupied: true, Schema: m.Schema, Cursor: m.Cursor}, data, nil
}

func (t table) Head(ctx context.Context) (sink.Head, error) {
	head, _, err := t.survey(ctx)
	return head, err
}

func (t table) Stage(ctx context.Context, commitID string, kind sink.PartKind, r io.Reader) (string, error) {
	return t.files.Stage(ctx, commitID, kind, stagedFolder, stagedExtension, r)
}

func (t table) Commit(ctx context.Context, commit sink.Commit) error {
	head, data, err := t.survey(ctx)
	if err != nil || head.Cursor.CommitID == commit.ID {
		return err
	}
	if err := commit.Admit(head); err != nil {
		return err
	}
	r := record{manifest: manifest{Cursor: commit.Cursor(head.Cursor.Number + 1), Schema: commit.Schema}}
	if commit.Write != spec.Append {
		r.Remove = data
	}
	for _, p := range commit.Parts {
		if p.Kind == sink.Rows {
			r.Files = append(r.Files, file{strings.TrimSuffix(path.Base(p.Name), stagedExtension) + ".parquet", p.Size, p.Summary.Rows})
		}
	}
	// Whatever the store answers, the next head says whether the record is ours.
	putErr := storage.PutJSON(ctx, t.files.Store, t.recordPath(r.Cursor.Number), r, true)
	if head, err = t.Head(ctx); err != nil || head.Cursor.CommitID == commit.ID {
		return err
	}
	if err := commit.Admit(head); err != nil {
		return err
	}
	return putErr
}

func (t table) Discard(ctx context.Context, commitID string) error {
	m, err := t.current(ctx)
	if err != nil {
		return err
	}
	return t.files.Discard(ctx, commitID, stagedFolder, m.Cursor, func(string) bool { return false })
}
