package vault

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"outflow/internal/fault"
)

// Login is a database user and its password.
type Login struct {
	User, Password string
	Age
	// Lease is nil for a static role, whose user stays.
	Lease *Lease
}

// Lease is the life of a database user that Vault made, and will drop.
type Lease struct {
	*grant
	client               *Client
	path, user, password string
	refused              bool // guarded by the client's mutex
}

// CheckLoginPath checks the form of a path such as database/creds/NAME or database/static-creds/NAME.
func CheckLoginPath(at string) error {
	if kind := path.Base(path.Dir(at)); kind != "creds" && kind != "static-creds" || strings.Count(at, "/") < 2 || strings.Contains(at, "#") {
		return fault.New(fault.Invalid, "`credentials` does not name a database role in Vault").
			Fix(`Write {vault: database/creds/NAME} or {vault: database/static-creds/NAME}. A stored password goes under password: {vault: "secret/erp#password"}.`)
	}
	return nil
}

func static(at string) bool { return path.Base(path.Dir(at)) == "static-creds" }

// Login returns what a new connection should sign in with. In an outage, that is the last login, and the database decides.
func (c *Client) Login(ctx context.Context, at string) (Login, error) {
	if static(at) {
		value, err := c.recent(ctx, at, c.readStatic)
		return Login{User: value.user, Password: value.Text, Age: value.Age}, err
	}
	c.mu.Lock()
	lease := c.leases[at]
	usable := lease != nil && !lease.refused && !lease.withdrawn()
	good := usable && !lease.over()
	c.mu.Unlock()
	if !good {
		next, err := c.replaceLease(ctx, at, lease)
		if err == nil {
			lease = next
		} else if !usable || !errors.Is(err, errUnavailable) {
			return Login{}, err
		}
	}
	return lease.login(), nil
}

// NewLogin is Login from Vault itself: a new lease, or a static role's present password.
func (c *Client) NewLogin(ctx context.Context, at string) (Login, error) {
	if static(at) {
		value, err := c.fetch(ctx, at, c.readStatic)
		return Login{User: value.user, Password: value.Text, Age: value.Age}, err
	}
	c.mu.Lock()
	old := c.leases[at]
	c.mu.Unlock()
	lease, err := c.replaceLease(ctx, at, old)
	if err != nil {
		return Login{}, err
	}
	return lease.login(), nil
}

func (l *Lease) login() Login {
	return Login{User: l.user, Password: l.password, Age: l.client.age(l.grant), Lease: l}
}

func (l *Lease) withdrawn() bool { return l.gone || l.parent.gone }

func noLogin(at string) error {
	return fault.New(fault.NotFound, "Vault has no database login at %s", at).Fix("Check the mount and the role, whose credential type must be a password.")
}

func (c *Client) readStatic(ctx context.Context, at string) (Value, error) {
	reply, _, err := c.call(ctx, at, nil)
	if err != nil {
		return Value{}, err
	}
	value := Value{user: text(reply, "username"), Text: text(reply, "password"), Age: Age{Issued: moment(reply.Data, "last_vault_rotation")}}
	if value.user == "" || value.Text == "" {
		return Value{}, noLogin(at)
	}
	if left := number(reply.Data["ttl"]); left > 0 {
		value.Expires = time.Now().Add(time.Duration(left) * time.Second)
	}
	return value, nil
}

// replaceLease has Vault make a user, unless someone else has replaced old in the meantime.
func (c *Client) replaceLease(ctx context.Context, at string, old *Lease) (*Lease, error) {
	if err := c.leasing.take(ctx); err != nil {
		return nil, err
	}
	defer c.leasing.release()
	c.mu.Lock()
	current := c.leases[at]
	c.mu.Unlock()
	if current != old && current != nil {
		return current, nil
	}
	asked := time.Now()
	reply, token, err := c.call(ctx, at, nil)
	if err != nil {
		return nil, err
	}
	lease := &Lease{
		grant:  newGrant(reply.LeaseID, asked, reply.LeaseDuration, reply.Renewable),
		client: c, path: at, user: text(reply, "username"), password: text(reply, "password"),
	}
	lease.parent = token
	c.mu.Lock()
	defer c.mu.Unlock()
	if lease.id == "" {
		return nil, noLogin(at)
	} else if lease.user == "" || lease.password == "" {
		c.retire(lease.grant)
		return nil, noLogin(at)
	}
	if current != nil {
		c.retire(current.grant)
	}
	if c.leases[at] = lease; token != c.token {
		lease.due = asked
	}
	c.log.Info("leased a database login from Vault", "path", at, "lasts", lease.ttl)
	return lease, nil
}

// Keep gives up the leases of all other paths than these.
func (c *Client) Keep(paths map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, lease := range c.leases {
		if !paths[at] {
			c.retire(lease.grant)
			delete(c.leases, at)
		}
	}
}

// Refused says that the database turned the login down, so it is not handed out again.
func (l *Lease) Refused() {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.refused = true
}

// Replaced reports, without asking Vault, whether the lease has a successor or is known to be revoked.
func (l *Lease) Replaced() bool {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	return !l.retired.IsZero() || l.withdrawn()
}

// Lapsed is Replaced for when the database has denied the user something. It also takes a lease that
// has run out for revoked, and asks Vault whether someone has revoked it or its token.
func (l *Lease) Lapsed(ctx context.Context) bool {
	l.client.mu.Lock()
	l.gone = l.over()
	l.client.mu.Unlock()
	if l.Replaced() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 2*briefWait)
	defer cancel()
	// A look-up would still find a lease whose user is being dropped. A renewal waits until that is done.
	_, _ = l.client.send(ctx, l.parent.id, "sys/leases/renew", map[string]any{"lease_id": l.id})
	return l.client.revoked(ctx, l.grant)
}
