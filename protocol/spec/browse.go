package spec

import (
	"strings"

	"outflow/internal/fault"
)

const (
	// MaxAdvised bounds the tables of one request for advice.
	MaxAdvised = 50
	maxSearch  = 1000
)

// Browse asks for one page of the tables or files that a connection offers.
type Browse struct {
	Tables
	// Search is words that a name must all hold, in any letter case.
	Search string `json:"search,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Limit  int    `json:"limit"`
}

// Finder returns a test for the names that the search wants.
func (b *Browse) Finder() func(name string) bool {
	words := strings.Fields(Fold(b.Search))
	return func(name string) bool {
		name = Fold(name)
		for _, word := range words {
			if !strings.Contains(name, word) {
				return false
			}
		}
		return true
	}
}

func (b *Browse) validate() error {
	switch {
	case b.Limit < 1 || b.Limit > MaxTables || b.Offset < 0:
		return fault.New(fault.Invalid, "a page cannot have %d names from number %d on", b.Limit, b.Offset).Fix("Give a limit of 1 to %d, and an offset of 0 or more.", MaxTables)
	case len(b.Search) > maxSearch:
		return fault.New(fault.Invalid, "the search is longer than %d bytes", maxSearch).Fix("Give a part of a name.")
	}
	return b.Tables.validate()
}

// Advise asks how some tables of a database can be copied. The answer holds no value of any row.
type Advise struct {
	From   From     `json:"from"`
	Tables []string `json:"tables,omitempty"`
	// Capture also asks whether their changes can be captured.
	Capture bool `json:"capture,omitempty"`
}

func (a *Advise) validate() error {
	if len(a.Tables) > MaxAdvised {
		return fault.New(fault.Invalid, "advice is asked for %d tables", len(a.Tables)).Fix("Ask for at most %d at a time.", MaxAdvised)
	}
	for _, name := range a.Tables {
		if pattern, err := ParsePattern(name); err != nil {
			return err
		} else if pattern.Wild() {
			return fault.New(fault.Invalid, "advice is for single tables, and %s is a pattern", name).Fix("Name each table in full.")
		}
	}
	return a.From.Validate()
}
