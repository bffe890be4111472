package state

import (
	"context"
	"slices"

	"outflow/protocol/api"
)

// WrittenTables returns a page of the tables whose names hold a text, in order.
func (s *Store) WrittenTables(ctx context.Context, search string, offset, limit int) (page api.LakePage, err error) {
	const matching = ` FROM lineage WHERE lower(output) LIKE lower($1) ESCAPE '!'`
	pattern := containing(search)
	err = s.look(ctx, func(t *tx) {
		page.Tables = []api.WrittenTable{}
		t.one("SELECT count(DISTINCT output)"+matching, []any{pattern}, &page.Total)
		for _, body := range t.strings("SELECT body FROM lineage WHERE output IN (SELECT DISTINCT output"+matching+" ORDER BY output LIMIT $2 OFFSET $3) ORDER BY output",
			pattern, limit, offset) {
			var flow api.Flow
			if t.decode(body, &flow); len(page.Tables) == 0 || page.Tables[len(page.Tables)-1].Table != flow.Output {
				page.Tables = append(page.Tables, api.WrittenTable{Table: flow.Output})
			}
			table := &page.Tables[len(page.Tables)-1]
			table.Writers = append(table.Writers, flow)
		}
	})
	for _, table := range page.Tables {
		slices.SortFunc(table.Writers, func(a, b api.Flow) int { return b.At.Compare(a.At) })
	}
	return page, err
}
