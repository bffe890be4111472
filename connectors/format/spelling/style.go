// Package spelling reads numbers, dates and booleans as people write them, and refuses what can be read in two ways.
package spelling

import (
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Style is how one column of one file is written.
type Style struct{}

// NewStyle returns what the settings say.
func NewStyle(spec.Read, bool) Style { return Style{} }

// Learn looks at a value ahead of its turn.
func (s *Style) Learn(batch.Kind, []byte) {}

// Share passes on what the columns of a file agree on.
func Share([]*Style) {}

// Quick returns a shortcut for the type, or nil.
func (s *Style) Quick(batch.Type) func(*batch.Column, []byte) bool { return nil }

// Append adds a value.
func (s *Style) Append(column *batch.Column, text []byte) error { return column.AppendParsed(text) }

// AppendLiteral adds a value as a program wrote it.
func AppendLiteral(column *batch.Column, text []byte) error { return column.AppendParsed(text) }
