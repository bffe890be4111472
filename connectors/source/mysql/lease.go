package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// The sessions of a dropped user stay, and their statements run to their end. A reader cannot be
// replaced, but the control connection can.

// unwatched is the longest that a snapshot waits for a new control connection, while DDL may be waiting for it.
const unwatched = 5 * time.Second

// currentGrants returns what a temporary user is allowed, and "" for any other.
func (c *conn) currentGrants(ctx context.Context) (string, error) {
	if c.login.Lease == nil {
		return "", nil
	}
	rows, err := c.query(ctx, "SHOW GRANTS")
	if err != nil && fault.KindOf(err) != fault.Transient {
		err = source.Lapsed(err) // there is no such user
	}
	return fmt.Sprint(rows), err
}

// vouch returns the outcome of a look at the catalog, unless the user's privileges have changed:
// the catalog silently leaves out what a user may no longer see.
func (c *conn) vouch(ctx context.Context, outcome error) error {
	if fault.KindOf(outcome) == fault.Transient {
		return outcome
	}
	grants, err := c.currentGrants(ctx)
	if err == nil && grants != c.grants {
		err = source.Lapsed(errors.New("its privileges have changed"))
	}
	if errors.Is(err, source.ErrLapsed) {
		c.login.Lease.Lapsed(ctx) // so that the next connection is given a new user
	}
	return cmp.Or(err, outcome)
}

// explain tells a denial as the end of the connection's user, if that has come.
func (c *conn) explain(ctx context.Context, err error) error {
	if fault.KindOf(err) == fault.Denied {
		return c.login.Explain(ctx, err)
	}
	return err
}

// replaceControl is called with the control connection's mutex held.
func (s *snapshot) replaceControl() error {
	ctx, cancel := context.WithTimeout(s.Context(), unwatched)
	defer cancel()
	pause := backoff.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	next, err := s.database.connect(ctx)
	for fault.KindOf(err) == fault.Transient && pause.Wait(ctx) == nil {
		next, err = s.database.connect(ctx)
	}
	if err != nil {
		return fault.New(fault.Transient, "%w, and there is no new one: %w", source.ErrLapsed, err)
	}
	if s.founder == nil {
		s.founder = s.control
	} else {
		s.control.close()
	}
	s.control = next
	return nil
}

// killAsFounder ends the readers of a temporary user, as whom a new connection may not sign in. It returns those that are left.
func (s *snapshot) killAsFounder(running ...*conn) []*conn {
	if s.leased == 0 {
		return running
	}
	for _, reader := range running {
		reader.cut()
	}
	s.controlMu.Lock()
	defer s.controlMu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	return slices.DeleteFunc(running, func(reader *conn) bool {
		return cmp.Or(s.founder, s.control).exec(ctx, "KILL "+reader.id) == nil
	})
}
