package console

import (
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
)

func (c *console) addAudit() { c.handle("GET /audit", "list-audit", c.audit) }

func (c *console) audit(r *request) (page, error) {
	filter := api.AuditFilter{Actor: strings.TrimSpace(r.query("actor")), Action: r.query("action"), Outcome: r.query("outcome"), Before: r.query("before"), Limit: pageSize + 1}
	entries, err := c.Store.AuditEntries(r.Context(), filter)
	var next string
	if len(entries) > pageSize {
		entries = entries[:pageSize]
		next = r.with("before", entries[pageSize-1].ID)
	}
	list := ui.Empty("No entry matches", "An actor is written like `token:ci` or `user:ada@example.com`.", ui.LinkButton("/audit", "Show all"))
	if len(entries) > 0 {
		list = ui.Table([]string{"Who and when", "What", "~From"}, entries, func(e api.AuditEntry) []g.Node { return auditCells(r, e) })
	}
	actions, outcomes := []ui.Option{{Label: "Any action"}}, []ui.Option{{Label: "Any outcome"}}
	for _, action := range access.Actions() {
		actions = append(actions, ui.Option{Value: string(action), Label: string(action)})
	}
	for _, outcome := range []string{"done", "failed", "refused", "started"} {
		outcomes = append(outcomes, ui.Option{Value: outcome, Label: ui.Capital(outcome)})
	}
	return page{
		title: "Audit log", section: "audit", lead: g.Text("Changes, previews, queries, sign-ins and refusals, from the console and the API."),
		body: g.Group{
			ui.Filters(ui.Search("actor", filter.Actor, "Actor, like token:ci"),
				ui.Select("action", filter.Action, actions, h.Aria("label", "Action")), ui.Select("outcome", filter.Outcome, outcomes, h.Aria("label", "Outcome"))),
			ui.Card("", nil, list, r.cursorPager("before", next)),
		},
	}, err
}

func auditCells(r *request, e api.AuditEntry) []g.Node {
	actor, outcome := ui.Muted("unknown"), ui.Badge(e.Outcome)
	if e.Via == "folder" {
		actor = ui.Muted("the data folder")
	} else if e.Actor != "" {
		actor = g.Group{ui.Link(r.with("actor", e.Actor, "before", ""), e.Actor), ui.Muted(" " + string(e.Role))}
	}
	if e.Outcome == "done" {
		outcome = ui.Tag(ui.Good, "Done")
	}
	return []g.Node{
		g.Group{actor, h.Small(h.Class("below"), ui.Time(e.At))},
		g.Group{ui.Row(h.Span(g.Text(e.Action)), outcome), ui.Below(e.Target), ui.Below(e.Detail)},
		g.Group{g.Text(e.Address), ui.Below(e.Via)},
	}
}
