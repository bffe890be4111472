// Package policy decides what may leave the site. It judges tables and columns as the catalog has them,
// never by how a request spells them.
package policy

import (
	"fmt"
	"slices"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// Policy is one connection's rules. It is immutable.
type Policy struct {
	allow   []spec.Pattern // nil allows all but the system's catalogs
	hide    []rule
	queries bool
	paths   []spec.Paths // a share's allow; nil allows all
}

type rule struct {
	text   string
	table  spec.Pattern
	column spec.Glob
}

// New checks the rules. A nil allow differs from an empty one, which allows nothing.
func New(allow, hide []string, queries bool) (*Policy, error) {
	if queries && (allow != nil || len(hide) > 0) {
		return nil, fault.New(fault.Invalid, "`queries: true` cannot stand beside `allow` or `hide`, because a query could read past them").
			Fix("Remove one or the other, or limit the login's own privileges instead.")
	}
	p := &Policy{queries: queries}
	if allow != nil {
		p.allow = []spec.Pattern{}
	}
	for _, text := range allow {
		pattern, err := spec.ParsePattern(text)
		if err != nil {
			return nil, fmt.Errorf("allow: %w", err)
		}
		p.allow = append(p.allow, pattern)
	}
	for _, text := range hide {
		table, column, err := spec.ParseColumnPattern(text)
		if err != nil {
			return nil, fmt.Errorf("hide: %w", err)
		}
		p.hide = append(p.hide, rule{text, table, column})
	}
	return p, nil
}

// CheckQuery fails unless requests may carry their own SQL.
func (p *Policy) CheckQuery() error {
	if p.queries {
		return nil
	}
	return fault.New(fault.Denied, "this connection does not allow queries").
		Fix("Name a table or view instead, or have the site set `queries: true` on the connection in agent.yaml.")
}

// Restricted reports whether the connection has an allow list.
func (p *Policy) Restricted() bool { return p.allow != nil || p.paths != nil }

// Allows reports whether the table may be read.
func (p *Policy) Allows(table source.Table) bool {
	switch table.Kind {
	case source.File:
		return p.AllowsFile(table.Name.Table)
	case source.Folder:
		return p.AllowsIn(table.Name.Table)
	}
	if table.System && len(p.hide) > 0 { // planner statistics hold samples of every column
		return false
	}
	if p.allow == nil {
		return !table.System
	}
	return slices.ContainsFunc(p.allow, func(pattern spec.Pattern) bool {
		switch {
		case !pattern.Match(table.Name):
			return false
		case table.System:
			return pattern.Schema != nil && !pattern.Schema.Wild() && (!table.OnPath || !pattern.Table.Wild())
		case pattern.Schema != nil:
			return true
		case pattern.Wild():
			return !table.Elsewhere
		}
		return table.OnPath
	})
}
