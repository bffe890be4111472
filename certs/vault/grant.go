package vault

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
)

const (
	upkeepInterval = 250 * time.Millisecond
	// handover is how long a replaced token or lease is left alone, so that its users can move on.
	handover = time.Minute
	// closeTimeout keeps an absent Vault from holding up an exit.
	closeTimeout = 5 * time.Second
)

// Age says when something was issued and when it ends. Either may be zero, for unknown or never.
type Age struct{ Issued, Expires time.Time }

// grant is a token or a lease.
type grant struct {
	id     string
	issued time.Time
	lent   bool   // a token that is someone else's to revoke
	parent *grant // the token that a lease ends with; nil for a token

	// The client's mutex guards the rest.
	term
	retired time.Time
}

// term is how long a grant lasts.
type term struct {
	ttl       time.Duration // of a full renewal
	expires   time.Time     // zero for never
	due       time.Time     // when it is to be renewed, or else replaced
	renewable bool
	gone      bool // Vault no longer knows it
}

func newGrant(id string, asked time.Time, seconds int, renewable bool) *grant {
	g := &grant{id: id, issued: asked, term: term{ttl: time.Duration(seconds) * time.Second}}
	g.extend(asked, g.ttl, renewable)
	return g
}

// extend schedules a renewal for when a third of the time has passed, or a replacement for when a third is left.
func (t *term) extend(from time.Time, left time.Duration, renewable bool) {
	if t.ttl == 0 {
		return
	}
	t.expires, t.renewable = from.Add(left), renewable
	if t.due = t.expires.Add(-t.ttl / 3); renewable {
		t.due = t.due.Add(-t.ttl / 3)
	}
}

