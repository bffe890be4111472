// Package jsonvalue reads JSON without passing its numbers through a float, and walks what has no type.
package jsonvalue

import (
	"bytes"
	"encoding/json"
)

// Decode reads the first value in data. Where into has no type for a number, it gets a json.Number.
func Decode(data []byte, into any) error { return decoder(data).Decode(into) }

// DecodeStrict is Decode that refuses unknown keys.
func DecodeStrict(data []byte, into any) error {
	d := decoder(data)
	d.DisallowUnknownFields()
	return d.Decode(into)
}

func decoder(data []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d
}

// MapTexts returns a copy of a decoded value with each key and each text changed.
func MapTexts(value any, key func(string) string, text func(string) any) any {
	switch value := value.(type) {
	case string:
		return text(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = MapTexts(item, key, text)
		}
		return items
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			members[key(name)] = MapTexts(member, key, text)
		}
		return members
	}
	return value
}
