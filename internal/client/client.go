// Package client calls a relay's REST API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"outflow/certs/trust"
	"outflow/internal/fault"
	"outflow/internal/loopback"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// callTimeout is above the longest that the relay waits for an agent's answer.
const callTimeout = 3 * time.Minute

// Client is safe for concurrent use. A relay that cannot be reached is fault.Transient.
type Client struct {
	config Config
	http   *http.Client
	key    string // for idempotency
}

// New returns a client, unless the token would cross a network in the clear.
func New(config Config) (*Client, error) {
	if _, safe := loopback.Confidential(config.Address); !safe {
		return nil, fault.New(fault.Invalid, "%q is not a usable address for the relay's API", config.Address).
			Fix("Write it like https://relay.example.com:8080. Plain http:// is only for loopback.")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.Authority != "" {
		transport.TLSClientConfig = trust.Pinned(config.Authority)
		transport.TLSClientConfig.NextProtos = []string{api.PinnedProtocol}
	}
	return &Client{config: config, http: &http.Client{Transport: transport, Timeout: callTimeout}}, nil
}

func call[T any](ctx context.Context, c *Client, method string, path []string, query url.Values, body any) (reply T, err error) {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return reply, err
		}
		content = bytes.NewReader(data)
	}
	address := strings.TrimRight(c.config.Address, "/") + "/v1"
	for _, segment := range path {
		if strings.Trim(segment, ".") == "" {
			return reply, fault.New(fault.Invalid, "%q is not a name", segment)
		}
		address += "/" + url.PathEscape(segment)
	}
	request, err := http.NewRequestWithContext(ctx, method, address+"?"+query.Encode(), content)
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	if c.key != "" {
		request.Header.Set("Idempotency-Key", c.key)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return reply, c.unreachable(errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		problem := api.Problem{Status: response.StatusCode, Detail: c.config.Address + " answered " + response.Status}
		_ = json.NewDecoder(response.Body).Decode(&problem) // a proxy's answer is not JSON
		return reply, problem.Err()
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber() // a step's outputs may hold any integer
	if err := decoder.Decode(&reply); err != nil {
		return reply, c.unreachable(err)
	}
	return reply, nil
}

func (c *Client) unreachable(err error) error {
	remedy := "Check that it is running, and that this is its --api-listen address."
	if c.config.Authority == "" && strings.HasPrefix(c.config.Address, "https") {
		remedy += " To trust the relay's own certificate, log in with --authority and the fingerprint from its client.yaml."
	}
	return fault.New(fault.Transient, "cannot reach the relay at %s: %w", c.config.Address, err).Fix("%s", remedy)
}

// Agents lists the enrolled machines.
func (c *Client) Agents(ctx context.Context) ([]api.Agent, error) {
	return call[[]api.Agent](ctx, c, http.MethodGet, []string{"agents"}, nil, nil)
}

// JoinToken makes a one-time join token.
func (c *Client) JoinToken(ctx context.Context, agent string, lifetime time.Duration) (api.JoinToken, error) {
	query := url.Values{"seconds": {strconv.FormatInt(max(int64(lifetime/time.Second), 1), 10)}}
	return call[api.JoinToken](ctx, c, http.MethodPost, []string{"agents", agent, "tokens"}, query, nil)
}

// Revoke shuts an agent out.
func (c *Client) Revoke(ctx context.Context, agent string) (api.Revocation, error) {
	return call[api.Revocation](ctx, c, http.MethodPost, []string{"agents", agent, "revoke"}, nil, nil)
}

// Check has an agent examine itself.
func (c *Client) Check(ctx context.Context, agent string) ([]api.Check, error) {
	return call[[]api.Check](ctx, c, http.MethodPost, []string{"agents", agent, "check"}, nil, nil)
}

// Rotate has an agent renew its certificate and credentials.
func (c *Client) Rotate(ctx context.Context, agent string) ([]api.Credential, error) {
	return call[[]api.Credential](ctx, c, http.MethodPost, []string{"agents", agent, "rotate"}, nil, nil)
}

// RotateAuthority replaces the relay's certificate authority.
func (c *Client) RotateAuthority(ctx context.Context) (api.Authority, error) {
	return call[api.Authority](ctx, c, http.MethodPost, []string{"authority", "rotate"}, nil, nil)
}

// Destinations lists the destinations.
func (c *Client) Destinations(ctx context.Context) ([]api.Destination, error) {
	return call[[]api.Destination](ctx, c, http.MethodGet, []string{"destinations"}, nil, nil)
}

// CheckDestination has the relay probe a destination.
func (c *Client) CheckDestination(ctx context.Context, name string) (api.Check, error) {
	return call[api.Check](ctx, c, http.MethodPost, []string{"destinations", name, "check"}, nil, nil)
}

// Tables lists a connection's tables, or those that match a pattern.
func (c *Client) Tables(ctx context.Context, from spec.From, pattern string) ([]api.SourceTable, error) {
	return call[[]api.SourceTable](ctx, c, http.MethodGet, []string{"agents", from.Agent, "connections", from.Connection, "tables"}, url.Values{"pattern": {pattern}}, nil)
}

// Preview returns a table's or file's first rows. Read is empty, or a job's `read` settings as YAML.
func (c *Client) Preview(ctx context.Context, from spec.From, table string, rows int, read string) (api.Preview, error) {
	query := url.Values{"table": {table}, "rows": {strconv.Itoa(rows)}, "read": {read}}
	return call[api.Preview](ctx, c, http.MethodGet, []string{"agents", from.Agent, "connections", from.Connection, "preview"}, query, nil)
}

// Submit starts a copy.
func (c *Client) Submit(ctx context.Context, request *spec.Copy) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, []string{"runs"}, nil, request)
}

// Run returns a run as soon as it has ended, or as it is after the wait.
func (c *Client) Run(ctx context.Context, id string, wait time.Duration) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodGet, []string{"runs", id}, url.Values{"wait_ms": {strconv.FormatInt(wait.Milliseconds(), 10)}}, nil)
}

// Cancel stops a run.
func (c *Client) Cancel(ctx context.Context, id string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, []string{"runs", id, "cancel"}, nil, nil)
}
