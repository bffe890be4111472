package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"unicode/utf8"

	"outflow/connectors/format/record"
	"outflow/connectors/format/spelling"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// converter adds one file's values to a column, or to a part of a nested one.
type converter struct {
	// quick, if set, adds text that is spelled in the plainest way, and reports whether it did.
	quick spelling.Quick
	many  spelling.Many
	style spelling.Style
	// literal is the same for text that a program wrote as a number, a boolean or a moment.
	literal spelling.Quick

	table    *Table
	path     string
	kind     batch.Kind
	typed    *batch.Type // what Typed values of that kind have
	markup   bool
	children []*converter
	names    *record.Names   // of a struct's members
	members  []*record.Value // of the struct in hand
}

func newConverter(t *Table, source *record.Source, path string, of batch.Type) *converter {
	c := &converter{table: t, path: path, kind: of.Kind, typed: record.Number(of.Kind, 0).Type, markup: source.Markup, style: spelling.NewStyle(t.options.Read, source.CommaLikely)}
	if quick, nulls := c.style.Quick(of), t.options.Read.NullValues; len(nulls) == 0 {
		c.quick, c.many = quick, c.style.Many(of)
	} else if quick != nil {
		c.quick = func(column *batch.Column, text []byte) bool { return !c.marksNull(text) && quick(column, text) }
	}
	c.literal = new(spelling.NewStyle(spec.Read{DecimalMark: "point"}, false)).Quick(of)
	for _, field := range of.Fields {
		inner := path
		if of.Kind == batch.Struct {
			inner += "." + field.Name
		}
		c.children = append(c.children, newConverter(t, source, inner, field.Type))
	}
	if of.Kind == batch.Struct {
		c.names, c.members = record.NamesOf(of.Fields), make([]*record.Value, len(of.Fields))
	}
	return c
}

// learn looks at a value ahead of its turn.
func (c *converter) learn(v *record.Value) {
	if v.Kind == record.Bare || v.Kind == record.Quoted {
		c.style.Learn(c.kind, v.Text)
	}
}

func (c *converter) marksNull(text []byte) bool {
	return slices.ContainsFunc(c.table.options.Read.NullValues, func(marker string) bool { return marker == string(text) })
}

// appendExact is a shortcut for what needs no conversion, or only the plainest. It reports whether it added the value.
func (c *converter) appendExact(column *batch.Column, v *record.Value) bool {
	switch {
	case v.Kind == record.Literal || v.Kind == record.Cell:
		return c.literal != nil && len(v.Text) > 0 && c.literal(column, v.Text)
	case v.Kind != record.Typed || v.Type != c.typed:
		return false
	case c.kind != batch.Text && c.kind != batch.Binary:
		column.AppendNumber(v.Number)
	case c.kind == batch.Binary || utf8.Valid(v.Text):
		column.AppendBytes(v.Text)
	default:
		return false
	}
	return true
}

// appendCell adds a whole cell, or nothing if it returns an error other than batch.ErrCut.
func (c *converter) appendCell(column *batch.Column, v *record.Value) error {
	if c.children == nil {
		return c.append(column, v)
	}
	marks := column.Marks(nil)
	err := c.append(column, v)
	if err != nil && !errors.Is(err, batch.ErrCut) {
		column.RewindAll(marks)
	}
	if unfit, ok := errors.AsType[*batch.Unfit](err); ok && unfit.Value != string(textOf(v)) {
		return &batch.Unfit{Value: string(textOf(v)), Reason: "has a part that does not fit: " + unfit.Error()}
	}
	return err
}

func (c *converter) isNull(v *record.Value) bool {
	switch v.Kind {
	case record.Null:
		return true
	case record.Bare, record.Quoted:
		if c.kind != batch.Text && c.kind != batch.Binary {
			text := bytes.TrimSpace(v.Text)
			return len(text) == 0 || c.marksNull(text)
		}
		return v.Kind == record.Bare && (len(v.Text) == 0 && len(c.table.options.Read.NullValues) == 0 || c.marksNull(v.Text))
	}
	return false
}

func (c *converter) append(column *batch.Column, v *record.Value) error {
	switch {
	case c.appendExact(column, v):
		return nil
	case c.isNull(v):
		column.AppendNull()
		return nil
	case v.Kind == record.Broken:
		return &batch.Unfit{Reason: string(v.Text)}
	case c.kind == batch.Struct:
		return c.appendStruct(column, v)
	case c.children != nil:
		return c.appendElements(column, v)
	}
	switch v.Kind {
	case record.Bare, record.Quoted:
		return c.style.Append(column, v.Text)
	case record.Typed:
		return c.appendTyped(column, v)
	case record.List, record.Object:
		if c.kind != batch.Text {
			return batch.Misfit(string(textOf(v)), column.Type)
		}
		if c.markup && c.table.foundAsText(c.path) {
			return &batch.Unfit{Value: string(textOf(v)), Reason: "is repeated or has parts, unlike in the table's first file"}
		}
		return column.AppendParsed(textOf(v))
	}
	err := spelling.AppendLiteral(column, v.Text)
	if err != nil && v.Kind == record.Cell && c.kind == batch.Decimal {
		// A formula leaves 0.30000000000000004 where the sheet, which keeps 15 digits, has 0.3.
		if number, bad := strconv.ParseFloat(string(v.Text), 64); bad == nil && number < 1e15 && number > -1e15 &&
			column.AppendParsed(strconv.AppendFloat(nil, number, 'e', 14, 64)) == nil {
			return nil
		}
	}
	return err
}

