package state

import (
	"context"

	"outflow/connectors/sink"
)

// PartKey is a part's place in its attempt.
type PartKey struct{ Chunk, Pass, Sequence int }

// AddPart records a staged part, unless one has its place already.
func (s *Store) AddPart(ctx context.Context, attempt Attempt, key PartKey, part sink.Part) error {
	// Parts that arrive together share a transaction, which no one of their callers may cancel.
	return s.arrivals.Join(attempt, arrival{key, part}, func(all []arrival) error {
		return s.write(context.WithoutCancel(ctx), func(t *tx) error {
			if _, err := t.attemptTable(attempt); err != nil {
				return err
			}
			for _, a := range all {
				t.exec("INSERT INTO parts (run, table_id, chunk, pass, sequence, body) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
					attempt.Lease.Task, attempt.Table, a.key.Chunk, a.key.Pass, a.key.Sequence, t.encode(a.part))
			}
			return nil
		})
	})
}

type arrival struct {
	key  PartKey
	part sink.Part
}

func (t *tx) attemptTable(attempt Attempt) (*Table, error) {
	table, err := t.leasedTable(attempt.Lease, attempt.Table)
	if err != nil {
		return nil, err
	}
	return table, attempt.Check(table)
}

// FindPart returns the attempt's table, and whether the part has been recorded.
func (s *Store) FindPart(ctx context.Context, attempt Attempt, key PartKey) (table *Table, found bool, err error) {
	err = s.read(ctx, func(t *tx) error {
		if table, err = t.attemptTable(attempt); err == nil {
			found = len(t.strings("SELECT run FROM parts WHERE run = $1 AND table_id = $2 AND chunk = $3 AND pass = $4 AND sequence = $5",
				table.Run, table.ID, key.Chunk, key.Pass, key.Sequence)) > 0
		}
		return err
	})
	return table, found, err
}

// Parts returns the parts of a table's latest attempt.
func (s *Store) Parts(ctx context.Context, table *Table) (map[PartKey]sink.Part, error) {
	parts := map[PartKey]sink.Part{}
	err := s.look(ctx, func(t *tx) {
		var key PartKey
		var body string
		t.each("SELECT chunk, pass, sequence, body FROM parts WHERE run = $1 AND table_id = $2", []any{table.Run, table.ID},
			[]any{&key.Chunk, &key.Pass, &key.Sequence, &body}, func() {
				var part sink.Part
				t.decode(body, &part)
				parts[key] = part
			})
	})
	return parts, err
}
