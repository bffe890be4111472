package state

import (
	"context"
	"fmt"
	"math"
	"strings"
)

// A table's or step's record is JSON. These columns repeat what a View chooses by, and what Totals sums.
const (
	tableColumns = "status, lower_name, path, urgency, begun, rows_read, rows_written, rows_rejected, bytes_sent, " +
		"queued_micros, listing_micros, reading_micros, sending_micros, committing_micros"
	tableSlots  = "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14"
	stepColumns = "status, place, defined_as"
)

// tableValues returns those of tableColumns, and then more.
func tableValues(table *Table, more ...any) []any {
	shown := table.Shown()
	values := []any{
		string(shown.Status), storable(strings.ToLower(shown.Name)), storable(shown.Path), 2*shown.Status.Urgency() + flag(shown.RowsRejected > 0), flag(shown.Attempts > 0),
		shown.RowsRead, shown.RowsWritten, shown.RowsRejected, shown.BytesSent,
	}
	for _, seconds := range []float64{shown.QueuedSeconds, shown.ListingSeconds, shown.ReadingSeconds, shown.SendingSeconds, shown.CommittingSeconds} {
		values = append(values, int64(math.Round(seconds*1e6)))
	}
	return append(values, more...)
}

// stepValues returns those of stepColumns, and then more.
func stepValues(step *Step, more ...any) []any {
	var place []byte
	for _, position := range step.Order {
		place = fmt.Appendf(place, "%07d", position) // digits alone sort alike in every collation
	}
	return append([]any{string(step.Status), string(place), WithoutItems(step.Name)}, more...)
}

// WithoutItems turns load[3].copy into load.copy.
func WithoutItems(path string) string {
	names := strings.Split(path, ".")
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, "[")
	}
	return strings.Join(names, ".")
}

// fillColumns completes the rows of a run that was stored before there were these columns.
func (s *Store) fillColumns(ctx context.Context, run string) error {
	const unfilled = "run = $1 AND status = ''"
	var some bool
	if err := s.look(ctx, func(t *tx) {
		some = t.one("SELECT 1 FROM run_tables WHERE "+unfilled+" UNION ALL SELECT 1 FROM steps WHERE place = '' AND "+unfilled+" LIMIT 1", []any{run}, new(int))
	}); !some {
		return err
	}
	return s.change(ctx, func(t *tx) {
		for _, table := range t.tables(unfilled, run) {
			t.exec("UPDATE run_tables SET ("+tableColumns+") = ("+tableSlots+") WHERE run = $15 AND id = $16 AND status = ''", tableValues(table, run, table.ID)...)
		}
		for _, step := range t.steps(run, "'null', ''") {
			t.exec("UPDATE steps SET ("+stepColumns+") = ($1, $2, $3) WHERE run = $4 AND path = $5 AND status = ''", stepValues(step, run, step.Name)...)
		}
	})
}
