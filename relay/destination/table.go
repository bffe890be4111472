package destination

import (
	"outflow/connectors/sink"
	"outflow/internal/fault"
)

// Table is a table in a destination.
type Table struct {
	sink.Sink
	// Classic says that the destination is for old readers.
	Classic bool
	Files   sink.Files
}

// Admit says whether the table could take the commit, which has no parts yet, after head.
func (t Table) Admit(commit sink.Commit, head sink.Head) error {
	commit.Classic = t.Classic
	if err := commit.Admit(head); err != nil {
		return err
	}
	switch merger, merges := t.Sink.(sink.Merger); {
	case commit.Write.Keyed() && len(commit.Key.Columns) == 0:
		return fault.New(fault.Invalid, "`write: %s` needs a key, and the plan has none", commit.Write).Fix("Upgrade the agent.")
	case merges:
		return merger.CanMerge(commit)
	case len(commit.Key.Columns) > 0:
		return fault.New(fault.Invalid, "this format cannot match rows by key").Fix("Use `format: delta`, or `write: append`.")
	}
	return nil
}

// PlainPages reports whether the table's parts must keep to Parquet's oldest encodings, whatever their types.
// A warehouse reads the parts itself, and BigQuery promises no others.
func (t Table) PlainPages() bool {
	_, warehouse := t.Files.Store.(sink.Warehouse)
	return warehouse
}
