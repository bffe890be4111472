package source

import (
	"context"
	"errors"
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

// Lapsed reports whether a failure on a connection with this login may be cured by a new connection.
func (l Login) Lapsed(ctx context.Context) bool { return l.Lease != nil && l.Lease.Lapsed(ctx) }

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
	if !errors.Is(refusal, ErrRefused) {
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
