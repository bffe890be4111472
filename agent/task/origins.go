package task

import (
	"outflow/protocol/part"
)

// origins follows which source file each row that a rowWriter has not yet sent came from.
type origins struct {
	// ended are the files before the current one, which has all rows from the one numbered begun.
	ended   part.Origin
	current string
	begun   int64
	// shared says that the current file may share a part with others.
	shared bool
}

// beginFile says that the next rows come from a file. Small ones share parts where the relay can take one's rows out again.
func (w *rowWriter) beginFile(file string, small bool) error {
	o := &w.origins
	if file == o.current {
		return nil
	}
	shared := small && w.splitter == nil && w.request.To.Format.IsParquet()
	if !shared || !o.shared || len(o.ended)+2 > part.MaxRuns {
		if err := w.endParts(); err != nil {
			return err
		}
	}
	kept := w.builder.Counts.Rows - w.builder.Counts.Rejected
	if kept > o.begun {
		o.ended = append(o.ended, part.Run{File: o.current, Rows: kept - o.begun})
	}
	o.current, o.begun, o.shared = file, kept, shared
	return nil
}

// take returns the origin of a part of the next rows, or nil if no file was begun.
func (o *origins) take(rows int64) (taken part.Origin) {
	for len(o.ended) > 0 && rows > 0 {
		run := part.Run{File: o.ended[0].File, Rows: min(rows, o.ended[0].Rows)}
		taken, rows = append(taken, run), rows-run.Rows
		if o.ended[0].Rows -= run.Rows; o.ended[0].Rows == 0 {
			o.ended = o.ended[1:]
		}
	}
	if o.current != "" && (rows > 0 || taken == nil) {
		taken, o.begun = append(taken, part.Run{File: o.current, Rows: rows}), o.begun+rows
	}
	return taken
}
