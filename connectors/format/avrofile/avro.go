// Package avrofile reads Avro container files.
package avrofile

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"outflow/connectors/format/record"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// Reader is a record.Reader of a file's records.
type Reader struct {
	file    *container
	schema  *avro.Schema
	direct  []shortcut // for each column, or nil
	block   []byte     // the records that remain of it
	left    int64
	text    []byte // of the values in hand that are not in the block
	columns batch.Schema
	whole   bool // the file holds plain values, which make one column
	count   int64
	values  []record.Value
}

// Open starts on a file. If schema is not empty, records are resolved to it by Avro's rules.
func Open(r io.Reader, schema string) (*Reader, *record.Source, error) {
	var wanted *avro.Schema
	if schema != "" {
		var err error
		if wanted, err = avro.Parse(schema); err != nil {
			return nil, nil, fault.New(fault.Invalid, "read.schema: %w", err).Fix("Give the text of an .avsc file.")
		}
	}
	file, err := openContainer(r)
	if err != nil {
		return nil, nil, err
	}
	written, err := avro.Parse(file.meta["avro.schema"])
	if err != nil {
		return nil, nil, fmt.Errorf("its schema is not valid: %s", err.Error())
	}
	node := cmp.Or(wanted, written).Root()
	root := (&translator{named: map[string]batch.Type{}}).translate(node, "")
	if size(root, mostFields) > mostFields {
		return nil, nil, fault.New(fault.Failed, "the schema has more than the limit of %d fields", mostFields).Fix("Choose some with `read.schema`.")
	}
	reader := &Reader{file: file, schema: written, columns: root.Fields, whole: root.Kind != batch.Struct}
	if reader.whole {
		reader.columns = batch.Schema{{Name: record.Content, Type: root}}
	}
	if wanted == nil {
		reader.direct = reader.shortcuts(node)
	} else if reader.schema, err = avro.Resolve(written, wanted); err != nil {
		return nil, nil, fault.New(fault.Failed, "the file's schema does not resolve to `read.schema`: %w", err).
			Fix("Give a field that the file lacks a default, and one that was renamed an alias.")
	}
	reader.values = make([]record.Value, len(reader.columns))
	return reader, &record.Source{Reader: reader, Columns: reader.columns, Unit: "record"}, file.chooseCodec()
}

// Close releases the decompressor.
func (r *Reader) Close() {
	if r.file.codec != nil {
		_ = r.file.codec.Close()
	}
}

// Line implements record.Reader.
func (r *Reader) Line() int64 { return r.count }

// Next implements record.Reader.
func (r *Reader) Next() (_ []record.Value, err error) {
	for r.count++; r.left == 0; {
		if r.left, err = r.file.next(); err == nil && r.left > 0 {
			r.block, err = r.file.expand()
		}
		if err != nil {
			return nil, err
		} else if r.left > int64(len(r.block))+mostEmpty {
			return nil, errBlock
		}
	}
	rest, ok := r.block, r.direct != nil
	r.text = r.text[:0]
	for i := 0; ok && i < len(r.direct); i++ {
		rest, ok = r.direct[i](rest, &r.values[i])
	}
	if !ok {
		if rest, err = r.decode(); err != nil {
			return nil, fmt.Errorf("a record cannot be decoded: %s", err.Error()) // its io.EOF is not the end of the rows
		}
	}
	if r.block, r.left = rest, r.left-1; r.left == 0 && len(rest) > 0 {
		return nil, errBlock
	}
	return r.values, nil
}

// decode has the library read a whole record.
func (r *Reader) decode() (rest []byte, err error) {
	var datum any
	rest, err = r.schema.Decode(r.block, &datum)
	members, _ := datum.(map[string]any)
	for i, column := range r.columns {
		if !r.whole {
			datum = members[column.Name]
		}
		r.values[i] = valueOf(datum, column.Type)
	}
	return rest, err
}

