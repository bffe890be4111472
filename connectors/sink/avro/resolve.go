package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// cellEncoder appends a column's next cell.
type cellEncoder func(out []byte, c *batch.Cells) ([]byte, error)

// valueEncoder appends a cell that Next has found present. It returns errUnfit if the type would not hold it exactly.
type valueEncoder func(out []byte, c *batch.Cells, number int64, bytes []byte) ([]byte, error)

var errUnfit = errors.New("the value does not fit")

// recordEncoder has an entry for each field of a record.
type recordEncoder []fieldEncoder

type fieldEncoder struct {
	column int
	cell   cellEncoder // nil where no column matches
	preset []byte      // the field's default, encoded
}

func (r recordEncoder) encode(out []byte, column func(int) *batch.Cells) (_ []byte, err error) {
	for i := range r {
		if field := &r[i]; field.cell == nil {
			out = append(out, field.preset...)
		} else if out, err = field.cell(out, column(field.column)); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// resolveRecord matches fields to columns by name, then by alias. As in Avro's resolution, a field without
// a column takes its default, and a column without a field is left out.
func resolveRecord(columns []batch.Field, record *avro.SchemaNode, prefix string) (recordEncoder, error) {
	names := fieldNames(columns)
	fields := make(recordEncoder, len(record.Fields))
	var matched bool
	for i, field := range record.Fields {
		column := slices.Index(names, field.Name)
		for _, alias := range field.Aliases {
			if column < 0 && !slices.ContainsFunc(record.Fields, func(f avro.SchemaField) bool { return f.Name == validName(alias) }) {
				column = slices.Index(names, validName(alias))
			}
		}
		var err error
		switch {
		case column >= 0 && slices.ContainsFunc(fields[:i], func(f fieldEncoder) bool { return f.cell != nil && f.column == column }):
			err = fault.New(fault.Invalid, "avro.schema: two fields stand for the column %s%s", prefix, columns[column].Name).Fix("Remove one's alias.")
		case column >= 0:
			fields[i].column, matched = column, true
			fields[i].cell, err = resolveCell(columns[column].Type, &field.Type, prefix+columns[column].Name)
		default:
			fields[i].preset, err = preset(field, names, prefix)
		}
		if err != nil {
			return nil, err
		}
	}
	if !matched {
		return nil, fault.New(fault.Invalid, "avro.schema: no field of the record %s matches a column", record.Name).
			Fix("Name its fields after the columns: %s.", strings.Join(names, ", "))
	}
	return fields, nil
}

func preset(field avro.SchemaField, columns []string, prefix string) ([]byte, error) {
	// A default in place of a column that was surely meant would lose its values unnoticed.
	if i := slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, field.Name) }); i >= 0 {
		return nil, fault.New(fault.Invalid, "avro.schema: the field %s%s differs from the column %s in letter case", prefix, field.Name, columns[i]).
			Fix(`Give the field "aliases": [%q], or rename the column with `+"`as`.", columns[i])
	}
	if !field.HasDefault {
		return nil, fault.New(fault.Invalid, "avro.schema: the field %s%s has neither a column nor a default", prefix, field.Name).
			Fix("Give it a default, or an alias that is one of the columns: %s.", strings.Join(columns, ", "))
	}
	// The library writes the default for a field that is missing.
	alone, err := (&avro.SchemaNode{Type: "record", Name: "outflow.Preset", Fields: []avro.SchemaField{field}}).Schema()
	if err != nil {
		return nil, err
	}
	return alone.Encode(object{})
}

// defined returns the type that a node names.
func defined(node *avro.SchemaNode) (*avro.SchemaNode, error) {
	if slices.Contains(strings.Fields("null boolean int long float double bytes string record enum array map fixed union"), node.Type) {
		return node, nil
	}
	schema, err := node.Schema()
	if err != nil {
		return nil, err
	}
	return schema.Root(), nil
}

type branch struct {
	tag    []byte // the branch's number, if it is one of a union
	encode valueEncoder
}

