package duckdb

import (
	"fmt"
	"regexp"
	"strings"

	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// text returns an expression for any text. In hexadecimal, none of it means anything to DuckDB or to its command line.
func text(value string) string { return fmt.Sprintf("decode(from_hex('%x'))", value) }

// selecting returns a table expression for a statement. DuckDB's function takes one SELECT, and refuses all else.
func selecting(statement string) string { return "query(" + text(statement) + ")" }

var number = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// variables defines the arguments, since query() cannot bind any. Like a literal, a variable takes the type that its place asks for.
func variables(arguments []spec.Argument) (string, error) {
	var statements strings.Builder
	for i, argument := range arguments {
		value := text(argument.Text)
		switch argument.Type {
		case spec.NullArgument:
			value = "NULL"
		case spec.BooleanArgument:
			value += "::BOOLEAN"
		case spec.TimeArgument:
			value += "::TIMESTAMPTZ"
		case spec.NumberArgument:
			if value = argument.Text; !number.MatchString(value) {
				return "", fault.New(fault.Invalid, "an expression gave %.40q, which SQL cannot take as a number", value)
			}
		}
		fmt.Fprintf(&statements, "SET VARIABLE %s = %s;\n", spec.Variable(i), value)
	}
	return statements.String(), nil
}
