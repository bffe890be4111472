package task

import (
	"context"
	"encoding/json"
	"sync"

	"outflow/agent/shape"
	"outflow/connectors/format"
	"outflow/connectors/source"
	"outflow/connectors/source/files"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/protocol/wire"
)

// filesCursor is what a table of files remembers beside its ledger.
type filesCursor struct {
	Found batch.Schema `json:"found"`
}

func (d *delivery) describe(ctx context.Context) (*files.Table, error) {
	options := format.Options{Read: d.entry.Read, Select: d.settings.Select, Columns: d.settings.Columns}
	options.Adds = len(d.settings.AddColumns) > 0 && d.settings.Mode == spec.Full // a cursor needs columns to remember
	if stored := d.recalled.GetCursor(); d.settings.Mode == spec.Incremental && len(stored) > 0 {
		var cursor filesCursor
		if json.Unmarshal(stored, &cursor) != nil || cursor.Found.Validate() != nil {
			return nil, errDamagedCursor
		}
		options.Known = cursor.Found
	}
	return d.share.Describe(ctx, d.choice.Files, options)
}

// copyRows parses the files into one table.
func (d *delivery) copyRows(ctx context.Context) error {
	overwrites := d.settings.Mode == spec.Full && d.settings.Write == spec.Overwrite
	if overwrites {
		if err := d.checkNoneLost(); err != nil {
			return err
		}
		d.ledger = files.Ledger{}
	}
	table, err := d.describe(ctx)
	if err != nil {
		return err
	}
	if d.shape, err = shape.New(table.Schema, d.settings); err != nil {
		return err
	}
	chunks, err := table.Chunks(ctx, d.width)
	if err != nil {
		return err
	}
	var plan source.Plan
	for _, pieces := range chunks {
		plan.Chunks = append(plan.Chunks, source.Chunk{From: pieces})
	}
	if plan.Cursor, err = json.Marshal(filesCursor{table.Found}); err != nil {
		return err
	}
	r := &rowReading{delivery: d, table: table, replaces: d.settings.Mode == spec.Incremental && d.entry.OnChange != string(spec.Append)}
	if len(d.job.left) > 0 && !overwrites {
		r.wary, r.split = true, splitFiles(chunks)
	}
	d.rows, d.read = batch.Options{Schema: table.Schema, OnUnfit: d.settings.OnUnfit}, r.readLane
	return d.deliver(ctx, plan, r.end)
}

// rowReading is a delivery's files on their way into rows.
type rowReading struct {
	*delivery
	table *files.Table
	// replaces says that a file's rows must be found again when it changes.
	replaces bool
	// wary says that a file has changed under an earlier attempt. On a busy share another would under each, so files
	// are now looked at just before they are read, and left without a new start unless they are split.
	wary  bool
	split map[string]bool

	mu    sync.Mutex
	total batch.Counts
}

// splitFiles returns the files that are read in several pieces. Each later piece begins a chunk.
func splitFiles(chunks [][]format.Piece) map[string]bool {
	split, last := map[string]bool{}, ""
	for _, pieces := range chunks {
		if len(pieces) == 0 {
			continue
		}
		if pieces[0].File.Path == last {
			split[last] = true
		}
		last = pieces[len(pieces)-1].File.Path
	}
	return split
}

func (r *rowReading) readLane(ctx context.Context, p *pass, chunks []source.Chunk) error {
	err := p.writeRows(ctx, func(w *rowWriter) error {
		for _, chunk := range chunks {
			for _, piece := range chunk.From.([]format.Piece) {
				if err := r.readPiece(ctx, piece, w); err != nil {
					return err
				}
			}
		}
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.total.Rows, r.total.Rejected = r.total.Rows+p.counted.Rows, r.total.Rejected+p.counted.Rejected
	return err
}

func (r *rowReading) readPiece(ctx context.Context, piece format.Piece, w *rowWriter) error {
	const small = 1 << 20
	if r.wary && !r.split[piece.File.Path] && r.table.Stale(ctx, piece.File) {
		r.choice.Leave(piece.File.Path)
		return nil
	}
	if r.replaces {
		if err := w.beginFile(files.Origin(piece.File.Path), piece.File.Size < small); err != nil {
			return err
		}
	}
	return r.table.Read(ctx, piece, w.builder)
}

func (r *rowReading) end(request *wire.CommitRequest) error {
	request.Notes = append(request.Notes, r.table.Notes()...)
	for _, file := range r.choice.Files {
		if had, _ := r.ledger.Has(file); had && r.replaces {
			request.Replace = append(request.Replace, files.Origin(file.Path))
		}
	}
	return r.table.CheckRejects(r.total)
}
