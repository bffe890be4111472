// Package endpoint calls the HTTP services that relay.yaml names. No call leaves its endpoint's host, and nothing
// that it returns holds a secret of the endpoint's.
package endpoint

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"outflow/certs/secret"
	"outflow/certs/trust"
	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
)

// Config is an entry of `endpoints`.
type Config struct {
	URL string `json:"url"`
	// SecretURL is for a web hook, whose address is its password.
	SecretURL *secret.Ref `json:"secret_url"`
	PlainHTTP bool        `json:"plain_http"`
	CAFile    string      `json:"ca_file"`

	Token    *secret.Ref `json:"token"`
	Username string      `json:"username"`
	Password *secret.Ref `json:"password"`
	// LoginURL takes the username and password as JSON and gives a token, as Airflow 3 does.
	LoginURL      string                 `json:"login_url"`
	OAuth         *OAuth                 `json:"oauth"`
	SecretHeaders map[string]*secret.Ref `json:"secret_headers"`
}

// OAuth is a sign-in by client credentials.
type OAuth struct {
	TokenURL     string      `json:"token_url"`
	ClientID     string      `json:"client_id"`
	ClientSecret *secret.Ref `json:"client_secret"`
	Scopes       []string    `json:"scopes"`
}

type reader = func(context.Context) (string, error)

// Endpoint is safe for concurrent use.
type Endpoint struct {
	name   string
	config Config
	client *http.Client
	// secrets are by their settings' names, and headers by their own.
	secrets, headers map[string]reader
	granted          grant
}

// Set is the relay's endpoints, by name.
type Set map[string]*Endpoint

// Open checks the entries, without calling any. Relative paths start at dir. Secrets is nil without Vault.
func Open(configs map[string]Config, dir string, secrets *vault.Client) (set Set, err error) {
	set = Set{}
	for name, config := range configs {
		set[name] = &Endpoint{name: name, config: config}
		if err = spec.CheckIdentifier("endpoint", name); err == nil {
			err = set[name].open(dir, secrets)
		}
		if err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", name, err)
		}
	}
	return set, nil
}

// Get returns one endpoint.
func (s Set) Get(name string) (*Endpoint, error) {
	if s[name] == nil {
		return nil, fault.New(fault.NotFound, "relay.yaml has no endpoint named %s", name).
			Fix("%s Only what is listed under `endpoints` can be called.", suggest.Hint(name, slices.Collect(maps.Keys(s))))
	}
	return s[name], nil
}

func (e *Endpoint) open(dir string, client *vault.Client) (err error) {
	c := e.config
	if err := c.check(); err != nil {
		return err
	}
	refs := map[string]*secret.Ref{"secret_url": c.SecretURL, "token": c.Token, "password": c.Password}
	if c.OAuth != nil {
		refs["client_secret"] = c.OAuth.ClientSecret
	}
	if e.secrets, err = readers(refs, dir, client); err != nil {
		return err
	}
	if e.headers, err = readers(c.SecretHeaders, dir, client); err != nil {
		return err
	}
	transport, err := trust.Transport(fileurl.From(dir, c.CAFile))
	if err != nil {
		return err
	}
	e.client = &http.Client{Transport: transport, Timeout: callTimeout, CheckRedirect: follow}
	return nil
}

func readers(refs map[string]*secret.Ref, dir string, client *vault.Client) (all map[string]reader, err error) {
	all = map[string]reader{}
	for name, ref := range refs {
		if ref != nil && err == nil {
			all[name], err = client.Reader(name, ref, dir)
		}
	}
	return all, err
}

func (c Config) check() error {
	ways := slices.DeleteFunc([]bool{c.Token != nil, c.Password != nil, c.OAuth != nil}, func(is bool) bool { return !is })
	switch {
	case (c.URL == "") == (c.SecretURL == nil):
		return fault.New(fault.Invalid, "it needs either `url` or `secret_url`").Fix("Give exactly one.")
	case len(ways) > 1:
		return fault.New(fault.Invalid, "it has several ways to sign in").Fix("Give one of `token`, `oauth`, and `username` with `password`.")
	case (c.Username == "") != (c.Password == nil) || c.LoginURL != "" && c.Password == nil:
		return fault.New(fault.Invalid, "`username` or `password` is missing").Fix("Give both.")
	case c.OAuth != nil && (c.OAuth.TokenURL == "" || c.OAuth.ClientID == "" || c.OAuth.ClientSecret == nil):
		return fault.New(fault.Invalid, "`oauth` is not complete").Fix("Give `token_url`, `client_id` and `client_secret`.")
	}
	for name, ref := range c.SecretHeaders {
		if !httpguts.ValidHeaderFieldName(name) || ref == nil {
			return fault.New(fault.Invalid, "secret_headers: %q is not a header's name, or has no value", name).Fix("Write it like X-Api-Key: {env: API_KEY}.")
		}
	}
	addresses := map[string]string{"url": c.URL, "login_url": c.LoginURL}
	if c.OAuth != nil {
		addresses["oauth.token_url"] = c.OAuth.TokenURL
	}
	for setting, text := range addresses {
		if _, err := c.parse(setting, text); text != "" && err != nil {
			return err
		}
	}
	return nil
}

// parse never repeats the address, which may be a secret.
func (c Config) parse(setting, text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http":
		return nil, fault.New(fault.Invalid, "%s is not a usable address", setting).Fix("Write it like https://host/path, with no user or password in it.")
	case address.Scheme == "http" && !c.PlainHTTP && !loopback.Host(address.Hostname()):
		return nil, fault.New(fault.Invalid, "%s would be called without TLS", setting).Fix("Use https://, or add `plain_http: true` on a network that you trust.")
	}
	return address, nil
}