// resolveCell writes a value as the first branch that holds it, the column's own type before others.
func resolveCell(t batch.Type, node *avro.SchemaNode, place string) (cellEncoder, error) {
	choices := []avro.SchemaNode{*node}
	if node.Type == "union" {
		choices = node.Branches
	}
	var null []byte
	var branches []branch
	var types []string
	var inner error
	for i := range choices {
		choice, err := defined(&choices[i])
		if err != nil {
			return nil, err
		}
		tag := []byte{}
		if node.Type == "union" {
			tag = binary.AppendVarint(tag, int64(i))
		}
		types = append(types, describe(choice))
		encode, err := resolveValue(t, choice, place)
		switch inner = cmp.Or(inner, err); {
		case choice.Type == "null":
			null = tag
		case encode == nil:
		case !t.Nested() && natural[t.Kind].base == choice.Type:
			branches = slices.Insert(branches, 0, branch{tag, encode})
		default:
			branches = append(branches, branch{tag, encode})
		}
	}
	wanted := strings.Join(types, " or ")
	if len(branches) == 0 {
		return nil, cmp.Or(inner, error(fault.New(fault.Invalid, "avro.schema: column %s is %s, which cannot be written as %s", place, t, wanted).
			Fix("Change the field's type, or the column's with `type:`.")))
	}
	return func(out []byte, c *batch.Cells) ([]byte, error) {
		number, bytes, present := c.Next()
		if !present && null == nil {
			return nil, fault.New(fault.Failed, "column %s has a NULL, and its Avro type is %s", place, wanted).Fix(`Make the type a union with "null".`)
		}
		if !present {
			return append(out, null...), nil
		}
		for _, b := range branches {
			if longer, err := b.encode(append(out, b.tag...), c, number, bytes); err == nil || !errors.Is(err, errUnfit) {
				return longer, err
			}
		}
		return nil, fault.New(fault.Failed, "column %s has the value %.60q, which %s does not hold exactly", place, t.Format(number, bytes), wanted).
			Fix("Widen the field's type in `avro.schema`.")
	}, nil
}

func describe(node *avro.SchemaNode) string {
	if node.LogicalType == "decimal" {
		return fmt.Sprintf("decimal(%d,%d)", node.Precision, node.Scale)
	}
	return cmp.Or(node.LogicalType, strings.TrimSpace(node.Type+" "+node.Name))
}

// resolveValue returns nil if no value of the type can be written as the node.
func resolveValue(t batch.Type, node *avro.SchemaNode, place string) (valueEncoder, error) {
	var entry cellEncoder // takes the cells of one member from the column's children
	var err error
	switch {
	case !t.Nested():
		return scalar(t, node), nil
	case t.Kind == batch.Struct && node.Type == "record":
		if entry, err = resolveMembers(t, node, place); err != nil {
			return nil, err
		}
		return func(out []byte, c *batch.Cells, _ int64, _ []byte) ([]byte, error) { return entry(out, c) }, nil
	case t.Kind == batch.Struct && node.Type == "map":
		return resolveAsMap(t, node.Values, place)
	case t.Kind == batch.List && node.Type == "array":
		var item cellEncoder
		item, err = resolveCell(t.Fields[0].Type, node.Items, place+"[]")
		entry = func(out []byte, c *batch.Cells) ([]byte, error) { return item(out, c.Child(0)) }
	case t.Kind == batch.Map && node.Type == "map" && t.Fields[0].Type.Kind == batch.Text:
		var value cellEncoder
		value, err = resolveCell(t.Fields[1].Type, node.Values, place+"[]")
		entry = func(out []byte, c *batch.Cells) ([]byte, error) {
			_, key, _ := c.Child(0).Next()
			return value(appendBytes(out, key), c.Child(1))
		}
	case t.Kind == batch.Map && node.Type == "array":
		var items *avro.SchemaNode
		if items, err = defined(node.Items); err == nil && items.Type == "record" {
			entry, err = resolveMembers(t, items, place)
		}
	}
	if entry == nil || err != nil {
		return nil, err
	}
	return func(out []byte, c *batch.Cells, count int64, _ []byte) (_ []byte, err error) {
		if count > 0 {
			out = binary.AppendVarint(out, count)
		}
		for range count {
			if out, err = entry(out, c); err != nil {
				return nil, err
			}
		}
		return append(out, 0), nil
	}, nil
}

func resolveMembers(t batch.Type, record *avro.SchemaNode, place string) (cellEncoder, error) {
	fields, err := resolveRecord(t.Fields, record, place+".")
	return func(out []byte, c *batch.Cells) ([]byte, error) { return fields.encode(out, c.Child) }, err
}

// resolveAsMap serves objects read from JSON or XML, which arrive as structs. A member that is NULL has no entry.
func resolveAsMap(t batch.Type, values *avro.SchemaNode, place string) (valueEncoder, error) {
	members := make([]cellEncoder, len(t.Fields))
	for i, field := range t.Fields {
		var err error
		if members[i], err = resolveCell(field.Type, values, place+"."+field.Name); err != nil {
			return nil, err
		}
	}
	return func(out []byte, c *batch.Cells, _ int64, _ []byte) (_ []byte, err error) {
		for i, member := range members {
			ahead := *c.Child(i)
			if _, _, present := ahead.Next(); !present {
				c.Child(i).Next()
			} else if out, err = member(appendBytes(binary.AppendVarint(out, 1), []byte(t.Fields[i].Name)), c.Child(i)); err != nil {
				return nil, err
			}
		}
		return append(out, 0), nil
	}, nil
}
