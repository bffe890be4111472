package state

import (
	"context"
	"database/sql"
)

// Queue takes the jobs that transactions leave for the background.
type Queue interface {
	// Enqueue asks, inside a transaction, that some relay drive a pipeline's run.
	Enqueue(ctx context.Context, tx *sql.Tx, run string) error
	// Wake is called after such a transaction has been committed.
	Wake()
}

func (t *tx) enqueue(run string) {
	if t.err == nil {
		t.err, t.enqueued = t.store.Queue.Enqueue(t.ctx, t.sql, run), true
	}
}

// Database returns the pool that the queue shares with the state.
func (s *Store) Database() *sql.DB { return s.writer }

// NeedsQueue reports whether there is a definition, or a run of one that has not ended.
func (s *Store) NeedsQueue(ctx context.Context) (needs bool, err error) {
	err = s.look(ctx, func(t *tx) {
		needs = len(t.strings("SELECT name FROM definitions LIMIT 1"))+len(t.strings("SELECT run FROM launches WHERE phase <> 'ended' LIMIT 1")) > 0
	})
	return needs, err
}

// ForgetDrivers ends all leases on pipeline runs. It is for a relay that starts, and has the database to itself.
func (s *Store) ForgetDrivers(ctx context.Context) error {
	return s.change(ctx, func(t *tx) {
		t.exec("UPDATE launches SET expires_at = 0 WHERE phase <> 'ended'")
	})
}

// EnqueueOrphans finds a driver for each pipeline run whose lease has expired.
func (s *Store) EnqueueOrphans(ctx context.Context) error {
	return s.change(ctx, func(t *tx) {
		for _, run := range t.strings(`SELECT run FROM launches JOIN runs ON id = run
				WHERE phase <> 'ended' AND phase = 'open' AND kind = 'pipeline' AND expires_at < $1`, t.now) {
			t.enqueue(run)
		}
	})
}
