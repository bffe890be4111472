package format

import (
	"bytes"
	"context"
	"errors"
	"io"

	"outflow/connectors/format/record"
	"outflow/connectors/format/spelling"
	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// errEnough ends a visit early.
var errEnough = errors.New("enough has been read")

// discover returns a file's columns, or none if it is empty, and whether its records name their own.
func (t *Table) discover(ctx context.Context, object storage.Object) (found batch.Schema, sparse bool, err error) {
	if found = t.surveyInPieces(ctx, object); len(found) > 0 {
		return found, true, nil
	}
	err = t.each(ctx, Whole(object), func(file *opened) error {
		if found, sparse = file.Columns, file.Columns == nil; sparse {
			var err error
			if found, err = t.survey(ctx, file); err != nil {
				return err
			}
		}
		if len(found) > 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return found, sparse, err
}

// survey reads all records, and returns the columns that hold every one of their values.
func (t *Table) survey(ctx context.Context, file *opened) (batch.Schema, error) {
	root := shape{budget: new(mostShapes)}
	records, err := root.addRecords(ctx, file)
	if err != nil {
		return nil, file.fail(err)
	}
	fields := root.fields(file.Markup, 0)
	t.bare = t.bare || t.options.Adds && records > 0 && len(fields) == 0
	for _, field := range fields {
		if records == 1 && field.Type.Kind == batch.List && innermost(&field.Type).Kind == batch.Struct {
			t.note("The first file is one record. To make a row of each element of %s, name it in `read.record`.", field.Name)
		}
	}
	return fields, nil
}

func (s *shape) addRecords(ctx context.Context, file *opened) (records int, err error) {
	for ; ctx.Err() == nil; records++ {
		values, err := file.Next()
		if _, bad := errors.AsType[*record.BadRow](err); bad {
			continue // it is refused when the file is read
		} else if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return 0, err
		}
		if s.addMembers(values, file.Markup); s.open {
			return 0, fault.New(fault.Failed, "the records have more than the limit of %d different names", batch.MaxColumns).Fix("Check `read.record`.")
		}
	}
	return 0, context.Cause(ctx)
}

const (
	// mostMembers is the number of names beyond which an object's names are taken for data, and it lands as JSON text.
	mostMembers = 500
	mostShapes  = 50_000
	mostLevels  = 15
)

// shape gathers what the values at one place in the records have been.
type shape struct {
	text, boolean, whole, fraction, inexact, object bool

	element *shape
	members []*shape
	name    string
	names   record.Names
	open    bool // it has too many members
	budget  *int // the shapes that may still be made
	nested  bool

	// These serve surveyInPieces. A value is local if alone does not hold of it.
	spelled map[string]func([]byte) bool
	alone   func([]byte) bool
	local   bool
}

func (s *shape) child(name string) *shape {
	*s.budget--
	return &shape{name: name, budget: s.budget, nested: true, alone: s.spelled[record.Key(name)]}
}

func (s *shape) add(v *record.Value, markup bool) {
	switch v.Kind {
	case record.Null, record.Broken:
	case record.Object:
		s.object = true
		s.addMembers(v.Members, markup)
	case record.List:
		if s.element == nil {
			s.element = s.child("")
		}
		for i := range v.Members {
			if markup {
				s.add(&v.Members[i], markup)
			} else {
				s.element.add(&v.Members[i], markup)
			}
		}
	case record.Literal:
		point, letters := false, false
		for _, c := range v.Text {
			if c-'0' > 9 {
				point, letters = point || c == '.', letters || c > '9'
			}
		}
		switch {
		case v.Text[0] == 't' || v.Text[0] == 'f':
			s.boolean = true
			return
		case !point && !letters:
			s.whole = true
			if len(v.Text) > 18 && !batch.Of(batch.Int64).Fits(v.Text) {
				s.text = true
			}
		default:
			s.fraction = true
		}
		s.inexact = s.inexact || (len(v.Text) > 15 || letters && bytes.ContainsAny(v.Text, "eE")) && !exactFloat(v.Text)
	default:
		s.local = s.local || s.alone != nil && !s.alone(v.Text)
		s.text = s.text || !markup || len(bytes.TrimSpace(v.Text)) > 0
	}
}

func (s *shape) addMembers(values []record.Value, markup bool) {
	for i, at := 0, -1; i < len(values) && !s.open; i++ {
		name := values[i].Name
		if at = s.names.FindAfter(name, at); at >= 0 && s.members[at].name != name && hasName(values, s.members[at].name) {
			at = -1 // one record has both spellings, so they are two columns
		}
		if at < 0 {
			if at = s.addMember(name); at < 0 {
				return
			}
		}
		s.members[at].add(&values[i], markup)
	}
}

// addMember returns the place of a new member, or -1 if there are too many.
func (s *shape) addMember(name string) int {
	most := batch.MaxColumns
	if s.nested {
		most = mostMembers
	}
	if s.open = len(s.members) == most || s.nested && *s.budget <= 0; s.open {
		return -1
	}
	s.names.Add(name, len(s.members))
	s.members = append(s.members, s.child(name))
	return len(s.members) - 1
}

func exactFloat(number []byte) bool {
	_, exact := spelling.Float(number)
	return exact
}

func hasName(values []record.Value, name string) bool {
	for i := range values {
		if values[i].Name == name {
			return true
		}
	}
	return false
}

func (s *shape) fields(markup bool, level int) (fields []batch.Field) {
	for _, member := range s.members {
		fields = append(fields, batch.Field{Name: member.name, Type: member.holder(markup, level+1)})
	}
	return fields
}

// holder returns the type that holds all the values. Text holds any mixture.
func (s *shape) holder(markup bool, level int) batch.Type {
	number, list := s.whole || s.fraction, s.element != nil
	if markup {
		held := batch.Of(batch.Text)
		if s.object && !s.open {
			if held = (batch.Type{Kind: batch.Struct, Fields: s.fields(markup, level)}); s.text && s.names.Find(record.Content) < 0 {
				held.Fields = append(held.Fields, batch.Field{Name: record.Content, Type: batch.Of(batch.Text)})
			}
		}
		if list {
			return batch.ListOf(held)
		}
		return held
	}
	sorts := 0
	for _, seen := range []bool{s.boolean, number, list, s.object} {
		if seen {
			sorts++
		}
	}
	switch {
	case s.text || sorts != 1 || level > mostLevels:
	case s.boolean:
		return batch.Of(batch.Boolean)
	case list:
		return batch.ListOf(s.element.holder(markup, level+1))
	case s.object && !s.open && len(s.members) > 0:
		return batch.Type{Kind: batch.Struct, Fields: s.fields(markup, level)}
	case s.whole && !s.fraction:
		return batch.Of(batch.Int64)
	case s.fraction && !s.inexact:
		return batch.Of(batch.Float64)
	}
	return batch.Of(batch.Text)
}
