// Package sink defines how the relay writes one table, and holds what the formats share.
package sink

import (
	"context"
	"io"
	"strings"

	"outflow/connectors/storage"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/spec"
)

// Opener returns the sink for the table in a folder of a store, without touching it.
type Opener func(store storage.Storage, folder string) Sink

// Format returns the Opener for a request's settings.
type Format func(spec.Output) (Opener, error)

// Plain returns the Format for an Opener that has no settings.
func Plain(open Opener) Format { return func(spec.Output) (Opener, error) { return open, nil } }

// Sink is one table. Stage may be called concurrently; the other methods one at a time.
type Sink interface {
	// Head returns the table as last committed.
	Head(ctx context.Context) (Head, error)
	// Forbids reports whether the format bars a character from column names.
	Forbids(r rune) bool
	// Stage stores a part durably for the commit with the given ID, where readers of the table do not see it.
	// It returns a name for Commit, which is different on every call.
	Stage(ctx context.Context, commitID string, kind PartKind, r io.Reader) (name string, err error)
	// Commit makes parts, schema and cursor the table's next version, all or nothing, if commit.Admit accepts the
	// head that it would follow. If that commit is the head already it does nothing, so it may be repeated.
	// Each data file holds commit.PartSchema(), lands at commit.Place, and keeps its Part.Origin; the existing
	// files for whose origin commit.Removes holds leave the table.
	Commit(ctx context.Context, commit Commit) error
	// Discard deletes what was staged under the ID and has not been committed.
	Discard(ctx context.Context, commitID string) error
}

// Unpacker is a Sink that keeps files as they are.
type Unpacker interface {
	// Unpack is Stage for a pack, and also returns how many files end in it. The pieces of one file arrive in
	// packs of the same lane, in any order. It fails if accept refuses a file's path.
	Unpack(ctx context.Context, commitID, lane string, r io.Reader, accept func(path string) bool) (name string, files int64, err error)
}

// Converter is a Sink that may decode parts of rows as it stages them.
type Converter interface {
	// Convert is Stage for rows, within a share of the memory. The caller must hold none of that.
	Convert(ctx context.Context, commitID string, r io.Reader, memory *budget.Budget) (name string, err error)
}

// Scanner is a Sink that can list its data files, and takes whole ones out of the table, as Commit.Removes says.
type Scanner interface {
	DataFiles(ctx context.Context) ([]DataFile, error)
}

// DataFile is a file of a table's latest version. Its name is relative to the table's folder.
type DataFile struct {
	Name, Origin string
	Size         int64
}

// PartKind is what a part holds.
type PartKind string

// The kinds.
const (
	Rows    PartKind = "rows"
	Rejects PartKind = "rejects"
	// Changes are ordered changes to rows, Deletes the keys of rows that leave the table, and Keys all the keys that
	// the source has, so that rows with any other leave. See Merger, and Commit.SchemaOf. They have no partition values.
	Changes PartKind = "changes"
	Deletes PartKind = "deletes"
	Keys    PartKind = "keys"
	// Pack is files, or a piece of one, for an Unpacker.
	Pack PartKind = "pack"
	// Ledger is the source's list of the files that it has read. The relay stages it through Files, not the Sink.
	Ledger PartKind = "ledger"
)

// Part is a staged part.
type Part struct {
	Name    string       `json:"name"`
	Kind    PartKind     `json:"kind"`
	Size    int64        `json:"size"`
	Summary part.Summary `json:"summary"`
	// Origin is a part.Origin, if the rows are to be replaced when their source files change.
	// A sink keeps it with the data file, for Commit.Removes.
	Origin string `json:"origin,omitempty"`
	// Partition has a value for each of Commit.PartitionBy, or nil for NULL. The part lacks those columns.
	Partition []*string `json:"partition,omitempty"`
}

// Head is a table's latest version.
type Head struct {
	// Occupied says that the folder holds a table or other files, whoever wrote them.
	Occupied bool
	Schema   batch.Schema
	// Evolves says that a commit may change the columns as Evolve does.
	Evolves bool
	// Rewound says that another program has restored earlier rows since Cursor, which is thus ahead of them.
	Rewound bool
	// Cursor has the number 0 unless Outflow has committed to the table.
	Cursor Cursor
}

// CursorVersion is the format of a stored Cursor.
const CursorVersion = 1

