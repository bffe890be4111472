package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"outflow/protocol/api"
)

// auditID returns what the ids of entries from that time on start with, or exceed.
func auditID(micros int64) string { return fmt.Sprintf("%017d", micros) }

// Audit adds an entry, and returns its id.
func (s *Store) Audit(ctx context.Context, e api.AuditEntry) (id string, err error) {
	err = s.change(ctx, func(t *tx) {
		id = auditID(t.now) + strings.ToLower(rand.Text()[:6])
		t.exec("INSERT INTO audit (id, at, actor, role, via, address, action, target, detail, outcome) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
			id, t.now, e.Actor, string(e.Role), e.Via, e.Address, e.Action, e.Target, e.Detail, e.Outcome)
	})
	return id, err
}

// SettleAudit says how an entry that was started came out.
func (s *Store) SettleAudit(ctx context.Context, id, outcome, detail string) error {
	return s.change(ctx, func(t *tx) {
		t.exec("UPDATE audit SET outcome = $1, detail = $2 WHERE id = $3 AND outcome = 'started'", outcome, detail, id)
	})
}

// AuditEntries returns a page of the audit log, newest first.
func (s *Store) AuditEntries(ctx context.Context, filter api.AuditFilter) ([]api.AuditEntry, error) {
	where, args := "1 = 1", []any{filter.Limit}
	for _, condition := range [][2]string{{"actor =", filter.Actor}, {"action =", filter.Action}, {"outcome =", filter.Outcome}, {"id <", filter.Before}} {
		if condition[1] != "" {
			args = append(args, condition[1])
			where += fmt.Sprintf(" AND %s $%d", condition[0], len(args))
		}
	}
	entries := []api.AuditEntry{}
	err := s.look(ctx, func(t *tx) {
		var e api.AuditEntry
		var at int64
		t.each("SELECT id, at, actor, role, via, address, action, target, detail, outcome FROM audit WHERE "+where+" ORDER BY id DESC LIMIT $1", args,
			[]any{&e.ID, &at, &e.Actor, &e.Role, &e.Via, &e.Address, &e.Action, &e.Target, &e.Detail, &e.Outcome}, func() {
				e.At = moment(at)
				entries = append(entries, e)
			})
	})
	return entries, err
}

// Strangers counts the entries of the last while whose caller had no role, from one address and by one way in.
func (s *Store) Strangers(ctx context.Context, address, via string, while time.Duration) (count int, err error) {
	err = s.look(ctx, func(t *tx) {
		t.one("SELECT count(*) FROM audit WHERE outcome = 'refused' AND id > $1 AND role = '' AND address = $2 AND via = $3",
			[]any{auditID(t.now - while.Microseconds()), address, via}, &count)
	})
	return count, err
}
