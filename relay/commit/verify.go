package commit

import (
	"cmp"
	"context"
	"io"
	"slices"

	"outflow/connectors/sink"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/sketch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
	"outflow/relay/destination"
	"outflow/relay/state"
)

// scanBytes covers a file's blocks, a batch, and a sketch with its encoding.
const scanBytes = 28 << 20

var errReadOnly = fault.New(fault.Invalid, "the run only compares its tables")

// verified is a version of a table that the lease's run compares.
type verified struct {
	*state.Table
	target  destination.Table
	version sink.Version
}

// verified opens a version that the table's own source has filled, under the request's settings.
func (c *Committer) verified(ctx context.Context, lease state.Lease, id int, number *int64) (v verified, err error) {
	if v.Table, err = c.store.Table(ctx, lease, id); err != nil {
		return v, err
	}
	if v.Verify == nil {
		return v, fault.New(fault.Invalid, "the run does not compare its tables")
	}
	if v.target, err = c.open(v.Table); err != nil {
		return v, err
	}
	versioner, reads := v.target.Sink.(sink.Versioner)
	if !reads {
		return v, fault.New(fault.Invalid, "tables in BigQuery, as in the destination %s, cannot be verified", v.Destination).Fix("Verify reads Delta tables and Parquet folders.")
	}
	if v.version, err = versioner.Version(ctx, number); err != nil {
		return v, readError(err)
	}
	switch cursor := v.version.Cursor; {
	case cursor.Number == 0:
		return v, fault.New(fault.NotFound, "no run has written %s/%s", v.Destination, v.Path).Fix("Run the job first.")
	case cursor.Source != v.Commit.Source:
		return v, fault.New(fault.Denied, "the destination table is fed by %s, not by %s", cursor.Source, v.Commit.Source).Fix("Verify the job that writes it.")
	case cursor.Fingerprint == resetFingerprint:
		return v, fault.New(fault.Failed, "the table's cursor has been reset, so its next run replaces its rows").Fix("Run the job first.")
	case cursor.Fingerprint != v.Commit.Fingerprint:
		return v, fault.New(fault.Failed, "the table was filled in another mode, or with other settings for its rows and columns").
			Fix("Verify with the settings that it was written with.")
	}
	return v, nil
}

// readError keeps an agent from asking for ever, as it would after a transient error, about a store that is away.
func readError(err error) error {
	if fault.KindOf(err) == fault.Transient {
		return fault.New(fault.Busy, "reading the destination: %w", err)
	}
	return err
}

// Surveyed is the version of a table that a comparison keeps to.
type Surveyed struct {
	sink.Version
	// Reached is the cursor's position, or a later one that change capture has come to without a commit.
	Reached []byte
	// Writer is another run that is writing the table, if any is.
	Writer  string
	Classic bool
}

// Survey returns a table's latest version.
func (c *Committer) Survey(ctx context.Context, lease state.Lease, id int) (s Surveyed, err error) {
	v, err := c.verified(ctx, lease, id, nil)
	if err != nil {
		return s, err
	}
	s = Surveyed{Version: v.version, Classic: v.target.Classic}
	if s.Reached, err = reachedFrom(ctx, v.target, s.Cursor); err != nil {
		return s, readError(err)
	}
	if s.Writer, err = c.store.Writer(ctx, v.Place()); s.Writer == v.Run {
		s.Writer = ""
	}
	return s, cmp.Or(err, c.store.UpdateTable(ctx, lease, id, func(t *state.Table) error {
		if !t.Status.Ended() {
			t.Status = api.Running
		}
		return nil
	}))
}

// Scan names the rows that a comparison reads.
type Scan struct {
	Lease   state.Lease
	Table   int
	Version int64
	Layout  sketch.Layout
}