// Cursor is what a table remembers of the last commit that Outflow made.
type Cursor struct {
	Version  int    `json:"version"`
	Number   int64  `json:"number"` // rises with each commit
	CommitID string `json:"commit"`
	Source   string `json:"source"`
	// Position is the source's own account of where to go on from.
	Position []byte   `json:"position,omitempty"`
	Rejects  []string `json:"rejects,omitempty"`
	Ledger   string   `json:"ledger,omitempty"`
	// Fingerprint stands for the settings that an incremental copy must keep.
	Fingerprint string   `json:"fingerprint,omitempty"`
	PartitionBy []string `json:"partition_by,omitempty"`
}

// Check refuses a cursor that a newer release wrote.
func (c Cursor) Check() error {
	if c.Version > CursorVersion {
		return fault.New(fault.Failed, "the table was written by a newer release of Outflow").Fix("Upgrade the relay.")
	}
	return nil
}

// Commit is a change to a table.
type Commit struct {
	ID       string     `json:"id"`
	Source   string     `json:"source"` // what feeds the table
	Write    spec.Write `json:"write"`
	TakeOver bool       `json:"take_over,omitempty"`

	After    int64        `json:"after,omitempty"` // the number of the cursor that the rows were read from
	Schema   batch.Schema `json:"schema,omitempty"`
	Position []byte       `json:"position,omitempty"`
	Parts    []Part       `json:"-"`

	Fingerprint string `json:"fingerprint,omitempty"`
	// PartitionBy names columns of Schema whose values are in folder names, and not in the parts.
	PartitionBy []string `json:"partition_by,omitempty"`
	// FileName is the pattern for the names of data files, with only {n} left to fill in. See Place.
	FileName string `json:"file_name,omitempty"`
	// Match is the pattern that chose the files of a loose copy.
	Match spec.Paths `json:"match,omitempty"`
	// Replace holds the source files, as part.Run names them, whose earlier rows an append removes.
	Replace map[string]bool `json:"-"`

	Key      Key          `json:"key,omitzero"`
	Keeping  spec.Keeping `json:"keeping,omitzero"`
	Workshop `json:"-"`
}

// Workshop is what a sink needs to encode files itself.
type Workshop struct {
	Classic bool
	Codec   string
	// Memory is shared with other tables. Nil sets no limit.
	Memory *budget.Budget
}

// Afresh names the way to start the commit's table again, for a remedy.
func (c Commit) Afresh() string {
	if c.Fingerprint != "" {
		return "`--reload`"
	}
	return "`write: overwrite`"
}

// Removes reports whether the commit takes an existing data file, of the given Part.Origin, out of the table.
func (c Commit) Removes(origin string) bool {
	for run := range strings.SplitSeq(origin, ",") {
		if file, _, _ := strings.Cut(run, ":"); c.Replace[file] {
			return true
		}
	}
	return c.Write == spec.Overwrite
}

// Cursor returns what the table will remember of the commit.
func (c Commit) Cursor(number int64) Cursor {
	cursor := Cursor{Version: CursorVersion, Number: number, CommitID: c.ID, Source: c.Source, Position: c.Position, Fingerprint: c.Fingerprint, PartitionBy: c.PartitionBy}
	for _, p := range c.Parts {
		switch p.Kind {
		case Rejects:
			cursor.Rejects = append(cursor.Rejects, p.Name)
		case Ledger:
			cursor.Ledger = p.Name
		}
	}
	return cursor
}

// Owns fails if the table is someone else's.
func (c Commit) Owns(head Head) error {
	const takeOver = "Choose another place with `as` or `to.path`, or add `take_over: true` to write there anyway."
	switch {
	case c.TakeOver:
	case head.Occupied && head.Cursor.Number == 0:
		return fault.New(fault.Denied, "the destination folder holds files that Outflow did not write as this table").Fix(takeOver)
	case head.Occupied && head.Cursor.Source != c.Source:
		return fault.New(fault.Denied, "the destination table is fed by %s, not by %s", head.Cursor.Source, c.Source).Fix(takeOver)
	}
	return nil
}

// Admit says whether the commit may follow head.
func (c Commit) Admit(head Head) error {
	if head.Cursor.Number != c.After {
		return fault.New(fault.Failed, "another writer committed to the table during this copy").Fix("Let one relay write each table, and run again.")
	}
	if err := c.Owns(head); err != nil {
		return err
	}
	return c.admitColumns(head)
}
