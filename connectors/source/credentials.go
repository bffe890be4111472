package source

import (
	"context"
	"errors"

	"outflow/internal/fault"
)

// Login is a user name and its password.
type Login struct {
	User, Password string
	// Lease is set if the user is a temporary one. Its sessions outlive it, but may lose their privileges.
	Lease Lease
}

// Lease is the life of a temporary user.
type Lease interface {
	// Replaced reports at once whether the user is known to be gone, or soon to go.
	Replaced() bool
	// Lapsed is Replaced, but asks the issuer too.
	Lapsed(ctx context.Context) bool
}

// ErrLapsed is wrapped by an error that came of a temporary user's end, which a new connection may cure.
var ErrLapsed = errors.New("the temporary database user was withdrawn")

// Lapsed returns the error for a server's complaint that came of the user's end.
func Lapsed(complaint error) error {
	if classified, ok := errors.AsType[*fault.Error](complaint); ok {
		complaint = classified.Unwrap() // its remedy no longer applies
	}
	return fault.New(fault.Transient, "%w: %w", ErrLapsed, complaint)
}

// Explain returns a server's complaint as it is, or as Lapsed if the user's lease has ended.
func (l Login) Explain(ctx context.Context, complaint error) error {
	if l.Lease != nil && l.Lease.Lapsed(ctx) {
		return Lapsed(complaint)
	}
	return complaint
}

// Replaced reports whether connections with this login should make way for new ones.
func (l Login) Replaced() bool { return l.Lease != nil && l.Lease.Replaced() }

// Credentials is asked for each new connection, so that rotated secrets are picked up.
type Credentials interface {
	Get(ctx context.Context) (Login, error)
	// Refused says that the server turned the login down, so it should not be served from a cache again.
	Refused(Login)
}

// ErrRefused is wrapped by the error for a login that the server turned down.
var ErrRefused = errors.New("refused the login")

// SignIn connects with the present login. If the server refuses that, it reads the secret again,
// and tries once more if it has changed.
func SignIn[Conn any](ctx context.Context, credentials Credentials, connect func(Login) (Conn, error)) (conn Conn, err error) {
	login, err := credentials.Get(ctx)
	if err != nil {
		return conn, err
	}
	conn, refusal := connect(login)
	// A user that is being dropped loses its right to the database before its password.
	if !errors.Is(refusal, ErrRefused) && (fault.KindOf(refusal) != fault.Denied || !errors.Is(login.Explain(ctx, refusal), ErrLapsed)) {
		return conn, refusal
	}
	credentials.Refused(login)
	next, err := credentials.Get(ctx)
	if err != nil {
		return conn, err
	} else if next == login {
		return conn, refusal
	}
	return connect(next)
}
