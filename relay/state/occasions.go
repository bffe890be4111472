package state

import (
	"context"
	"slices"

	"outflow/protocol/api"
)

// Occasions returns what the run, or the one that it is a step of, was started for. Unlike a run's id,
// they come out the same when a state that was restored from a backup starts it again.
func (s *Store) Occasions(ctx context.Context, run string) (occasions []string, err error) {
	err = s.look(ctx, func(t *tx) {
		root := run
		for parent := root; parent != "" && t.one("SELECT parent FROM runs WHERE id = $1", []any{parent}, &parent); {
			if parent != "" {
				root = parent
			}
		}
		var name, key, body string
		var origin struct {
			Occasions []string `json:"occasions"`
		}
		if t.one("SELECT name, idempotency, body FROM launches WHERE run = $1", []any{root}, &name, &key, &body) {
			t.decode(body, &origin)
		}
		switch occasions = origin.Occasions; {
		case len(occasions) > 0:
		case key != "":
			occasions = []string{"key " + name + " " + key}
		default:
			for t.one("SELECT id FROM runs WHERE retried_as = $1 AND retried_as <> ''", []any{root}, &root) { // a retry is the same start
			}
			occasions = []string{root}
		}
	})
	return occasions, err
}

// Wrote reports whether the state has a record of the run's writing where the table lands.
// To know the run is not enough: it may have been open in a backup.
func (s *Store) Wrote(ctx context.Context, run string, table *Table) (recorded bool, err error) {
	wrote := func(other *Table) bool {
		return other.Place() == table.Place() && (other.Status == api.Succeeded || other.Captures() && other.Landed.LastCommit != "")
	}
	err = s.look(ctx, func(t *tx) {
		// Runs of one job mostly number their tables alike, which saves reading thousands.
		recorded = slices.ContainsFunc(t.tables("run = $1 AND id = $2", run, table.ID), wrote) ||
			slices.ContainsFunc(t.tables("run = $1", run), wrote) || t.count("runs WHERE id = $1 AND pruned > 0", run) > 0
	})
	return recorded, err
}

// PassLease puts the next lease on the task beyond any that a later state, which is lost, may have given out.
func (s *Store) PassLease(ctx context.Context, lease Lease) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.check(lease); err != nil {
			return err
		}
		t.passLeases("id = $2", lease.Task)
		t.topics = append(t.topics, agentTopic(lease.Node.Agent))
		return nil
	})
}

// passLeases goes by the clock, so that a second restore of one backup does not repeat the first one's numbers.
func (t *tx) passLeases(condition string, args ...any) {
	t.exec("UPDATE tasks SET status = 'queued', lease = lease + $1 WHERE status <> 'done' AND "+condition, append([]any{t.now / 1e3}, args...)...)
}
