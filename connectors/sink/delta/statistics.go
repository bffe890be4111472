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

// statistics returns an add action's stats. Readers skip files by them, so each bound is true. The bounds are
// all there or all left out, because deltalake 1.5 takes a single missing one to mean that no row matches.
func statistics(schema batch.Schema, summary part.Summary) string {
	lows, highs, nulls := map[string]any{}, map[string]any{}, map[string]int64{}
	complete := true
	for i := 0; i < len(schema) && len(lows) < indexedColumns; i++ {
		field, column := schema[i], summary.Columns[i]
		if field.Type.Nested() {
			complete = complete && field.Type.Kind != batch.Struct // readers expect bounds for its members
			continue
		}
		if nulls[field.Name] = column.Nulls; field.Type.Kind == batch.Binary || column.Nulls == summary.Rows {
			continue
		}
		lows[field.Name], highs[field.Name] = bound(field.Type, column.Min, false), bound(field.Type, column.Max, true)
		complete = complete && lows[field.Name] != nil && highs[field.Name] != nil
	}
	stats := map[string]any{"numRecords": summary.Rows, "nullCount": nulls}
	if complete {
		stats["minValues"], stats["maxValues"] = lows, highs
	}
	encoded, _ := json.Marshal(stats) // bound yields only what encodes
	return string(encoded)
}

// bound returns a value as the log writes it, or nil if it cannot be written so that every reader understands it.
func bound(t batch.Type, v *part.Value, upper bool) any {
	if v == nil {
		return nil
	}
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
