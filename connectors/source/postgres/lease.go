package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"outflow/connectors/source"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// A snapshot outlives temporary users: the next user's connections import it from the last one's.

const (
	loginKey      = "login"
	leaseInterval = 100 * time.Millisecond
	// loginPatience is how long a snapshot waits for its next user.
	loginPatience = time.Minute

	// userExists fails in the session of a dropped user. Such a session keeps what is granted to
	// everyone, so it might otherwise be shown fewer tables or rows without any error.
	userExists = "current_user IS NOT NULL"
)

func loginOf(conn *pgconn.PgConn) source.Login { return conn.CustomData()[loginKey].(source.Login) }

func checkUser(ctx context.Context, conn *pgconn.PgConn) error {
	if loginOf(conn).Lease == nil {
		return nil
	}
	return exec(ctx, conn, "SELECT "+userExists)
}

// explain tells a denial, or a name that is no longer found, as the end of the connection's user if that has come.
func explain(ctx context.Context, conn *pgconn.PgConn, err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code[:2] == "42" && !errors.Is(err, source.ErrLapsed) {
		return loginOf(conn).Explain(ctx, err)
	}
	return err
}

// join opens a connection inside the snapshot.
func (s *snapshot) join(ctx context.Context) (*pgconn.PgConn, error) {
	pause := backoff.Backoff{First: leaseInterval, Max: 2 * time.Second}
	for deadline := time.Now().Add(loginPatience); ; {
		id := s.id.Load().(string)
		conn, err := s.database.begin(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(id))
		curable := s.leased && fault.KindOf(err) == fault.Transient || id != s.id.Load()
		if err == nil || !curable || s.Err() != nil || time.Now().After(deadline) || pause.Wait(ctx) != nil {
			return conn, err
		}
	}
}

// followLeases changes the leader ahead of its user's end, which may take the user's sessions with it.
func (s *snapshot) followLeases(login source.Login) {
	pause := backoff.Backoff{First: leaseInterval, Max: time.Minute}
	for pause.Wait(s.Context()) == nil {
		if !login.Replaced() || s.handOver(login) == nil {
			pause.Reset()
		}
		login = s.leaderLogin()
	}
}

func (s *snapshot) leaderLogin() source.Login {
	s.leaderMu.Lock()
	defer s.leaderMu.Unlock()
	return loginOf(s.leader)
}

// handOver gives the locks and the snapshot to a new leader, unless the one with that login has gone already.
// The old leader watches for DDL until the new one has every lock.
func (s *snapshot) handOver(from source.Login) error {
	s.handoverMu.Lock()
	defer s.handoverMu.Unlock()
	if s.leaderLogin() != from {
		return nil
	}
	spare, err := s.join(s.Context())
	if err != nil {
		return s.Explain(err)
	}
	defer func() { hangUp(spare) }()
	for relation, refusal := range s.refused {
		if refusal == nil {
			if err := lock(s.Context(), spare, relation); err != nil {
				return s.Explain(explain(s.Context(), spare, err))
			}
		}
	}
	id, err := exportSnapshot(s.Context(), spare)
	if err != nil {
		return s.Explain(err)
	}
	return s.withLeader(func(ctx context.Context, old *pgconn.PgConn) error {
		// The locks were held without a gap only if the old leader has lived until now.
		if err := exec(ctx, old, "SELECT"); err != nil {
			return err
		}
		s.leader, spare = spare, old
		s.id.Store(id)
		return nil
	})
}

// withPrivileges is withLeader for what the leader's user must be allowed. It may call use twice.
func (s *snapshot) withPrivileges(use func(context.Context, *pgconn.PgConn) error) error {
	if !s.leased {
		return s.withLeader(use)
	}
	for again := true; ; again = false {
		var used *pgconn.PgConn
		err := s.withLeader(func(ctx context.Context, leader *pgconn.PgConn) error {
			// Outside a savepoint, a denial would cost the leader its locks.
			used = leader
			if err := exec(ctx, leader, "SAVEPOINT catalog"); err != nil {
				return err
			}
			err := use(ctx, leader)
			if err == nil {
				return exec(ctx, leader, "RELEASE catalog")
			}
			return cmp.Or(exec(ctx, leader, "ROLLBACK TO catalog; RELEASE catalog"), err)
		})
		if used == nil {
			return err
		}
		if err = explain(s.Context(), used, err); !again || !errors.Is(err, source.ErrLapsed) {
			return err
		}
		if err := s.handOver(loginOf(used)); err != nil {
			return err
		}
	}
}