// foundAsText reports whether the job leaves the type of a text column to the files.
func (t *Table) foundAsText(path string) bool {
	for name, column := range t.options.Columns {
		if column.Type != "" && record.Key(name) == record.Key(path) {
			return false
		}
	}
	return true
}

func (c *converter) appendTyped(column *batch.Column, v *record.Value) error {
	switch from := v.Type.Kind; {
	case from == batch.Text:
		if c.kind == batch.Text || !utf8.Valid(v.Text) {
			return column.AppendParsed(v.Text)
		}
		return c.style.Append(column, v.Text)
	case from == batch.Binary:
		return column.AppendParsed(v.Text)
	case from == c.kind && from != batch.Decimal:
		column.AppendNumber(v.Number)
		return nil
	}
	return column.AppendParsed(textOf(v))
}

// more adds a part of a nested value. It keeps the news of a cut timestamp in cut, and returns any other error.
func (c *converter) more(column *batch.Column, v *record.Value, cut *error) error {
	err := c.append(column, v)
	if errors.Is(err, batch.ErrCut) {
		*cut = err
		return nil
	}
	return err
}

func (c *converter) appendElements(column *batch.Column, v *record.Value) (cut error) {
	elements := v.Members
	switch {
	case c.kind == batch.Map && v.Kind == record.Object:
		elements = nil
		for _, member := range v.Members {
			elements = append(elements, record.Bytes(batch.Text, []byte(member.Name)), member)
		}
	case v.Kind == record.List && len(elements)%len(c.children) == 0:
	case c.markup:
		elements = []record.Value{*v}
	default:
		return batch.Misfit(string(textOf(v)), column.Type)
	}
	for i := range elements {
		child := i % len(c.children)
		if c.kind == batch.Map && child == 0 && c.children[0].isNull(&elements[i]) {
			return batch.Misfit(string(textOf(v)), column.Type)
		}
		if err := c.children[child].more(&column.Children[child], &elements[i], &cut); err != nil {
			return err
		}
	}
	column.AppendNumber(int64(len(elements) / len(c.children)))
	return cut
}

func (c *converter) appendStruct(column *batch.Column, v *record.Value) (cut error) {
	members := v.Members
	if v.Kind != record.Object {
		if !c.markup || v.Kind == record.List {
			return batch.Misfit(string(textOf(v)), column.Type)
		}
		members = []record.Value{{Kind: v.Kind, Text: v.Text, Name: record.Content}}
	}
	clear(c.members)
	place := -1
	for i := range members {
		switch place = c.names.FindAfter(members[i].Name, place); {
		case place < 0:
			if err := c.table.extra(c.path+"."+members[i].Name, true); err != nil {
				return err
			}
		case c.members[place] != nil:
			return &batch.Unfit{Value: string(textOf(v)), Reason: "has two values for " + members[i].Name}
		default:
			c.members[place] = &members[i]
		}
	}
	for i, member := range c.members {
		if member == nil {
			column.Children[i].AppendNull()
		} else if err := c.children[i].more(&column.Children[i], member, &cut); err != nil {
			return err
		}
	}
	column.AppendStruct()
	return cut
}

// textOf returns a value as exact text; a nested one as JSON.
func textOf(v *record.Value) []byte {
	switch {
	case v.Kind == record.List || v.Kind == record.Object:
		return appendJSON(nil, v)
	case v.Kind == record.Typed && v.Type.Kind != batch.Text:
		return []byte(v.Type.Format(v.Number, v.Text))
	}
	return v.Text
}

func appendJSON(out []byte, v *record.Value) []byte {
	switch v.Kind {
	case record.Null, record.Broken:
		return append(out, "null"...)
	case record.List, record.Object:
		brackets := "[]"
		if v.Kind == record.Object {
			brackets = "{}"
		}
		out = append(out, brackets[0])
		for i := range v.Members {
			if i > 0 {
				out = append(out, ',')
			}
			if v.Kind == record.Object {
				out = append(appendQuoted(out, v.Members[i].Name), ':')
			}
			out = appendJSON(out, &v.Members[i])
		}
		return append(out, brackets[1])
	}
	text := textOf(v)
	if (v.Kind == record.Literal || v.Kind == record.Typed && v.Type.Kind != batch.Text) && json.Valid(text) {
		return append(out, text...)
	}
	return appendQuoted(out, string(text))
}

func appendQuoted(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // strings always encode
	return buffer.Bytes()[:buffer.Len()-1]
}
