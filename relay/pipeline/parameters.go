package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/goccy/go-yaml"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
	"outflow/relay/expression"
)

// bind returns a value of the declared type for every parameter.
func bind(declared map[string]spec.Parameter, given map[string]any) (map[string]any, error) {
	if err := checkGiven(declared, slices.Sorted(maps.Keys(given))); err != nil {
		return nil, err
	}
	values := map[string]any{}
	for name, parameter := range declared {
		value := given[name]
		if value == nil {
			value = parameter.Default
		}
		var err error
		if values[name], err = convert(parameter, value); err != nil {
			return nil, fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	return values, nil
}

func checkGiven(declared map[string]spec.Parameter, given []string) error {
	names := expression.Fields(declared)
	for _, name := range given {
		if !slices.Contains(names, name) {
			return fault.New(fault.Invalid, "there is no parameter %.80q", name).Fix("%s", suggest.Hint(name, names))
		}
	}
	for _, name := range names {
		if declared[name].Default == nil && !slices.Contains(given, name) {
			return fault.New(fault.Invalid, "the parameter %s has no value", name).Fix("Give it with --param %s=VALUE or under `with`, or declare a default.", name)
		}
	}
	return nil
}

func typeOf(parameter spec.Parameter) string {
	if parameter.Type != "" {
		return parameter.Type
	}
	switch expression.Plain(parameter.Default).(type) {
	case int:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "list"
	case map[string]any:
		return "object"
	}
	return "text"
}

var examples = map[string]string{
	"text": "EU", "integer": "12", "number": "12.5", "boolean": "true", "time": "2027-01-31 or 2027-01-31T14:30:00Z", "list": "[a, b]", "object": "{a: 1}",
}

// convert takes a value of the parameter's type, or text that spells one.
func convert(parameter spec.Parameter, value any) (any, error) {
	kind, text := typeOf(parameter), expression.Show(expression.Plain(value))
	var converted any
	var err error
	switch {
	case value == nil:
	case kind == "text":
		converted = text
	case kind == "integer":
		converted, err = strconv.Atoi(text)
	case kind == "number":
		if err = (spec.Argument{Type: spec.NumberArgument, Text: text}).Validate(); err == nil {
			converted, err = strconv.ParseFloat(text, 64)
		}
	case kind == "boolean":
		converted, err = strconv.ParseBool(text)
	case kind == "time":
		converted = parseTime(text)
	default:
		converted = parseNested(text, kind == "list")
	}
	if err != nil || converted == nil {
		return nil, fault.New(fault.Invalid, "%.80q is not of the type %s", text, kind).Fix("Write a value like %s.", examples[kind])
	}
	return converted, nil
}

// parseTime takes a time without a zone for UTC. It returns nil for what is no time.
func parseTime(text string) any {
	moment, err := spec.ParseMoment("", text)
	if err != nil || text == "" {
		return nil
	}
	if _, offset := moment.Zone(); offset != 0 {
		return moment.In(time.FixedZone("", offset)) // never the relay's own zone, which Parse may choose
	}
	return moment.UTC()
}

func parseNested(text string, wantList bool) any {
	value, err := expression.Decode([]byte(text))
	if err != nil && yaml.Unmarshal([]byte(text), &value) != nil {
		return nil
	}
	_, isList := value.([]any)
	if _, isObject := value.(map[string]any); wantList && isList || !wantList && isObject {
		return expression.Plain(value)
	}
	return nil
}
