package state

import (
	"context"
	"time"

	"outflow/internal/fault"
)

const (
	sessionRow = 0
	linkRow    = 1
)

// AddSession lets a browser that shows the secret act as the holder.
func (s *Store) AddSession(ctx context.Context, secret string, holder Holder, expires time.Time) error {
	return s.addSession(ctx, sessionRow, secret, holder, expires)
}

// AddLink lets whoever shows the secret first start a session as the holder.
func (s *Store) AddLink(ctx context.Context, secret string, holder Holder, expires time.Time) error {
	return s.addSession(ctx, linkRow, secret, holder, expires)
}

func (s *Store) addSession(ctx context.Context, row int, secret string, holder Holder, expires time.Time) error {
	return s.change(ctx, func(t *tx) {
		t.exec("DELETE FROM sessions WHERE expires_at <= $1", t.now)
		t.exec("INSERT INTO sessions (hash, link, token, name, role, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
			hash([]byte(secret)), row, holder.token, holder.Name, string(holder.Role), expires.UnixMicro())
	})
}

// SessionHolder returns whom a session stands for, or fails as fault.Denied.
func (s *Store) SessionHolder(ctx context.Context, secret string) (holder Holder, err error) {
	err = s.read(ctx, func(t *tx) error {
		var found bool
		if holder, found = t.session(sessionRow, secret); !found {
			return fault.New(fault.Denied, "you are not signed in").Fix("Sign in, and try again.")
		}
		return nil
	})
	return holder, err
}

// SpendLink returns whom a link stands for, once, or fails as fault.Denied.
func (s *Store) SpendLink(ctx context.Context, secret string) (holder Holder, err error) {
	err = s.write(ctx, func(t *tx) error {
		var found bool
		if holder, found = t.session(linkRow, secret); !found {
			return fault.New(fault.Denied, "this sign-in link has been used, or has expired").Fix("Get a new one with `outflow console`.")
		}
		t.exec("DELETE FROM sessions WHERE hash = $1", hash([]byte(secret)))
		return nil
	})
	return holder, err
}

func (t *tx) session(row int, secret string) (Holder, bool) {
	holder := Person("", "")
	if !t.one("SELECT token, name, role FROM sessions WHERE hash = $1 AND link = $2 AND expires_at > $3",
		[]any{hash([]byte(secret)), row, t.now}, &holder.token, &holder.Name, &holder.Role) {
		return Holder{}, false
	}
	if holder.token == "" {
		return holder, true
	}
	holder, _, err := t.holder(holder.token)
	return holder, err == nil
}

// EndSession signs one browser out.
func (s *Store) EndSession(ctx context.Context, secret string) error {
	return s.change(ctx, func(t *tx) {
		t.exec("DELETE FROM sessions WHERE hash = $1", hash([]byte(secret)))
	})
}

// EndSessionsOf signs a person out everywhere, and returns how many sessions that ended.
func (s *Store) EndSessionsOf(ctx context.Context, person string) (ended int64, err error) {
	err = s.change(ctx, func(t *tx) {
		ended = t.exec("DELETE FROM sessions WHERE token = '' AND name = $1 AND expires_at > $2", person, t.now)
	})
	return ended, err
}
