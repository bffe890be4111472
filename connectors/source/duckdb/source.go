package duckdb

import (
	"context"

	"outflow/connectors/format"
	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Source returns the engine as the connection spec.SQLSource, which takes the requests that spec.SQL makes.
func (e *Engine) Source() source.Source { return queries{e} }

type queries struct{ engine *Engine }

func (queries) Tables(context.Context) ([]source.Table, error) { return nil, nil }

func (queries) Close() {}

// Snapshot runs the query, by when the run holds its table's lock. So a query may read the table that it writes.
func (q queries) Snapshot(ctx context.Context, relations []source.Relation, readers int) (source.Snapshot, error) {
	if len(relations) != 1 {
		return nil, fault.New(fault.Invalid, "%s runs one query at a time", spec.SQLSource)
	}
	query, err := spec.DecodeQuery(relations[0].Query)
	if err != nil {
		return nil, err
	}
	result, err := q.engine.Run(ctx, query, 0)
	if err != nil {
		return nil, err
	}
	pieces, err := result.table.Split(ctx, result.file, readers)
	if err != nil {
		result.Close()
		return nil, err
	}
	s := snapshot{Result: result}
	for _, piece := range pieces {
		s.chunks = append(s.chunks, source.Chunk{From: piece})
	}
	return s, nil
}

type snapshot struct {
	*Result
	chunks []source.Chunk
}

func (s snapshot) Describe(source.Relation) (*source.Description, error) {
	description := new(source.Description)
	for i, field := range s.table.Schema {
		description.Columns = append(description.Columns, source.Column{Name: field.Name, SourceType: s.columns[i].Type, Type: field.Type})
	}
	return description, nil
}

func (snapshot) Lineage() (*source.Lineage, error) { return new(source.Lineage), nil }

func (s snapshot) Plan(*source.Selection, []byte) (source.Plan, error) {
	return source.Plan{Chunks: s.chunks, Rows: s.Rows, Notes: s.Notes}, nil
}

// Read gives every column as it is, since a sql step has no setting to choose or convert any.
func (s snapshot) Read(ctx context.Context, _ *source.Selection, chunk source.Chunk, into *batch.Builder) error {
	return s.table.Read(ctx, chunk.From.(format.Piece), into)
}

func (snapshot) Err() error { return nil }
