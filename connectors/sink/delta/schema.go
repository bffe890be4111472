package delta

import (
	"encoding/json"
	"strings"

	"outflow/protocol/batch"
)

// originalName is the key, in a field's metadata, of the name that it had before we changed it.
const originalName = "outflow.originalName"

// dataType is Delta's JSON for a nested type. A primitive type is a bare string.
type dataType struct {
	Type              string          `json:"type"`
	Fields            []field         `json:"fields,omitempty"`
	ElementType       json.RawMessage `json:"elementType,omitempty"`
	ContainsNull      bool            `json:"containsNull,omitempty"`
	KeyType           json.RawMessage `json:"keyType,omitempty"`
	ValueType         json.RawMessage `json:"valueType,omitempty"`
	ValueContainsNull bool            `json:"valueContainsNull,omitempty"`
}

type field struct {
	Name     string          `json:"name"`
	Type     json.RawMessage `json:"type"`
	Nullable bool            `json:"nullable"`
	Metadata map[string]any  `json:"metadata"`
}

// primitiveNames has the kinds that Delta names otherwise than we do. batch.ParseType knows both names.
var primitiveNames = map[batch.Kind]string{
	batch.Int8: "byte", batch.Int16: "short", batch.Int32: "integer", batch.Int64: "long",
	batch.Float32: "float", batch.Float64: "double", batch.Text: "string",
}

func encodeSchema(schema batch.Schema) string {
	return string(encodeType(batch.Type{Kind: batch.Struct, Fields: schema}))
}

func encodeType(t batch.Type) json.RawMessage {
	var value any = t.String()
	switch t.Kind {
	case batch.List:
		value = dataType{Type: "array", ElementType: encodeType(t.Fields[0].Type), ContainsNull: true}
	case batch.Map:
		value = dataType{Type: "map", KeyType: encodeType(t.Fields[0].Type), ValueType: encodeType(t.Fields[1].Type), ValueContainsNull: true}
	case batch.Struct:
		members := dataType{Type: "struct"}
		for _, member := range t.Fields {
			f := field{Name: member.Name, Type: encodeType(member.Type), Nullable: true, Metadata: map[string]any{}}
			if member.Original != "" {
				f.Metadata[originalName] = member.Original
			}
			members.Fields = append(members.Fields, f)
		}
		value = members
	default:
		if name, differs := primitiveNames[t.Kind]; differs {
			value = name
		}
	}
	encoded, _ := json.Marshal(value) // strings and booleans always encode
	return encoded
}

// decodeSchema also reports whether the schema promises anything that we do not check, such as NOT NULL.
func decodeSchema(text string) (schema batch.Schema, constrained bool, err error) {
	var d schemaDecoder
	t := d.decode(json.RawMessage(text))
	if d.unknown != "" || t.Kind != batch.Struct {
		return nil, false, unsupported("the type %.80s", d.unknown)
	}
	return t.Fields, d.constrained, nil
}

type schemaDecoder struct {
	constrained bool
	unknown     string
}

func (d *schemaDecoder) decode(raw json.RawMessage) batch.Type {
	var nested dataType
	if name, primitive := strings.CutPrefix(string(raw), `"`); primitive {
		if t, err := batch.ParseType(strings.TrimSuffix(name, `"`)); err == nil {
			return t
		}
	}
	_ = json.Unmarshal(raw, &nested) // leaves the type empty, which is unknown
	switch nested.Type {
	case "array":
		d.constrained = d.constrained || !nested.ContainsNull
		return batch.ListOf(d.decode(nested.ElementType))
	case "map":
		d.constrained = d.constrained || !nested.ValueContainsNull
		return batch.MapOf(d.decode(nested.KeyType), d.decode(nested.ValueType))
	case "struct":
		t := batch.Of(batch.Struct)
		for _, f := range nested.Fields {
			d.constrained = d.constrained || !f.Nullable || f.Metadata["delta.invariants"] != nil
			original, _ := f.Metadata[originalName].(string)
			t.Fields = append(t.Fields, batch.Field{Name: f.Name, Type: d.decode(f.Type), Original: original})
		}
		return t
	}
	d.unknown = string(raw)
	return batch.Type{}
}