// scan gives the hashes of each batch, with the places of the rows that count: of a history, the current ones.
func (c *Committer) scan(ctx context.Context, scan Scan, each func(h *sketch.Hasher, rows []sketch.Row, current []int) error) error {
	v, err := c.verified(ctx, scan.Lease, scan.Table, &scan.Version)
	if err = cmp.Or(err, scan.Layout.Validate()); err != nil {
		return err
	}
	columns, history := scan.Layout.Columns, v.Commit.Write == spec.History
	if history {
		columns = append(slices.Clip(columns), batch.Field{Name: batch.ValidTo, Type: batch.Of(batch.Timestamp)})
	}
	for _, column := range columns {
		if i := v.version.Schema.Index(column.Name); i < 0 {
			return fault.New(fault.Invalid, "the table has no column %s", column.Name)
		} else if joined, holds := batch.Join(column.Type, v.version.Schema[i].Type); !holds || !joined.Equal(column.Type) {
			return fault.New(fault.Invalid, "column %s cannot be read as %s", column.Name, column.Type)
		}
	}
	share := min(scanBytes, c.scans.Size()/2)
	if err := c.scans.Reserve(ctx, share); err != nil {
		return err
	}
	defer c.scans.Release(share)
	hasher, current := scan.Layout.Hasher(), []int(nil)
	return readError(v.version.Scan(ctx, sink.Workshop{Memory: budget.New(share)}, columns, func(b *batch.Batch) error {
		rows, err := hasher.Hash(b.Columns)
		if err != nil {
			return err
		}
		current = current[:0]
		for i := range rows {
			if !history || b.Columns[len(columns)-1].States[i] == batch.Null {
				current = append(current, i)
			}
		}
		return each(hasher, rows, current)
	}))
}

// Sketch returns the encoded sketch of the rows in a range.
func (c *Committer) Sketch(ctx context.Context, scan Scan, within sketch.Range, width int) ([]byte, error) {
	s, err := sketch.New(width)
	if err != nil {
		return nil, err
	}
	if err := c.scan(ctx, scan, func(_ *sketch.Hasher, rows []sketch.Row, current []int) error {
		for _, i := range current {
			if within.Has(rows[i]) {
				s.Add(rows[i])
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return s.Encode(), nil
}

// Pick sends the rows whose keys have the given hashes, as parts. It sorts the hashes.
func (c *Committer) Pick(ctx context.Context, scan Scan, keys []uint64, send func(part []byte) error) error {
	if err := scan.Layout.Validate(); err != nil {
		return err
	}
	slices.Sort(keys)
	encoder := part.NewEncoder(scan.Layout.Columns, false)
	flush := func() error {
		p, err := encoder.Finish()
		if err != nil {
			return err
		}
		defer p.Release()
		if p.Size > wire.MaxMessage-wire.MaxText {
			return fault.New(fault.Failed, "the table's extra rows are too large to be named").Fix("Give the table a `key`, or run the job with --reload.")
		}
		encoded, _ := io.ReadAll(p.Reader()) // it is in memory
		return send(encoded)
	}
	err := c.scan(ctx, scan, func(h *sketch.Hasher, rows []sketch.Row, current []int) error {
		picked := slices.DeleteFunc(current, func(i int) bool {
			_, wanted := slices.BinarySearch(keys, rows[i].Key)
			return !wanted
		})
		if len(picked) == 0 {
			return nil
		}
		if err := encoder.Write(h.Take(picked)); err != nil || encoder.Memory() < wire.MaxFrame {
			return err
		}
		return flush()
	})
	if err != nil || encoder.Rows() == 0 {
		return err
	}
	return flush()
}

// Judge records how a table compares. That ends it, unless a repair follows.
func (c *Committer) Judge(ctx context.Context, lease state.Lease, id int, found api.Verification, progress func(*api.Report)) error {
	return c.store.UpdateTable(ctx, lease, id, func(t *state.Table) error {
		repairs := found.Repaired.Total() > 0
		switch {
		case t.Verify == nil || repairs && t.ReadOnly():
			return fault.New(fault.Invalid, "the run does not ask for that")
		case t.Status.Ended():
		case repairs:
			t.Verification = &found
		default:
			progress(&t.Report)
			t.Verification, t.Status, t.WaitingFor = &found, api.Succeeded, ""
		}
		return nil
	})
}
