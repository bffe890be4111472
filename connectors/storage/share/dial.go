package share

import (
	"cmp"
	"context"
	"errors"
	"net"

	"outflow/connectors/source"
	"outflow/internal/fault"
)

// Dial asks for the login and connects to the URL's server. The connection is closed when ctx ends.
func (c Config) Dial(ctx context.Context, defaultPort string) (conn net.Conn, login source.Login, err error) {
	if c.Credentials != nil {
		if login, err = c.Credentials.Get(ctx); err != nil {
			return nil, login, err
		}
	}
	dialer := net.Dialer{Timeout: source.ConnectTimeout}
	conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(c.URL.Hostname(), cmp.Or(c.URL.Port(), defaultPort)))
	if err != nil {
		kind := fault.Transient
		if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			kind = fault.Failed
		}
		return nil, login, fault.New(kind, "cannot reach %s: %w", c.URL.Host, err).Fix("Check the connection's url, and that the server is running.")
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, login, nil
}

// Refused reports a login that the server turned down, and returns the error for it.
func (c Config) Refused(login source.Login, cause error, remedy string) error {
	if c.Credentials != nil {
		c.Credentials.Refused(login)
	}
	return fault.New(fault.Denied, "%s refused the login of %q: %v", c.URL.Host, login.User, cause).Fix("%s", remedy)
}
