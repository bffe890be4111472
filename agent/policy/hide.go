package policy

import (
	"slices"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// Hidden is what the hide rules come to in one catalog. Names are compared without regard to
// letter case, which can only hide more.
type Hidden struct {
	columns map[column]bool
	blocked map[spec.Name]error
	known   map[spec.Name]bool // nil if nothing is hidden
}

type column struct {
	table spec.Name
	name  string
}

func fold(n spec.Name) spec.Name {
	return spec.Name{Schema: spec.Fold(n.Schema), Table: spec.Fold(n.Table)}
}

// Hidden applies the hide rules to a snapshot's catalog, and follows them to all that is made from a hidden column.
func (p *Policy) Hidden(lineage func() (*source.Lineage, error)) (*Hidden, error) {
	h := &Hidden{columns: map[column]bool{}, blocked: map[spec.Name]error{}}
	if len(p.hide) == 0 {
		return h, nil
	}
	catalog, err := lineage()
	if err != nil {
		return nil, err
	}
	h.known = map[spec.Name]bool{}
	for table := range catalog.Columns {
		h.known[fold(table)] = true
	}
	for _, r := range p.hide {
		h.apply(r, catalog.Columns)
	}
	for _, table := range catalog.Opaque {
		h.blocked[fold(table)] = fault.New(fault.Denied, "the connection hides columns, and the agent cannot tell whether %s shows one of them", table).
			Fix("It calls a function, reads from elsewhere, or has a definition that the login may not see (on MySQL, grant SHOW VIEW). " +
				"Copy its tables instead, or use a connection without `hide`.")
	}
	for spreading := true; spreading; {
		spreading = false
		for _, flow := range catalog.Flows {
			spreading = h.spread(flow) || spreading
		}
	}
	return h, nil
}

// apply blocks what a rule may have been meant for if it matches nothing, since something may have been
// renamed: the tables that it names or, if there are none, those that have such a column or are named like it.
func (h *Hidden) apply(r rule, catalog map[spec.Name][]string) {
	var named, likely []spec.Name
	matched := false
	for table, columns := range catalog {
		if !r.table.MatchFold(table) {
			wholeTable := r.table.Schema == nil && r.table.Table.MatchFold(table.Schema) && r.column.MatchFold(table.Table)
			if wholeTable || slices.ContainsFunc(columns, r.column.MatchFold) {
				likely = append(likely, table)
			}
			continue
		}
		named = append(named, table)
		for _, name := range columns {
			if r.column.MatchFold(name) {
				h.columns[column{fold(table), spec.Fold(name)}], matched = true, true
			}
		}
	}
	if matched {
		return
	}
	if len(named) == 0 {
		named = likely
	}
	for _, table := range named {
		h.blocked[fold(table)] = fault.New(fault.Denied, "the hide rule `%s` matches no column, so %s is blocked in case it was renamed", r.text, table).
			Fix("Correct or remove the rule in agent.yaml. It names a column, as schema.table.column.")
	}
}

// spread reports whether the flow hid anything new.
func (h *Hidden) spread(flow source.Flow) bool {
	to, target := fold(flow.To), column{fold(flow.To), spec.Fold(flow.ToColumn)}
	if h.blocked[to] != nil || h.columns[target] {
		return false
	}
	if blocked := h.blocked[fold(flow.From)]; blocked != nil {
		h.blocked[to] = blocked
		return true
	}
	at := slices.IndexFunc(flow.Columns, func(name string) bool { return h.Column(flow.From, name) })
	switch {
	case at < 0:
		return false
	case flow.ToColumn != "":
		h.columns[target] = true
	default:
		h.blocked[to] = fault.New(fault.Denied, "%s reads the hidden column %s.%s", flow.To, flow.From, flow.Columns[at]).
			Fix("Copy its tables instead, or a view that does not use that column.")
	}
	return true
}

// Check fails if nothing of the table may leave.
func (h *Hidden) Check(table spec.Name) error {
	if err := h.blocked[fold(table)]; err != nil || h.known == nil || h.known[fold(table)] {
		return err
	}
	return fault.New(fault.Denied, "the connection hides columns, and the catalog does not say where those of %s come from", table)
}

// Column reports whether a column is hidden.
func (h *Hidden) Column(table spec.Name, name string) bool {
	return h.columns[column{fold(table), spec.Fold(name)}]
}
