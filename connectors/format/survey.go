package format

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/format/record"
	"outflow/connectors/format/spelling"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
)

// surveyInPieces is survey on several cores, and shows that the file can be read so too. It returns no columns
// where it cannot be sure of the same result, and leaves any error for survey to find in its place.
func (t *Table) surveyInPieces(ctx context.Context, file storage.Object) batch.Schema {
	const mostAtOnce = 4 // each can hold a long record
	pieces, err := t.guessPieces(ctx, file)
	spelled, known := t.spelledColumns()
	if err != nil || len(pieces) < 2 || !known {
		return nil
	}
	shapes := make([]*shape, len(pieces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for i, piece := range pieces {
		shapes[i] = &shape{budget: new(mostShapes), spelled: spelled}
		group.Go(func() error {
			return t.each(ctx, piece, func(file *opened) error {
				_, err := shapes[i].addRecords(ctx, file)
				return err
			})
		})
	}
	all := &shape{budget: new(mostShapes)}
	if group.Wait() != nil || slices.ContainsFunc(shapes, func(s *shape) bool { return !all.merge(s) }) {
		return nil
	}
	if !all.local {
		t.surveyed = pieces
	}
	return all.fields(t.plainFormat(file.Path) == "xml", 0)
}

// spelledColumns returns, by their names' keys, what says of a declared column's text whether it means the same without the rows above.
func (t *Table) spelledColumns() (spelled map[string]func([]byte) bool, known bool) {
	spelled, style := map[string]func([]byte) bool{}, spelling.NewStyle(t.options.Read, false)
	for name, column := range t.options.Columns {
		declared, _ := batch.ParseType(column.Type) // Describe goes on to refuse what is not a type
		if alone := style.StandsAlone(declared); alone != nil && strings.Contains(name, ".") {
			return nil, false
		} else if alone != nil {
			spelled[record.Key(name)] = alone
		}
	}
	return spelled, true
}

// merge adds the shape of later records. It fails where names are spelled in several ways or are too many, since their order then counts.
func (s *shape) merge(later *shape) bool {
	s.text, s.boolean, s.whole, s.object = s.text || later.text, s.boolean || later.boolean, s.whole || later.whole, s.object || later.object
	s.fraction, s.inexact, s.local = s.fraction || later.fraction, s.inexact || later.inexact, s.local || later.local
	if later.element != nil && s.element == nil {
		s.element = s.child("")
	}
	if later.open || later.element != nil && !s.element.merge(later.element) {
		return false
	}
	for _, member := range later.members {
		at := s.names.Find(member.name)
		if at < 0 {
			at = s.addMember(member.name)
		}
		if at < 0 || s.members[at].name != member.name || !s.members[at].merge(member) {
			return false
		}
		s.local = s.local || member.local
	}
	return true
}
