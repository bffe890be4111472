// Package duckdb runs a SELECT over tables in lakes, in DuckDB's own command-line program.
//
// The program never sees a lake or its credentials. Each query has a folder, into which its inputs are exported as
// plain Parquet, and in which its result waits to be read. That folder is all that the program may touch.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/sink/merge"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// What a query's folder holds.
const (
	folderPrefix = "query-"
	inFolder     = "in"
	outFolder    = "out"
	resultFile   = outFolder + "/result.parquet"
)

const filesAtOnce = 3

// Engine is safe for concurrent use.
type Engine struct {
	// Program is a path, or a name to find on PATH.
	Program string
	// Via is as in child.Confinement.
	Via []string
	// Folder holds the folders of the queries.
	Folder string
	// Memory is the most that one query takes, and Turns how many run at once.
	Memory int64
	Turns  *budget.Budget
	// Open finds an input, or says why it may not be read.
	Open func(context.Context, spec.Place) (*merge.Version, error)
}

// Sweep deletes what a crash left behind. No query may be under way.
func (e *Engine) Sweep() error {
	entries, _ := os.ReadDir(e.Folder) // there is none before the first query
	var err error
	for _, entry := range entries {
		if ours, _ := filepath.Match(folderPrefix+"*", entry.Name()); ours {
			err = errors.Join(err, os.RemoveAll(filepath.Join(e.Folder, entry.Name())))
		}
	}
	return err
}

// Run returns a valid query's result, if that meets its expectations. A limit above 0 cuts it to that many rows.
// The caller closes the result.
func (e *Engine) Run(ctx context.Context, query spec.Bound, limit int) (_ *Result, err error) {
	s := &session{memory: e.Memory, via: e.Via}
	if s.program, err = find(e.Program); err != nil {
		return nil, err
	}
	if s.prelude, err = variables(query.Arguments); err != nil {
		return nil, err
	}
	if err := e.Turns.Reserve(ctx, 1); err != nil {
		return nil, err
	}
	defer e.Turns.Release(1)
	if s.dir, err = e.newFolder(); err != nil {
		return nil, diskError(err)
	}
	result := &Result{dir: s.dir}
	defer func() {
		if _ = os.RemoveAll(filepath.Join(s.dir, inFolder)); err != nil { // Close tries again
			result.Close()
		}
	}()
	if result.Notes, err = e.stage(ctx, s, query.Inputs); err != nil {
		return nil, err
	}
	if result.columns, err = s.describe(ctx, query.Query); err != nil {
		return nil, err
	}
	if result.Rows, err = s.produce(ctx, query.Select, result.columns, limit); err != nil {
		return nil, err
	}
	return result, result.open(ctx)
}

func (e *Engine) newFolder() (string, error) {
	if err := os.MkdirAll(e.Folder, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(e.Folder, folderPrefix)
	if err != nil {
		return "", err
	}
	return dir, errors.Join(os.Mkdir(filepath.Join(dir, inFolder), 0o700), os.Mkdir(filepath.Join(dir, outFolder), 0o700))
}

func diskError(err error) error {
	if pathErr, is := errors.AsType[*os.PathError](err); is && pathErr.Op != "read" {
		return fault.New(fault.Failed, "%w", err).Fix("A query needs room for its inputs and its result. Free some, or set `sql.folder` in relay.yaml.")
	}
	return err
}

// stage fixes the version of every input, then exports them, and gives the session a view of each.
func (e *Engine) stage(ctx context.Context, s *session, inputs map[string]string) (notes []string, err error) {
	var places []string
	versions := map[string]*merge.Version{}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		text := inputs[name]
		place, _ := spec.ParsePlace(text) // the query is valid
		if versions[text] == nil {
			if versions[text], err = e.Open(ctx, place); err != nil {
				return nil, fmt.Errorf("input %s: %w", text, err)
			}
			places = append(places, text)
		}
		notes = append(notes, fmt.Sprintf("Read %s at version %d.", place, versions[text].Number))
		s.prelude += fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet('%s/%d/*.parquet', hive_partitioning = false);\n", spec.Quoted(name), inFolder, slices.Index(places, text))
	}
	for i, text := range places {
		if err := export(ctx, versions[text], filepath.Join(s.dir, inFolder, strconv.Itoa(i))); err != nil {
			return nil, fmt.Errorf("input %s: %w", text, err)
		}
	}
	return slices.Compact(notes), nil
}

func export(ctx context.Context, version *merge.Version, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return diskError(err)
	}
	// The names keep the table's order.
	saver := func(file int) func(io.Reader) error {
		piece := 0
		return func(r io.Reader) error {
			piece++
			return diskError(save(filepath.Join(dir, fmt.Sprintf("%08d-%06d.parquet", file, piece)), r))
		}
	}
	all, exporting := errgroup.WithContext(ctx)
	all.SetLimit(filesAtOnce)
	all.Go(func() error { return version.ExportColumns(saver(len(version.Data))) })
	for i, file := range version.Data {
		if exporting.Err() == nil {
			all.Go(func() error { return version.Export(exporting, file, saver(i)) })
		}
	}
	err := all.Wait()
	if version.Unchanged != nil {
		if changed := version.Unchanged(ctx); changed != nil {
			return changed
		}
	}
	if err != nil {
		return err
	}
	return context.Cause(ctx)
}

func save(path string, r io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	return errors.Join(err, file.Close())
}
