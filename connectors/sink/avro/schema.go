package avro

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/avro"

	"outflow/protocol/batch"
)

// forbids leaves what is not ASCII to validName, so that names in other scripts stay distinct.
func forbids(r rune) bool {
	return r < utf8.RuneSelf && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// validName writes ASCII punctuation as _ and other characters as _uXXXX, and puts _ before a leading digit.
func validName(name string) string {
	var valid strings.Builder
	if name == "" || '0' <= name[0] && name[0] <= '9' {
		valid.WriteByte('_')
	}
	for _, r := range name {
		switch {
		case forbids(r):
			valid.WriteByte('_')
		case r >= utf8.RuneSelf:
			fmt.Fprintf(&valid, "_u%04X", r)
		default:
			valid.WriteRune(r)
		}
	}
	return valid.String()
}

// fieldNames returns a valid name for each field, all different. One that is valid already is kept.
func fieldNames(fields []batch.Field) []string {
	names, taken := make([]string, len(fields)), map[string]bool{}
	for _, onlyValid := range []bool{true, false} {
		for i, field := range fields {
			valid := validName(field.Name)
			if names[i] != "" || onlyValid && (valid != field.Name || taken[valid]) {
				continue
			}
			names[i] = valid
			for n := 1; taken[names[i]]; n++ {
				names[i] = fmt.Sprintf("%s_%d", valid, n)
			}
			taken[names[i]] = true
		}
	}
	return names
}

// object is a piece of a schema's JSON.
type object = map[string]any

// schemaFor returns the schema that holds every value of the columns.
func schemaFor(columns batch.Schema) (*avro.Schema, error) {
	var records recordCount
	text, err := json.Marshal(records.record(columns, 0))
	if err != nil {
		return nil, err
	}
	return avro.Parse(string(text))
}

// recordCount numbers records, whose names must all differ.
type recordCount int

// record lets every field be NULL but for the first few.
func (n *recordCount) record(fields []batch.Field, required int) object {
	name := "Row"
	if *n++; *n > 1 {
		name = fmt.Sprint("Record", int(*n)-1)
	}
	members := make([]object, len(fields))
	for i, valid := range fieldNames(fields) {
		members[i] = object{"name": valid, "type": n.typeOf(fields[i].Type)}
		if i >= required {
			members[i]["type"], members[i]["default"] = []any{"null", members[i]["type"]}, nil
		}
		if valid != fields[i].Name {
			members[i]["doc"] = fields[i].Name
		}
	}
	return object{"type": "record", "name": name, "fields": members}
}

func (n *recordCount) typeOf(t batch.Type) any {
	switch {
	case t.Kind == batch.Struct:
		return n.record(t.Fields, 0)
	case t.Kind == batch.List:
		return object{"type": "array", "items": []any{"null", n.typeOf(t.Fields[0].Type)}}
	case t.Kind == batch.Map && t.Fields[0].Type.Kind == batch.Text:
		return object{"type": "map", "values": []any{"null", n.typeOf(t.Fields[1].Type)}}
	case t.Kind == batch.Map: // Avro's keys are strings
		return object{"type": "array", "items": n.record(t.Fields, 1)}
	case t.Kind == batch.Decimal:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case natural[t.Kind].logical != "":
		return object{"type": natural[t.Kind].base, "logicalType": natural[t.Kind].logical}
	}
	return natural[t.Kind].base
}

// natural is the Avro type that each kind is written as, unless a schema is supplied.
var natural = map[batch.Kind]struct{ base, logical string }{
	batch.Boolean: {"boolean", ""}, batch.Int8: {"int", ""}, batch.Int16: {"int", ""}, batch.Int32: {"int", ""}, batch.Int64: {"long", ""},
	batch.Float32: {"float", ""}, batch.Float64: {"double", ""}, batch.Decimal: {"bytes", "decimal"}, batch.Text: {"string", ""}, batch.Binary: {"bytes", ""},
	batch.Date: {"int", "date"}, batch.Timestamp: {"long", "timestamp-micros"}, batch.TimestampNTZ: {"long", "local-timestamp-micros"},
	batch.List: {"array", ""}, batch.Map: {"map", ""}, batch.Struct: {"record", ""},
}