// valueOf converts a decoded value. Its type is Text inside a union of several types, and where a record contains itself.
func valueOf(datum any, of batch.Type) record.Value {
	switch datum := datum.(type) {
	case nil:
		return record.Value{}
	case bool:
		return record.Boolean(datum)
	case int32:
		return record.Number(batch.Int32, int64(datum))
	case int64:
		return record.Number(batch.Int64, datum)
	case float32:
		return record.Float32(datum)
	case float64:
		return record.Float64(datum)
	case string:
		return record.Bytes(batch.Text, []byte(datum))
	case []byte:
		if of.Kind == batch.Text {
			return record.Written(batch.Of(batch.Binary).Format(0, datum))
		}
		return record.Bytes(batch.Binary, datum)
	case [16]byte:
		return record.Written(uuid.UUID(datum).String())
	case *big.Rat:
		decimals, _ := datum.FloatPrec()
		return record.Written(datum.FloatString(max(decimals, of.Scale)))
	case time.Duration:
		return record.Clock(datum)
	case time.Time:
		switch of.Kind {
		case batch.Date:
			return record.Number(batch.Date, datum.Unix()/86400)
		case batch.TimestampNTZ:
			return record.Moment(of.Kind, datum)
		}
		return record.Moment(batch.Timestamp, datum)
	case []any:
		v := record.Value{Kind: record.List, Members: make([]record.Value, len(datum))}
		for i, element := range datum {
			v.Members[i] = valueOf(element, partOf(of, ""))
		}
		return v
	case map[string]any:
		v := record.Value{Kind: record.Object, Members: make([]record.Value, len(datum))}
		for i, name := range slices.Sorted(maps.Keys(datum)) {
			v.Members[i] = valueOf(datum[name], partOf(of, name))
			v.Members[i].Name = name
		}
		return v
	}
	return record.Written(fmt.Sprint(datum)) // a duration
}

// partOf returns the type of a member, an element or a map's value.
func partOf(of batch.Type, name string) batch.Type {
	for i, field := range of.Fields {
		if of.Kind == batch.Struct && field.Name == name || of.Kind != batch.Struct && i == len(of.Fields)-1 {
			return field.Type
		}
	}
	return batch.Of(batch.Text)
}

// mostFields bounds a schema, which can double with each use of a named type.
const mostFields = 50_000

// size counts a type's parts, but not far beyond most.
func size(of batch.Type, most int) int {
	count := 1
	for i := 0; i < len(of.Fields) && count <= most; i++ {
		count += size(of.Fields[i].Type, most-count)
	}
	return count
}

var kinds = map[string]batch.Kind{
	"boolean": batch.Boolean, "int": batch.Int32, "long": batch.Int64, "float": batch.Float32, "double": batch.Float64,
	"bytes": batch.Binary, "fixed": batch.Binary, "string": batch.Text, "enum": batch.Text, "null": batch.Text,

	"int date": batch.Date, "int time-millis": batch.Text, "long time-micros": batch.Text, "fixed uuid": batch.Text, "fixed duration": batch.Text,
	"long timestamp-millis": batch.Timestamp, "long timestamp-micros": batch.Timestamp, "long timestamp-nanos": batch.Timestamp,
	"long local-timestamp-millis": batch.TimestampNTZ, "long local-timestamp-micros": batch.TimestampNTZ, "long local-timestamp-nanos": batch.TimestampNTZ,
	"bytes big-decimal": batch.Text,
}

// translator finds the types that Avro's land as.
type translator struct{ named map[string]batch.Type }

func (t *translator) translate(node *avro.SchemaNode, namespace string) batch.Type {
	name := node.Name
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	} else if name != "" {
		namespace = cmp.Or(node.Namespace, namespace)
	}
	of := batch.Of(cmp.Or(kinds[node.Type+" "+node.LogicalType], kinds[node.Type], batch.Text))
	switch {
	case node.LogicalType == "decimal" && of.Kind == batch.Binary:
		of = batch.DecimalOf(node.Precision, node.Scale)
	case node.Type == "array":
		of = batch.ListOf(t.translate(node.Items, namespace))
	case node.Type == "map":
		of = batch.MapOf(batch.Of(batch.Text), t.translate(node.Values, namespace))
	case len(node.Fields) > 0:
		of.Kind = batch.Struct
		for _, field := range node.Fields {
			of.Fields = append(of.Fields, batch.Field{Name: field.Name, Type: t.translate(&field.Type, namespace)})
		}
	case len(node.Branches) > 0:
		var branches []batch.Type
		for _, branch := range node.Branches {
			if branch.Type != "null" {
				branches = append(branches, t.translate(&branch, namespace))
			}
		}
		if len(branches) == 1 {
			of = branches[0]
		}
	case kinds[node.Type] == "":
		for _, reference := range []string{namespace + "." + node.Type, node.Type, "." + node.Type} {
			if known, ok := t.named[reference]; ok {
				return known
			}
		}
	}
	if name != "" {
		t.named[namespace+"."+name] = of
	}
	return of
}
