package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"outflow/certs/secret"
	"outflow/internal/fault"
)

const (
	lookupSelf          = "auth/token/lookup-self"
	serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// refusal is a secret ID that Vault turned down. It is not offered again at once, since five refusals lock a role out.
type refusal struct {
	secretID any
	until    time.Time
	err      error
}

var errClosed = fault.New(fault.Transient, "the sign-in to Vault has been given up")

// signedIn returns a token that is good as far as we know.
func (c *Client) signedIn(ctx context.Context) (*grant, error) {
	c.mu.Lock()
	token := c.token
	good := token != nil && !c.closed && !token.over()
	c.mu.Unlock()
	if good && c.settings.Token != nil {
		// Whoever lends the token may have put a new one in its place.
		lent, err := c.resolve(c.settings.Token)
		good = err != nil || lent == token.id
	}
	if good {
		return token, nil
	}
	next, err := c.replaceToken(ctx, token)
	if err != nil && token != nil && fault.KindOf(err) != fault.Transient {
		// It worked before, so a new token or secret ID may be on its way.
		err = fault.New(fault.Transient, "%w", err)
	}
	return next, err
}

// SignInAgain replaces the token now. If that fails, the one in hand stays in use, and is the one described.
func (c *Client) SignInAgain(ctx context.Context) (Age, error) {
	c.mu.Lock()
	old := c.token
	c.refusal = refusal{}
	c.mu.Unlock()
	token, err := c.replaceToken(ctx, old)
	if token = cmp.Or(token, old); token == nil {
		return Age{}, err
	}
	if err == nil && token.lent {
		err = c.renew(ctx, token)
	}
	return c.age(token), err
}

// replaceToken signs in, unless someone else has replaced old in the meantime.
func (c *Client) replaceToken(ctx context.Context, old *grant) (*grant, error) {
	if err := c.signingIn.take(ctx); err != nil {
		return nil, err
	}
	defer c.signingIn.release()
	c.mu.Lock()
	current, closed := c.token, c.closed
	c.mu.Unlock()
	if closed {
		return nil, errClosed
	} else if current != old {
		return current, nil
	}
	signIn := c.logIn
	if c.settings.Token != nil {
		signIn = c.borrow
	}
	token, err := signIn(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old != nil && old.id == token.id {
		old.term = token.term // and its leases stay
		return old, nil
	}
	c.retire(old)
	c.token = token
	for _, lease := range c.leases {
		lease.due = time.Now() // it would end with the old token
	}
	c.log.Info("signed in to Vault", "method", c.Method())
	return token, nil
}

// borrow takes up the token that the settings refer to.
func (c *Client) borrow(ctx context.Context) (*grant, error) {
	id, err := c.resolve(c.settings.Token)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	reply, err := c.send(ctx, id, lookupSelf, nil)
	if fault.KindOf(err) == fault.Denied {
		return nil, fault.New(fault.Denied, "Vault does not accept the token: it is wrong, expired or revoked").
			Fix("Put a valid token that has the `default` policy where vault.token points, and check vault.namespace.")
	} else if err != nil {
		return nil, err
	}
	left, _ := reply.TokenTTL()
	renewable, _ := reply.TokenIsRenewable()
	token := &grant{id: id, lent: true, issued: time.Unix(number(reply.Data["creation_time"]), 0)}
	token.ttl = max(left, time.Duration(number(reply.Data["creation_ttl"]))*time.Second)
	token.extend(asked, left, renewable)
	return token, nil
}

func number(value any) int64 {
	digits, _ := value.(json.Number)
	n, _ := digits.Int64()
	return n
}

func (c *Client) logIn(ctx context.Context) (*grant, error) {
	mount, body, err := c.loginRequest(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	last, asked := c.refusal, time.Now()
	c.mu.Unlock()
	if last.secretID != nil && last.secretID == body["secret_id"] && asked.Before(last.until) {
		return nil, last.err
	}
	reply, err := c.send(ctx, "", "auth/"+strings.Trim(cmp.Or(mount, c.Method()), "/")+"/login", body)
	if cause, ok := errors.AsType[*fault.Error](err); ok && (cause.Kind == fault.Denied || cause.Kind == fault.Invalid) {
		err = fault.New(fault.Denied, "signing in by %s: %w", c.Method(), cause.Unwrap()).
			Fix("Check vault.%s and vault.namespace against the role in Vault, and that what it refers to has not expired.", c.Method())
		c.mu.Lock()
		c.refusal = refusal{body["secret_id"], asked.Add(time.Minute), err}
		c.mu.Unlock()
	}
	if err != nil {
		return nil, err
	}
	if reply.Auth == nil || reply.Auth.ClientToken == "" {
		return nil, fault.New(fault.Denied, "signing in by %s gave no token", c.Method()).Fix("Check vault.address and the mount, and that the role asks for no second factor.")
	}
	return newGrant(reply.Auth.ClientToken, asked, reply.Auth.LeaseDuration, reply.Auth.Renewable), nil
}

func (c *Client) loginRequest(ctx context.Context) (mount string, body map[string]any, err error) {
	if cert := c.settings.Cert; cert != nil {
		return cert.Mount, map[string]any{"name": cert.Role}, nil
	}
	if pod := c.settings.Kubernetes; pod != nil {
		jwt, err := c.resolve(&secret.Ref{File: cmp.Or(pod.TokenFile, serviceAccountToken)})
		return pod.Mount, map[string]any{"role": pod.Role, "jwt": jwt}, err
	}
	role := c.settings.AppRole
	body = map[string]any{"role_id": role.RoleID}
	if role.SecretID != nil {
		body["secret_id"], err = c.resolve(role.SecretID)
	} else if role.WrappedSecretID != nil {
		body["secret_id"], err = c.unwrap(ctx, role)
	}
	return role.Mount, body, err
}

// unwrap opens a wrapper once, and remembers the secret ID for as long as no other wrapper takes its place.
func (c *Client) unwrap(ctx context.Context, role *AppRole) (string, error) {
	wrapper, err := c.resolve(role.WrappedSecretID)
	c.mu.Lock()
	known := c.unwrapped
	c.mu.Unlock()
	if known.secretID != "" && (err != nil || wrapper == known.wrapper) {
		return known.secretID, nil
	} else if err != nil {
		return "", err
	}
	const remedy = "Supply a new one from `vault write -wrap-ttl=10m -f auth/approle/role/NAME/secret-id`. Each start needs its own."
	reply, err := c.send(ctx, "", "sys/wrapping/lookup", map[string]any{"token": wrapper})
	if err == nil {
		// Someone who had opened the wrapper could only wrap its content again under another path.
		origin := text(reply, "creation_path")
		if !strings.Contains(origin, "auth/"+strings.Trim(cmp.Or(role.Mount, "approle"), "/")+"/role/") || !strings.HasSuffix(origin, "secret-id") {
			return "", fault.New(fault.Denied, "the wrapped secret ID was made by %s, not by an AppRole", origin).Fix(remedy)
		}
		reply, err = c.send(ctx, wrapper, "sys/wrapping/unwrap", map[string]any{})
	}
	if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.Denied {
		return "", fault.New(fault.Denied, "the wrapped secret ID has expired or was already used").Fix(remedy)
	} else if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unwrapped.wrapper, c.unwrapped.secretID = wrapper, text(reply, "secret_id")
	return c.unwrapped.secretID, nil
}

func (c *Client) resolve(ref *secret.Ref) (string, error) {
	value, err := ref.From(c.dir).Resolve()
	if value = strings.TrimSpace(value); err == nil && value == "" {
		err = fault.New(fault.Invalid, "the secret for signing in to Vault is empty").Fix("Put it in %s.", cmp.Or(ref.File, ref.Env))
	}
	return value, err
}
