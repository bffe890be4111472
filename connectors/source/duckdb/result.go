package duckdb

import (
	"context"
	"os"

	"outflow/connectors/format"
	"outflow/connectors/storage"
	"outflow/connectors/storage/local"
	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Result is a query's rows, on disk.
type Result struct {
	Rows int64
	// Notes say which versions were read.
	Notes []string

	dir     string
	columns []column
	file    storage.Object
	table   *format.Table
}

func (r *Result) open(ctx context.Context) (err error) {
	folder := local.New(r.dir)
	if r.file, err = folder.Stat(ctx, resultFile); err == nil {
		r.table, err = format.Describe(ctx, folder, []storage.Object{r.file}, format.Options{Read: spec.Read{MaxExpanded: "1024TiB"}})
	}
	return err
}

// Close deletes the rows.
func (r *Result) Close() { _ = os.RemoveAll(r.dir) } // else the next Sweep does

// maxShown bounds the text of the rows that Show returns.
const maxShown = 32 << 20

// Show returns the rows as text.
func (r *Result) Show(ctx context.Context) (shown api.QueryResult, err error) {
	shown.Rows = [][]*string{}
	for i, field := range r.table.Schema {
		shown.Columns = append(shown.Columns, api.PreviewColumn{Name: field.Name, SourceType: r.columns[i].Type, Type: field.Type.String()})
	}
	size := 0
	builder := batch.NewBuilder(batch.Options{Schema: r.table.Schema, BatchBytes: 256 << 10, MaxRowBytes: 2 * maxShown, Emit: func(b *batch.Batch) error {
		for _, row := range b.Texts() {
			for _, cell := range row {
				if size += 32; cell != nil {
					size += len(*cell)
				}
			}
			shown.Rows = append(shown.Rows, row)
		}
		if size > maxShown {
			return fault.New(fault.Invalid, "the result is larger than %s", bytesize.Format(maxShown)).Fix("Ask for fewer rows or columns, or land it with a sql step.")
		}
		return nil
	}})
	if err = r.table.Read(ctx, format.Whole(r.file), builder); err == nil {
		err = builder.Flush()
	}
	return shown, err
}
