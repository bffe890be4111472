package delta

import (
	"encoding/json"
	"math"
	"time"

	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// indexedColumns is Delta's default for how many leading columns have statistics.
const indexedColumns = 32

// statistics returns an add action's stats. Readers skip files by them, so each bound is true or absent.
func statistics(schema batch.Schema, summary part.Summary) string {
	lows, highs, nulls := map[string]any{}, map[string]any{}, map[string]int64{}
	for i, column := range summary.Columns[:min(len(summary.Columns), indexedColumns)] {
		field := schema[i]
		if field.Type.Nested() {
			continue
		}
		nulls[field.Name] = column.Nulls
		if column.Min == nil {
			continue
		}
		if low, high := bound(field.Type, column.Min, false), bound(field.Type, column.Max, true); low != nil && high != nil {
			lows[field.Name], highs[field.Name] = low, high
		}
	}
	encoded, _ := json.Marshal(map[string]any{"numRecords": summary.Rows, "minValues": lows, "maxValues": highs, "nullCount": nulls}) // bound yields only what encodes
	return string(encoded)
}

// bound returns a value as the log writes it, or nil if it cannot be written so that every reader understands it.
func bound(t batch.Type, v *part.Value, upper bool) any {
	switch t.Kind {
	case batch.Text:
		return string(v.Bytes)
	case batch.Boolean:
		return v.Number != 0
	case batch.Float32, batch.Float64:
		if f := t.Float(v.Number); !math.IsInf(f, 0) && !math.IsNaN(f) {
			return f
		}
		return nil
	case batch.Date:
		return moment(time.Unix(v.Number*86_400, 0), time.DateOnly)
	case batch.Timestamp, batch.TimestampNTZ:
		at := time.UnixMicro(v.Number)
		if upper { // the log keeps milliseconds
			at = at.Add(time.Millisecond - time.Microsecond)
		}
		if t.Kind == batch.Timestamp {
			return moment(at, "2006-01-02T15:04:05.000Z")
		}
		return moment(at, "2006-01-02T15:04:05.000")
	}
	return json.Number(t.Format(v.Number, v.Bytes))
}

func moment(at time.Time, layout string) any {
	if at = at.UTC(); at.Year() < 1 || at.Year() > 9999 {
		return nil
	}
	return at.Format(layout)
}
