// Package format parses files into a table: delimited and fixed-width text, JSON, XML, xlsx, Avro and Parquet,
// plain or inside gzip, zstd or zip. It streams, and touches nothing but the store and temporary files.
//
// Describe fixes a table's columns. Then each file is cut with Split, or taken Whole, and each piece is Read.
// Errors name file, line and column. Those of the store are wrapped, so they keep their fault.Kind.
package format

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"outflow/connectors/format/spelling"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Store is the part of a storage.Reader that parsing needs.
type Store interface {
	Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error)
}

// Options say what to make of a table's files.
type Options struct {
	Read    spec.Read
	Select  []string
	Columns map[string]spec.Column
	// Known is Table.Found of the run that made the table, when rows are added to it. It takes the place of
	// the first file, so that the columns keep their names, order and types from run to run.
	Known batch.Schema
	// Adds says that the caller adds columns of its own, so records without any field, such as {}, are rows too.
	Adds bool
}

// Table reads files against one schema. It is safe for concurrent use.
type Table struct {
	// Schema is what lands, with Read.FileColumn and Read.LineColumn last. Builders for Read take it as theirs.
	Schema batch.Schema
	// Found is the files' own columns, before the job's settings. See Options.Known.
	Found batch.Schema

	store   Store
	options Options
	inputs  batch.Schema // every column that a file may have, with the type to read it as
	targets []int        // for each of inputs, its place in Schema, or -1
	bare    bool         // Options.Adds holds, and a file has records but no field
	// surveyed are the pieces in which the first file was read to find its columns, if its rows can be read so too.
	surveyed []Piece

	mu    sync.Mutex
	notes []string
	// shown has what the pieces of each file that was split have shown of its columns.
	shown map[string][]spelling.Style
}

// ErrNoColumns is in the error of Describe when every file is empty.
var ErrNoColumns = errors.New("there is no header or record to take the columns from")

// Describe takes a table's columns from Options.Known, or else from the first of the files that is not empty.
// It reads the start of that file, or all of it for JSON and XML, whose records each name their own columns.
func Describe(ctx context.Context, store Store, files []storage.Object, options Options) (*Table, error) {
	if err := options.Read.Validate(); err != nil {
		return nil, err
	}
	t := &Table{store: store, options: options, Found: options.Known}
	sparse := len(t.Found) > 0
	for i := 0; len(t.Found) == 0; i++ {
		if i == len(files) && t.bare {
			break
		} else if i == len(files) {
			return nil, fault.New(fault.Failed, "%w", ErrNoColumns).Fix("Check that the files are not empty, and `read.record` if it is set.")
		}
		var err error
		if t.Found, sparse, err = t.discover(ctx, files[i]); err != nil {
			return nil, err
		}
	}
	if err := t.choose(sparse); err != nil {
		return nil, err
	}
	return t, nil
}

// Piece is a run of a file's rows.
type Piece struct {
	File storage.Object
	// Offset and Length are the piece's bytes. Only Split makes a piece that is not the whole file.
	Offset, Length int64
	frame          *frame
}

// Whole returns the piece that is all of a file.
func Whole(file storage.Object) Piece { return Piece{File: file, Length: file.Size} }

// Split cuts a file into 1 to most pieces that hold each row once, and can be read at the same time.
// Only a large file that is not compressed is cut, and of a small one nothing is read. A cut costs up to 16 MiB
// of reading, so ask for a small multiple of the readers. The rows count only if every piece is read without error.
func (t *Table) Split(ctx context.Context, file storage.Object, most int) ([]Piece, error) {
	if format := t.plainFormat(file.Path); format == "parquet" || format == "avro" {
		return t.splitDense(ctx, file, min(int64(most), file.Size/smallestDense))
	} else if len(t.surveyed) > 0 && t.surveyed[0].File.Path == file.Path {
		return joinPieces(t.surveyed, max(most, 1)), nil
	}
	return t.split(ctx, file, min(int64(most), file.Size/smallestPiece))
}

// Read adds a piece's rows to a builder, which may hold other files' rows and which the caller flushes.
// Columns are matched by name. An empty file has no rows. A piece may be read again; after an error the builder is of no use.
func (t *Table) Read(ctx context.Context, piece Piece, into *batch.Builder) error {
	defer func() { into.Place = nil }()
	return t.each(ctx, piece, func(file *opened) error { return t.load(ctx, file, piece.Length < piece.File.Size, into) })
}

// CheckRejects fails if too large a share of rows was set aside. Call it with the sums of all the table's builders, before the commit.
func (t *Table) CheckRejects(counts batch.Counts) error {
	const usualPercent, few = 10, 10
	percent := float64(usualPercent)
	if stated := t.options.Read.MaxRejectedPercent; stated != nil {
		percent = *stated
	} else if counts.Rejected <= few && counts.Rejected < counts.Rows {
		return nil
	}
	if 100*float64(counts.Rejected) <= percent*float64(counts.Rows) {
		return nil
	}
	return fault.New(fault.Failed, "%d of %d rows were rejected, which is more than %g%%", counts.Rejected, counts.Rows, percent).
		Fix("Run with `on_unfit: fail` to see the first of them, or raise `read.max_rejected_percent`.")
}

// Notes returns sentences for the run's report on what has been left out or filled in so far. Ask after the last Read.
func (t *Table) Notes() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.notes)
}

// Propose returns a `columns:` block, as YAML, with the types that the file's first rows suggest for
// text columns. It proposes no type that would change a value, such as 00450. It returns "" if there is none.
func (t *Table) Propose(ctx context.Context, file storage.Object) (string, error) {
	return t.propose(ctx, file)
}
