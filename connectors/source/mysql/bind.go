package mysql

import (
	"fmt"

	"outflow/connectors/source"
	"outflow/protocol/spec"
)

var _ source.Binder = (*database)(nil)

func (*database) Bind(statement spec.Statement) string {
	return source.Spelling{
		Quote: quote, True: "TRUE", False: "FALSE",
		Text: inHex,
		Time: func(utc string) string { return "TIMESTAMP '" + utc + "'" },
	}.Bind(statement)
}

// inHex returns text as a literal that means the same under every sql_mode.
func inHex(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
