package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"time"

	"outflow/connectors/storage"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// holdTime is how long a relay may be silent before another can take its turn. Until one does, the turn stands.
const holdTime = 6 * time.Second

// Hold is a relay's turn at something that one relay at a time may work on. Only a shared state stores
// turns, so the SQL here is PostgreSQL's.
type Hold struct {
	store        *Store
	name, holder string
	stopRenewing func()
	lost         chan struct{}
	freeHere     func()
}

type holdsKey struct{}

var errTurnLost = fault.New(fault.Transient, "another relay has taken over, since this one was held up")

// Hold waits for the turn. Once another relay has taken it away, nothing can be changed
// under the returned context, in the state or in a store.
func (s *Store) Hold(ctx context.Context, name string) (context.Context, *Hold, error) {
	h := &Hold{store: s, name: name, holder: rand.Text(), lost: make(chan struct{}), freeHere: s.turns.Take(name)}
	if !s.Shared() {
		return ctx, h, nil
	}
	for pause := (backoff.Backoff{First: 4 * time.Millisecond, Max: 500 * time.Millisecond}); ; _ = pause.Wait(ctx) {
		taken, err := h.take(ctx)
		if taken {
			break
		} else if err != nil {
			h.freeHere()
			return nil, nil, err
		}
	}
	renewing, stop := context.WithCancel(context.Background())
	h.stopRenewing = stop
	go h.renew(renewing)
	outer, _ := ctx.Value(holdsKey{}).([]*Hold)
	return storage.WithGuard(context.WithValue(ctx, holdsKey{}, append(slices.Clip(outer), h)), s.checkHolds), h, nil
}

// statement is a transaction of one statement, which leaves a relay that is stopped no lock to hold.
// It reports whether there was a row.
func (s *Store) statement(ctx context.Context, query string, args []any, into ...any) (found bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	ctx, _, done := s.watch(context.WithoutCancel(ctx))
	defer done()
	if err = s.writer.QueryRowContext(ctx, query, args...).Scan(into...); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, unavailable(ctx, err)
	}
	return err == nil, nil
}

// take also passes over an end that lies too far ahead, as it does once the server's clock has been set back.
func (h *Hold) take(ctx context.Context) (bool, error) {
	now := h.store.Now()
	return h.store.statement(ctx, `INSERT INTO turns (name, holder, expires_at) VALUES ($1, $2, $3) ON CONFLICT (name)
		DO UPDATE SET holder = $2, expires_at = $3 WHERE turns.expires_at NOT BETWEEN $4 AND $5 RETURNING 1`,
		[]any{h.name, h.holder, now.Add(holdTime).UnixMicro(), now.UnixMicro(), now.Add(2 * holdTime).UnixMicro()}, new(int))
}

// change runs a statement on the turn's row. Its own arguments start at $3.
func (h *Hold) change(ctx context.Context, statement string, args ...any) error {
	held, err := h.store.statement(ctx, statement+" WHERE name = $1 AND holder = $2 RETURNING 1", append([]any{h.name, h.holder}, args...), new(int))
	if err == nil && !held {
		return errTurnLost
	}
	return err
}

func (h *Hold) renew(ctx context.Context) {
	for backoff.Sleep(ctx, holdTime/6) == nil {
		if errors.Is(h.change(ctx, "UPDATE turns SET expires_at = $3", h.store.Now().Add(holdTime).UnixMicro()), errTurnLost) {
			close(h.lost)
			return
		}
	}
}

// Free ends the turn. It fails unless the turn is known to have lasted until now.
func (h *Hold) Free() error {
	defer h.freeHere()
	if !h.store.Shared() {
		return nil
	}
	h.stopRenewing()
	return h.change(context.Background(), "DELETE FROM turns")
}

// checkHolds waits out a short absence of the state, rather than give up a long merge.
func (s *Store) checkHolds(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*holdTime)
	defer cancel()
	for _, h := range ctx.Value(holdsKey{}).([]*Hold) {
		for pause := (backoff.Backoff{First: 50 * time.Millisecond, Max: time.Second}); ; {
			held, err := s.statement(ctx, "SELECT 1 FROM turns WHERE name = $1 AND holder = $2", []any{h.name, h.holder}, new(int))
			if held {
				break
			}
			if err == nil {
				return errTurnLost
			} else if pause.Wait(ctx) != nil {
				return err
			}
		}
	}
	return nil
}

// keepHolds fails unless the context's turns stand, and keeps them from being taken until the transaction ends.
func (t *tx) keepHolds() error {
	holds, _ := t.ctx.Value(holdsKey{}).([]*Hold)
	for _, h := range holds {
		if len(t.strings("SELECT name FROM turns WHERE name = $1 AND holder = $2 FOR SHARE", h.name, h.holder)) == 0 {
			return errTurnLost
		}
	}
	return nil
}

// Alone calls duty whenever the turn is this relay's, with a context that ends when it no longer is, until ctx ends.
// A relay that is held up learns of that late, so two can overlap for a moment.
func (s *Store) Alone(ctx context.Context, name string, duty func(context.Context)) {
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, time.Second) {
		_, h, err := s.Hold(ctx, name)
		if err != nil { // the state is away, as others report
			continue
		}
		term, end := context.WithCancel(ctx)
		go func() {
			select {
			case <-h.lost:
				end()
			case <-term.Done():
			}
		}()
		duty(term)
		<-term.Done()
		end()
		_ = h.Free() // otherwise it runs out
	}
}
