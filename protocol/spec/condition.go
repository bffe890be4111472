package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
	"outflow/internal/suggest"
)

// Condition compares a column with values. The values are data, never SQL.
type Condition struct {
	Column string `json:"column"`
	Op     string `json:"op" doc:"=, !=, <, <=, >, >=, like, not like, in, not in, is null or is not null."`
	Value  Values `json:"value,omitempty"`
}

// Values is one value or a list, each kept as written so that no number passes through a float.
type Values []string

// MaxValues bounds the list of one condition.
const MaxValues = 10_000

var operators = []string{"=", "!=", "<>", "<", "<=", ">", ">=", "like", "not like", "in", "not in", "is null", "is not null"}

// Operator returns the condition's operator in SQL, or "" if it is not one of ours.
func (c Condition) Operator() string {
	op := strings.ToLower(strings.Join(strings.Fields(c.Op), " "))
	if !slices.Contains(operators, op) {
		return ""
	}
	return strings.ToUpper(op)
}

func (c Condition) validate() error {
	if c.Column == "" {
		return fault.New(fault.Invalid, "a condition has no column").Fix(`Write it as {column: region, op: "=", value: EU}.`)
	}
	least, most := 1, 1
	switch c.Operator() {
	case "":
		return fault.New(fault.Invalid, "where %s: unknown op %q", c.Column, c.Op).Fix("%s", suggest.Hint(c.Op, operators))
	case "IN", "NOT IN":
		most = MaxValues
	case "IS NULL", "IS NOT NULL":
		least, most = 0, 0
	}
	if len(c.Value) < least || len(c.Value) > most {
		return fault.New(fault.Invalid, "where %s: `%s` cannot take %d values", c.Column, c.Op, len(c.Value)).
			Fix("`in` and `not in` take a list of 1 to %d, `is null` and `is not null` take none, and the others take one.", MaxValues)
	}
	if slices.ContainsFunc(c.Value, func(v string) bool { return strings.ContainsRune(v, 0) }) {
		return fault.New(fault.Invalid, "where %s: a value holds a NUL character", c.Column).Fix("Remove it.")
	}
	return nil
}

// UnmarshalJSON takes a string, a number, a boolean, or a list of them.
func (v *Values) UnmarshalJSON(data []byte) error {
	return v.UnmarshalYAML(func(into any) error { return jsonvalue.Decode(data, into) })
}

// UnmarshalYAML takes a scalar or a list of scalars.
func (v *Values) UnmarshalYAML(decode func(any) error) error {
	var decoded any
	if err := decode(&decoded); err != nil || decoded == nil {
		return err
	}
	items, isList := decoded.([]any)
	if !isList {
		items = []any{decoded}
	}
	for _, item := range items {
		switch item.(type) {
		case string, json.Number, bool:
			*v = append(*v, fmt.Sprint(item))
		default:
			return errors.New("a condition's value is text, a number, true or false, or a list of them; to match NULL use `op: is null`")
		}
	}
	return nil
}
