// Package vault gets secrets, database logins and certificates from HashiCorp Vault, and keeps the
// tokens and leases behind them alive. It writes nothing to disk, and no error or log line holds a secret.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"outflow/internal/fault"
)

const requestTimeout = 15 * time.Second

// errUnavailable marks the errors of an outage, during which what is in hand is still used.
var errUnavailable = errors.New("Vault is not available") //nolint:staticcheck // a proper name

// Client is a sign-in to Vault and all that was obtained with it. It is safe for concurrent use.
type Client struct {
	settings Settings
	dir      string
	log      *slog.Logger
	api      *api.Client

	stop   context.CancelFunc
	upkeep sync.WaitGroup
	// Each is held while something is being obtained, so that it is obtained once.
	signingIn, leasing turn

	mu        sync.Mutex
	closed    bool
	token     *grant
	leases    map[string]*Lease // by path
	retired   []*grant
	unwrapped struct{ wrapper, secretID string }
	refusal   refusal
	values    map[string]Value // the last ones read, by reference
	awayUntil time.Time
}

// New returns a client, which signs in in the background: Vault need not be up.
// Relative paths in the settings start at dir.
func New(settings Settings, dir string, log *slog.Logger) (*Client, error) {
	return newClient(settings, dir, log, nil)
}

// With returns a client for other settings. It inherits the unwrapped secret ID, which cannot be had twice.
func (c *Client) With(settings Settings) (*Client, error) {
	return newClient(settings, c.dir, c.log, c)
}

func newClient(settings Settings, dir string, log *slog.Logger, earlier *Client) (*Client, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	c := &Client{
		settings: settings, dir: dir, log: cmp.Or(log, slog.New(slog.DiscardHandler)),
		signingIn: make(turn, 1), leasing: make(turn, 1), leases: map[string]*Lease{}, values: map[string]Value{},
	}
	if earlier != nil {
		earlier.mu.Lock()
		c.unwrapped = earlier.unwrapped
		earlier.mu.Unlock()
	}
	tlsConfig, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	// The library does not retry: to unwrap, or to read a database login, is not safe to repeat.
	c.api, err = api.NewClient(&api.Config{Address: settings.Address, Timeout: requestTimeout, HttpClient: &http.Client{
		Transport:     &http.Transport{TLSClientConfig: tlsConfig, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the library follows them
	}})
	if err != nil {
		return nil, fault.New(fault.Invalid, "preparing the Vault client: %w", err).Fix("Unset the VAULT_ variables in this program's environment.")
	}
	// Only the settings count, whatever the library found in the environment.
	c.api.ClearToken()
	c.api.SetHeaders(http.Header{api.RequestHeaderName: {"true"}})
	if settings.Namespace != "" {
		c.api.SetNamespace(settings.Namespace)
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.upkeep.Go(func() { c.keepUp(ctx) })
	return c, nil
}

// send makes one request with the given token. It reads if body is nil, and writes otherwise.
func (c *Client) send(ctx context.Context, token, path string, body map[string]any) (reply *api.Secret, err error) {
	logical := c.api.WithRequestCallbacks(func(r *api.Request) { r.ClientToken = token }).Logical()
	if body == nil {
		reply, err = logical.ReadWithContext(ctx, path)
	} else {
		reply, err = logical.WriteWithContext(ctx, path, body)
	}
	if err != nil {
		return nil, c.classify(path, err)
	}
	return cmp.Or(reply, &api.Secret{}), nil
}

// call is send with the current token, and signs in again if that has been revoked.
func (c *Client) call(ctx context.Context, path string, body map[string]any) (*api.Secret, *grant, error) {
	for again := true; ; again = false {
		token, err := c.signedIn(ctx)
		if err != nil {
			return nil, nil, err
		}
		reply, err := c.send(ctx, token.id, path, body)
		if !again || fault.KindOf(err) != fault.Denied || !c.revoked(ctx, token) {
			return reply, token, err
		}
	}
}

func (c *Client) classify(path string, err error) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return own
	}
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return fault.New(fault.Failed, "no verified TLS connection to Vault: %w", err).
			Fix("Name the server's authority under vault.ca, and use the name on its certificate in vault.address.")
	}
	const remedy = "Check vault.address, and that Vault is up and unsealed."
	response, answered := errors.AsType[*api.ResponseError](err)
	if !answered {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return fault.New(fault.Transient, "%w at %s: %w", errUnavailable, c.settings.Address, err).Fix(remedy)
	}
	said := http.StatusText(response.StatusCode)
	if !response.RawError && len(response.Errors) > 0 { // another server's page might repeat the request
		said = fault.OneLine(strings.Join(response.Errors, "; "))
	}
	switch code := response.StatusCode; {
	case code == http.StatusForbidden:
		return fault.New(fault.Denied, "Vault denied %s: %s", path, said).Fix("Check the path and vault.namespace, and allow the path in the policy of this sign-in.")
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusPreconditionFailed:
		return fault.New(fault.Transient, "%w for %s: %s", errUnavailable, path, said).Fix(remedy)
	}
	return fault.New(fault.Invalid, "Vault refused %s: %s", path, said).Fix("Check that this mount and role exist in Vault, and what the role allows.")
}

// Check signs in if need be, has Vault confirm the token, and describes it.
func (c *Client) Check(ctx context.Context) (string, error) {
	reply, _, err := c.call(ctx, lookupSelf, nil)
	if err != nil {
		return "", err
	}
	policies, _ := reply.TokenPolicies()
	detail := fmt.Sprintf("signed in to %s by %s, with the policies %s", c.settings.Address, c.Method(), strings.Join(policies, ", "))
	if left, _ := reply.TokenTTL(); left > 0 {
		detail += fmt.Sprintf("; the token has %s left", left)
	}
	return detail, nil
}

// Method names the way that the client signs in.
func (c *Client) Method() string { return c.settings.methods()[0] }

// turn is a lock whose wait can be cancelled.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fault.New(fault.Transient, "%w: %w", errUnavailable, context.Cause(ctx))
	}
}

func (t turn) release() { <-t }

func text(reply *api.Secret, field string) string {
	value, _ := reply.Data[field].(string)
	return value
}

// moment returns the time in a field, or the zero time.
func moment(data map[string]any, field string) time.Time {
	value, _ := data[field].(string)
	at, _ := time.Parse(time.RFC3339Nano, value)
	return at
}
