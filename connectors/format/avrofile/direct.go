package avrofile

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/avro"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// shortcut decodes one field without the library's maps and boxes. It returns what follows the field,
// or false if anything is amiss, for the library to say what.
type shortcut func(data []byte, v *record.Value) (rest []byte, ok bool)

// mostDelegated bounds the fields whose schemas are parsed again, each with all that it refers to.
const mostDelegated = 100

// shortcuts returns one for each field of a record, or nil.
func (r *Reader) shortcuts(root *avro.SchemaNode) (all []shortcut) {
	delegated := 0
	for i := range root.Fields {
		node, of := &root.Fields[i].Type, r.columns[i].Type
		decode := r.scalar(node, of)
		if decode == nil {
			schema, err := node.Schema()
			if delegated++; err != nil || delegated > mostDelegated {
				return nil
			}
			decode = func(data []byte, v *record.Value) ([]byte, bool) {
				var datum any
				rest, err := schema.Decode(data, &datum)
				*v = valueOf(datum, of)
				return rest, err == nil
			}
		}
		all = append(all, decode)
	}
	return all
}

func long(data []byte) (n int64, rest []byte, ok bool) {
	zigzag, size := binary.Uvarint(data)
	return int64(zigzag>>1) ^ -int64(zigzag&1), data[max(size, 0):], size > 0
}

// sized returns a value of the size, or if that is -1 of the size that precedes it.
func sized(data []byte, size int64) (value, rest []byte, ok bool) {
	if ok = true; size < 0 {
		size, data, ok = long(data)
	}
	if !ok || uint64(size) > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}

// scalar returns nil for a type that has no shortcut.
func (r *Reader) scalar(node *avro.SchemaNode, of batch.Type) shortcut {
	typed, size := record.Number(of.Kind, 0).Type, int64(-1)
	switch node.Type + " " + node.LogicalType {
	case "union ":
		return r.nullable(node.Branches, of)
	case "int ", "int date", "long ", "long timestamp-micros", "long local-timestamp-micros":
		wide := node.Type == "long"
		return func(data []byte, v *record.Value) ([]byte, bool) {
			n, rest, ok := long(data)
			v.Kind, v.Type, v.Number, v.Text = record.Typed, typed, n, nil
			return rest, ok && (wide || n == int64(int32(n)))
		}
	case "long timestamp-millis", "long local-timestamp-millis":
		return func(data []byte, v *record.Value) ([]byte, bool) {
			n, rest, ok := long(data)
			*v = record.Moment(of.Kind, time.UnixMilli(n))
			return rest, ok
		}
	case "boolean ", "float ", "double ":
		size = map[string]int64{"boolean": 1, "float": 4, "double": 8}[node.Type]
		return func(data []byte, v *record.Value) ([]byte, bool) {
			var word [8]byte
			value, rest, ok := sized(data, size)
			copy(word[:], value)
			v.Kind, v.Type, v.Number, v.Text = record.Typed, typed, int64(binary.LittleEndian.Uint64(word[:])), nil
			return rest, ok && (size > 1 || word[0] <= 1)
		}
	case "fixed decimal":
		size = int64(node.Size)
		fallthrough
	case "bytes decimal":
		if of.Kind != batch.Decimal {
			return nil
		}
		return func(data []byte, v *record.Value) ([]byte, bool) {
			value, rest, ok := sized(data, size)
			if ok = ok && len(value) > 0 && len(value) <= 2*batch.WideSize; ok {
				*v = record.Decimal(&r.text, 0, value, of.Scale)
			}
			return rest, ok
		}
	case "string ", "bytes ":
		return func(data []byte, v *record.Value) ([]byte, bool) {
			value, rest, ok := sized(data, size)
			v.Kind, v.Type, v.Text = record.Typed, typed, value
			return rest, ok
		}
	}
	return nil
}

func (r *Reader) nullable(branches []avro.SchemaNode, of batch.Type) shortcut {
	null := slices.IndexFunc(branches, func(branch avro.SchemaNode) bool { return branch.Type == "null" })
	if null < 0 || len(branches) != 2 {
		return nil
	}
	other, nullTag := r.scalar(&branches[1-null], of), byte(2*null)
	if other == nil {
		return nil
	}
	return func(data []byte, v *record.Value) ([]byte, bool) {
		switch {
		case len(data) == 0 || data[0]&^2 != 0:
			return nil, false
		case data[0] == nullTag:
			*v = record.Value{}
			return data[1:], true
		}
		return other(data[1:], v)
	}
}
