package source

import "context"

// Login is a user name and its password.
type Login struct{ User, Password string }

// Credentials is asked for each new connection, so that rotated secrets are picked up.
type Credentials interface {
	Get(ctx context.Context) (Login, error)
	// Refused says that the server turned the login down, so it should not be served from a cache again.
	Refused(Login)
}
