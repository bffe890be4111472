package part

import "outflow/protocol/batch"

// shredder works out the repetition and definition levels of one leaf, which is how Parquet
// records where the NULLs and the list boundaries are.
type shredder struct {
	repetitions, definitions []uint8
	steps                    []step
}

// step is one column on the way down to the leaf, with how far it has been read.
type step struct {
	column        *batch.Column
	cell, present int
	required      bool
}

// shred returns the leaf's column and levels. They are valid until the next call.
func (s *shredder) shred(b *batch.Batch, l *leaf) (column *batch.Column, repetitions, definitions []uint8) {
	column = &b.Columns[l.route[0]]
	if len(l.route) == 1 {
		return column, nil, column.States
	}
	s.steps = append(s.steps[:0], step{column: column})
	for _, child := range l.route[1:] {
		isKey := column.Type.Kind == batch.Map && child == 0
		column = &column.Children[child]
		s.steps = append(s.steps, step{column: column, required: isKey})
	}
	s.repetitions, s.definitions = s.repetitions[:0], s.definitions[:0]
	for range b.Rows {
		s.cell(s.steps, 0, 0, 0)
	}
	return column, s.repetitions, s.definitions
}

func (s *shredder) cell(steps []step, repetition, definition, depth uint8) {
	at := &steps[0]
	present := at.column.States[at.cell] == batch.Present
	at.cell++
	if present && !at.required {
		definition++
	}
	var members int64
	if present && len(steps) > 1 {
		members = at.column.Numbers[at.present]
		at.present++
	}
	switch {
	case members == 0:
		s.repetitions, s.definitions = append(s.repetitions, repetition), append(s.definitions, definition)
	case at.column.Type.Kind == batch.Struct:
		s.cell(steps[1:], repetition, definition, depth)
	default:
		for range members {
			s.cell(steps[1:], repetition, definition+1, depth+1)
			repetition = depth + 1
		}
	}
}
