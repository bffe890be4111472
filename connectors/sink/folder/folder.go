// Package folder writes a table as a plain folder of files: Parquet, or a Format that parts are converted to.
//
// A folder has no atomic commit. Parts wait out of sight until all have arrived. The commit is then
// recorded, the files are moved in, the old ones are deleted, and the manifest is written last.
// Whoever next opens the table finishes a commit that a crash interrupted.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/internal/budget"
	"outflow/protocol/batch"
)

const (
	manifestName = "_manifest.json"
	stagedFolder = sink.OwnFolder + "/staged/"
	// stagedExtension keeps a reader that looks for **/*.parquet from finding staged parts.
	stagedExtension = ".staged"
)

// manifest describes the folder after a commit.
type manifest struct {
	Cursor    sink.Cursor  `json:"cursor"`
	Schema    batch.Schema `json:"schema"`
	Extension string       `json:"extension"`
	Dialect   string       `json:"dialect,omitempty"`
	Files     []file       `json:"files"`
}

type file struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	Rows   int64  `json:"rows"`
	Origin string `json:"origin,omitempty"`
}

// record is a commit: its Files are those to add.
type record struct {
	manifest
	Moves  []move   `json:"moves"`
	Remove []string `json:"remove"`
}

type move struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Over is the old file that has the same name, in some letter case.
	Over string `json:"over,omitempty"`
}

type table struct {
	files  sink.Files
	format Format
}

// Open is the sink.Opener for Parquet folders.
func Open(store storage.Storage, folder string) sink.Sink {
	return Format{Extension: ".parquet"}.Opener()(store, folder)
}

func (t table) Forbids(r rune) bool { return r < ' ' || t.format.Forbids != nil && t.format.Forbids(r) }

func (t table) recordPath(number int64) string {
	return t.files.Path(fmt.Sprintf("%s/commit-%020d.json", sink.OwnFolder, number))
}

// current returns the manifest, after finishing the commits that are recorded but not in it.
func (t table) current(ctx context.Context) (manifest, error) {
	var m manifest
	if err := storage.ReadJSON(ctx, t.files.Store, t.files.Path(manifestName), &m); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	var last *record
	for number := m.Cursor.Number + 1; ; number++ {
		next := new(record)
		err := storage.ReadJSON(ctx, t.files.Store, t.recordPath(number), next)
		switch {
		case errors.Is(err, fs.ErrNotExist) && last == nil:
			return m, m.Cursor.Check()
		case errors.Is(err, fs.ErrNotExist):
			return t.carryOut(ctx, m, *last)
		case err != nil:
			return m, err
		case last != nil:
			// One that has a successor was carried out, and a writer that was held up has put an old manifest back.
			// The names that it removed may be in use again.
			m = last.after(m)
		}
		last = next
	}
}

// after returns the manifest that the commit makes of m.
func (r record) after(m manifest) manifest {
	removed := map[string]bool{}
	for _, move := range r.Moves {
		removed[move.Over] = true
	}
	for _, name := range r.Remove {
		removed[name] = true
	}
	// A loose file, whose name starts with /, is listed only by its own commit.
	r.Files = append(slices.DeleteFunc(m.Files, func(f file) bool { return removed[f.Name] || strings.HasPrefix(f.Name, "/") }), r.Files...)
	return r.manifest
}

// carryOut may be repeated from any point.
func (t table) carryOut(ctx context.Context, m manifest, r record) (manifest, error) {
	if err := r.Cursor.Check(); err != nil {
		return m, err
	}
	for _, move := range r.Moves {
		if err := t.moveIn(ctx, move); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
	}
	for _, name := range r.Remove {
		if err := t.files.Store.Delete(ctx, t.files.Path(name)); err != nil {
			return m, err
		}
	}
	m = r.after(m)
	return m, storage.PutJSON(ctx, t.files.Store, t.files.Path(manifestName), m, false)
}

// moveIn returns fs.ErrNotExist if it has been done before.
func (t table) moveIn(ctx context.Context, m move) error {
	if m.Over != "" && m.Over != m.To {
		if _, err := t.files.Store.Stat(ctx, t.files.Path(m.From)); err != nil {
			return err
		}
		if err := t.files.Store.Delete(ctx, t.files.Path(m.Over)); err != nil {
			return err
		}
	}
	return storage.Move(ctx, t.files.Store, t.files.Path(m.From), t.files.Path(m.To))
}

// survey returns the head and the manifest. Before the first commit, that lists the data files that others left.
func (t table) survey(ctx context.Context) (sink.Head, manifest, error) {
	m, err := t.current(ctx)
	if err != nil || m.Cursor.Number > 0 {
		return sink.Head{Occupied: true, Schema: m.Schema, Cursor: m.Cursor}, m, err
	}
	strangers, err := t.files.Strangers(ctx, func(name string) bool {
		return strings.HasPrefix(name, stagedFolder) || strings.HasPrefix(name, sink.OwnFolder+"/commit-")
	})
	for _, name := range strangers {
		if strings.HasSuffix(name, t.format.Extension) {
			m.Files = append(m.Files, file{Name: name})
		}
	}
	return sink.Head{Occupied: len(strangers) > 0}, m, err
}

func (t table) Head(ctx context.Context) (sink.Head, error) {
	head, _, err := t.survey(ctx)
	return head, err
}

func (t table) Stage(ctx context.Context, commitID string, kind sink.PartKind, r io.Reader) (string, error) {
	if kind == sink.Rows && t.format.Begin != nil {
		return t.Convert(ctx, commitID, r, budget.New(0))
	}
	return t.files.Stage(ctx, commitID, kind, stagedFolder, stagedExtension, r)
}

func (t table) Commit(ctx context.Context, commit sink.Commit) error {
	head, m, err := t.survey(ctx)
	if err != nil || head.Cursor.CommitID == commit.ID {
		return err
	}
	if err := cmp.Or(commit.Admit(head), t.admitFormat(commit, m)); err != nil {
		return err
	}
	r, err := t.plan(ctx, commit, m)
	if err == nil {
		err = storage.PutJSON(ctx, t.files.Store, t.recordPath(r.Cursor.Number), r, true)
	}
	// Whatever the store answers, the next head says whether the record is ours.
	head, headErr := t.Head(ctx)
	if headErr != nil || head.Cursor.CommitID == commit.ID {
		return headErr
	}
	return cmp.Or(commit.Admit(head), err)
}

func (t table) Discard(ctx context.Context, commitID string) error {
	m, err := t.current(ctx)
	if err != nil {
		return err
	}
	return t.files.Discard(ctx, commitID, stagedFolder, m.Cursor, func(string) bool { return false })
}