func passed(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

func (g *grant) over() bool {
	return g.gone || passed(g.expires) || g.parent != nil && g.parent.over()
}

func (c *Client) age(g *grant) Age {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Age{g.issued, g.expires}
}

// retire takes a grant out of use. The caller holds the mutex.
func (c *Client) retire(g *grant) {
	if g != nil && g.retired.IsZero() {
		g.retired, c.retired = time.Now(), append(c.retired, g)
	}
}

// revoked asks Vault whether it has dropped a token or lease. In an outage the answer is no.
func (c *Client) revoked(ctx context.Context, g *grant) (gone bool) {
	if g.parent == nil {
		_, err := c.send(ctx, g.id, lookupSelf, nil)
		gone = fault.KindOf(err) == fault.Denied
	} else if gone = c.revoked(ctx, g.parent); !gone {
		reply, err := c.send(ctx, g.parent.id, "sys/leases/lookup", map[string]any{"lease_id": g.id})
		gone = fault.KindOf(err) == fault.Invalid || err == nil && number(reply.Data["ttl"]) <= 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g.gone = g.gone || gone
	return gone
}

// renew extends a grant if it can be. One that Vault refuses, or cuts short at its maximum age, is left to be replaced.
func (c *Client) renew(ctx context.Context, g *grant) error {
	c.mu.Lock()
	before := g.term
	c.mu.Unlock()
	if !before.renewable {
		return nil
	}
	token, path, body := g.id, "auth/token/renew-self", map[string]any{"increment": int(before.ttl.Seconds())}
	if g.parent != nil {
		token, path, body["lease_id"] = g.parent.id, "sys/leases/renew", g.id
	}
	asked := time.Now()
	reply, err := c.send(ctx, token, path, body)
	refused := fault.KindOf(err) == fault.Denied || fault.KindOf(err) == fault.Invalid
	if refused {
		c.revoked(ctx, g)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused {
		g.renewable = false
	} else if err == nil {
		left := time.Duration(reply.LeaseDuration) * time.Second
		if reply.Auth != nil {
			left = time.Duration(reply.Auth.LeaseDuration) * time.Second
		}
		// What a lent token gets may be a period that is shorter than its first term, so only failure ends its renewal.
		if g.extend(asked, left, left >= g.ttl || g.lent); g.lent {
			g.due = asked.Add(max(left/3, time.Second))
		}
	}
	return err
}

func (c *Client) keepUp(ctx context.Context) {
	// The first sign-in does not wait for a need, because a wrapped secret ID soon expires.
	// One that is refused is not repeated unasked, or Vault would lock the role out.
	first, pause := time.Now(), upkeepInterval
	for backoff.Sleep(ctx, upkeepInterval) == nil {
		c.mu.Lock()
		started := c.token != nil
		c.mu.Unlock()
		if started {
			c.tendAll(ctx)
		} else if passed(first) {
			_, err := c.signedIn(ctx)
			if err != nil && ctx.Err() == nil {
				c.log.Warn("not signed in to Vault", "error", err)
			}
			if first, pause = time.Now().Add(pause), min(2*pause, time.Minute); !errors.Is(err, errUnavailable) {
				first = time.Time{}
			}
		}
	}
}

// tend renews a grant that is due, and replaces one that can last no longer.
func (c *Client) tend(ctx context.Context, g *grant, what string, replace func() error) {
	c.mu.Lock()
	due := passed(g.due)
	c.mu.Unlock()
	if !due {
		return
	}
	err := c.renew(ctx, g)
	c.mu.Lock()
	ending := g.lent || g.over() || !g.renewable && passed(g.due) || g.parent != nil && g.parent != c.token
	c.mu.Unlock()
	if ending && g.lent {
		// Its successor, if there is one yet, is in the file.
		if next, failure := c.signedIn(ctx); next != g {
			err = failure
		}
	} else if ending {
		err = replace()
	}
	if err != nil && ctx.Err() == nil {
		c.log.Warn("could not renew with Vault", "what", what, "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || passed(g.due) {
		// Tries are close together around the end of the term, and further apart before and long after it.
		g.due = time.Now().Add(min(max(time.Until(g.expires).Abs()/4, upkeepInterval), 5*time.Minute))
	}
}

func (c *Client) tendAll(ctx context.Context) {
	c.mu.Lock()
	token, leases := c.token, slices.Collect(maps.Values(c.leases))
	c.mu.Unlock()
	c.tend(ctx, token, "token", func() error {
		_, err := c.replaceToken(ctx, token)
		return err
	})
	for _, lease := range leases {
		c.tend(ctx, lease.grant, lease.path, func() error {
			_, err := c.replaceLease(ctx, lease.path, lease)
			return err
		})
	}
	c.revokeRetired(ctx, handover)
}

// revokeRetired gives back what was retired at least so long ago: leases first, since they need a token.
func (c *Client) revokeRetired(ctx context.Context, after time.Duration) {
	var leases, tokens []*grant
	c.mu.Lock()
	needed := map[*grant]bool{}
	for _, lease := range c.leases {
		needed[lease.parent] = true
	}
	c.retired = slices.DeleteFunc(c.retired, func(g *grant) bool {
		switch {
		case g.lent || g.over():
		case time.Since(g.retired) < after || needed[g]:
			return false
		case g.parent != nil:
			leases = append(leases, g)
		default:
			tokens = append(tokens, g)
		}
		return true
	})
	c.mu.Unlock()
	for _, g := range append(leases, tokens...) {
		token, path := g.id, "auth/token/revoke-self"
		if g.parent != nil {
			token, path = g.parent.id, "sys/leases/revoke/"+g.id
		}
		_, err := c.send(ctx, token, path, map[string]any{})
		if err != nil && ctx.Err() != nil && after > 0 {
			c.mu.Lock()
			c.retired = append(c.retired, g) // for Close
			c.mu.Unlock()
		} else if goesWithToken := slices.Contains(tokens, g.parent); err != nil && !goesWithToken && !c.revoked(ctx, g) {
			c.log.Warn("a token or lease was not revoked, and is left to expire", "error", err)
		}
	}
}

// Close revokes the client's leases and tokens, but not a token that it was lent.
func (c *Client) Close() {
	c.stop()
	c.upkeep.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// What is being obtained right now has to be revoked too.
	for _, obtaining := range []turn{c.leasing, c.signingIn} {
		if obtaining.take(ctx) == nil {
			defer obtaining.release()
		}
	}
	c.Keep(nil)
	c.mu.Lock()
	c.closed = true
	c.retire(c.token)
	clear(c.values)
	c.mu.Unlock()
	c.revokeRetired(ctx, 0)
}
