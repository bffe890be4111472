package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/spelling"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// loader adds one file's records to a builder.
type loader struct {
	*Table
	file       *opened
	into       *batch.Builder
	converters []*converter
	// places has, for each converter, the place of its value in the record, or -1.
	places   []int
	runs     batch.Runs
	styles   []spelling.Style // as they were before the run in hand
	fileName []byte           // if a column takes it
	// These serve records whose values carry their names.
	names *record.Names
	seen  []bool
}

func (t *Table) load(ctx context.Context, file *opened, split bool, into *batch.Builder) (err error) {
	l := &loader{Table: t, file: file, into: into, converters: make([]*converter, t.width())}
	for i, target := range t.targets {
		if target >= 0 {
			l.converters[target] = newConverter(t, file.Source, t.inputs[i].Name, t.inputs[i].Type)
		}
	}
	if file.Columns == nil {
		l.names, l.places, l.seen = record.NamesOf(t.inputs), make([]int, t.width()), make([]bool, t.width())
	} else if l.places, err = t.match(file.Columns); err != nil {
		return fmt.Errorf("%s: %w", file.name, err)
	}
	l.learn()
	into.Place = func() string { return file.place(file.Line()) }
	if t.options.Read.FileColumn != "" {
		l.fileName = []byte(strings.ToValidUTF8(file.name, "?"))
	}
	addRun := l.addLines
	if l.chooseColumns() {
		addRun = l.addRun
	}
	for rows := 0; ; rows++ {
		added, err := addRun()
		if err == nil && (added || rows%1024 == 0) {
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		} else if added {
			continue
		}
		values, err := file.Next()
		if err == nil && l.names != nil {
			err = l.locate(values)
		}
		switch {
		case err == nil:
			err = l.add(values)
		case errors.Is(err, io.EOF):
			if l.noteUnseen(rows); split {
				return l.agree()
			}
			return nil
		default:
			err = l.refuse(err)
		}
		if err != nil {
			return err
		}
	}
}

// learn shows the file's first rows to the columns, so that one plain date or number settles how the others are written.
func (l *loader) learn() {
	var styles []*spelling.Style
	for i, c := range l.converters {
		for _, values := range l.file.Sample {
			if place := l.places[i]; place >= 0 {
				c.learn(&values[place])
			}
		}
		styles = append(styles, &c.style)
	}
	spelling.Share(styles)
}

// agree fails if a piece has read a column in another way than the file's other pieces, each of which learns by itself.
func (l *loader) agree() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shown == nil {
		l.shown = map[string][]spelling.Style{}
	}
	if l.shown[l.file.name] == nil {
		l.shown[l.file.name] = make([]spelling.Style, len(l.converters))
	}
	for i, c := range l.converters {
		if err := l.shown[l.file.name][i].Agree(&c.style); err != nil {
			return fmt.Errorf("%s, column %s: %w", l.file.name, l.Schema[i].Name, err)
		}
	}
	return nil
}

// locate fills places for a record whose values carry their names.
func (l *loader) locate(values []record.Value) error {
	for i := range l.places {
		l.places[i] = -1
	}
	i := -1
	for place := range values {
		if i = l.names.FindAfter(values[place].Name, i); i < 0 {
			if err := l.extra(values[place].Name, false); err != nil {
				return err
			}
		} else if target := l.targets[i]; target >= 0 {
			if l.places[target] >= 0 {
				return &record.BadRow{Reason: "the record has two values for " + l.inputs[i].Name, Remedy: "Remove one of them.", Fields: values}
			}
			l.places[target], l.seen[target] = place, true
		}
	}
	return nil
}

func (l *loader) noteUnseen(rows int) {
	for i, target := range l.targets {
		if rows > 0 && l.seen != nil && target >= 0 && !l.seen[target] {
			l.noteMissing(i)
		}
	}
}

func (l *loader) add(values []record.Value) error {
	size, columns := 0, l.into.Columns
	for i, place := range l.places {
		column := &columns[i]
		if place < 0 {
			column.AppendNull()
			continue
		}
		c, value := l.converters[i], &values[place]
		if size += len(value.Text); c.quick != nil && value.Kind-record.Bare <= 1 && len(value.Text) > 0 && c.quick(column, value.Text) {
			continue
		}
		if c.appendExact(column, value) {
			continue
		}
		size += weight(value.Members)
		if err := c.appendCell(column, value); err != nil {
			if err := l.into.Note(i, err); err != nil {
				return fmt.Errorf("%s, column %s: %w", l.into.Place(), l.Schema[i].Name, err)
			}
		}
	}
	for i := len(l.places); i < len(columns); i++ {
		l.addOrigin(i, l.file.Line(), 1)
	}
	return l.into.EndRow(size + len(l.fileName))
}

// addOrigin adds the file's name or the lines' numbers to one of the columns that follow the file's own.
func (l *loader) addOrigin(i int, firstLine int64, rows int) {
	for row := range int64(rows) {
		if column := &l.into.Columns[i]; i == len(l.places) && l.fileName != nil {
			column.AppendBytes(l.fileName)
		} else {
			column.AppendNumber(firstLine + row)
		}
	}
}

// weight is about what nested values take in a batch.
func weight(values []record.Value) (size int) {
	for i := range values {
		size += 9 + len(values[i].Text) + weight(values[i].Members)
	}
	return size
}

// refuse sets a bad row aside if that is allowed, and otherwise returns the error with its place.
func (l *loader) refuse(err error) error {
	bad, ok := errors.AsType[*record.BadRow](err)
	if !ok {
		return l.file.fail(err)
	}
	if !l.into.Rejecting() {
		return l.file.fail(fault.New(fault.Failed, "%s", bad.Reason).Fix("%s To set such rows aside, add `on_unfit: reject`.", bad.Remedy))
	}
	fields := map[string]*string{}
	// Nobody can tell which of its fields belong to a column that must stay behind.
	if len(l.options.Select) == 0 && !slices.Contains(l.targets, -1) {
		for i := range bad.Fields {
			fields[strconv.Itoa(i+1)] = new(string(textOf(&bad.Fields[i])))
		}
	}
	return l.into.RejectRow(bad.Reason, fields)
}
