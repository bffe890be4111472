package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"outflow/certs/secret"
	"outflow/certs/trust"
	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/protocol/api"
	"outflow/relay/state"
)

// OIDCSettings name an OpenID Connect provider, and say which of its users get which role.
type OIDCSettings struct {
	Issuer       string      `json:"issuer"`
	ClientID     string      `json:"client_id"`
	ClientSecret *secret.Ref `json:"client_secret"`
	CAFile       string      `json:"ca_file"`
	Scopes       []string    `json:"scopes"`
	NameClaim    string      `json:"name_claim"`
	RolesClaim   string      `json:"roles_claim"`
	// Roles has, for each role, the values of RolesClaim that give it.
	Roles map[api.Role][]string `json:"roles"`
}

// provider asks for the issuer's description and keys at each sign-in. Those are rare, and so nothing goes stale.
type provider struct {
	OIDCSettings
	redirect string
	secret   func(context.Context) (string, error)
	client   *http.Client
}

func newProvider(settings OIDCSettings, relayURL, dir string, secrets *vault.Client) (p *provider, err error) {
	switch _, safe := loopback.Confidential(settings.Issuer); {
	case !safe:
		return nil, fault.New(fault.Invalid, "issuer %q is not usable", settings.Issuer).Fix("Give the provider's https:// address, exactly as its ID tokens have it.")
	case settings.ClientID == "":
		return nil, fault.New(fault.Invalid, "client_id is missing").Fix("Register Outflow with the provider, and give the id that it gets.")
	case relayURL == "":
		return nil, fault.New(fault.Invalid, "the provider needs an address to send browsers back to").Fix("Add `url` under `api`, such as https://outflow.example.com.")
	case len(settings.Roles) == 0:
		return nil, fault.New(fault.Invalid, "without `roles`, nobody could sign in").Fix("Write it like roles: {admin: [data-platform], viewer: [staff]}.")
	}
	for role := range settings.Roles {
		if err := checkRole(role); err != nil {
			return nil, fmt.Errorf("roles: %w", err)
		}
	}
	if settings.RolesClaim = cmp.Or(settings.RolesClaim, "groups"); settings.Scopes == nil {
		settings.Scopes = []string{"profile", "email"}
	}
	if !slices.Contains(settings.Scopes, oidc.ScopeOpenID) {
		settings.Scopes = append([]string{oidc.ScopeOpenID}, settings.Scopes...)
	}
	transport, err := trust.Transport(fileurl.From(dir, settings.CAFile))
	if err != nil {
		return nil, err
	}
	p = &provider{OIDCSettings: settings, redirect: relayURL + callbackPath, client: &http.Client{Transport: transport, Timeout: 15 * time.Second}}
	if settings.ClientSecret != nil {
		p.secret, err = secrets.Reader("client_secret", settings.ClientSecret, dir)
	}
	return p, err
}

// discover takes a context from oidc.ClientContext.
func (p *provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	found, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		return nil, nil, fault.New(fault.Transient, "asking the identity provider about itself: %w", err).Fix("Try again, or check `issuer` and `ca_file` in relay.yaml.")
	}
	// Left to guess, the library would send a refused code a second time, and report only that it had been used.
	var offered claims
	_ = found.Claims(&offered) // it has been read as JSON already
	endpoint, ways := found.Endpoint(), offered.values("token_endpoint_auth_methods_supported")
	if endpoint.AuthStyle = oauth2.AuthStyleInHeader; p.secret == nil || ways != nil && !slices.Contains(ways, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return found, &oauth2.Config{ClientID: p.ClientID, Endpoint: endpoint, RedirectURL: p.redirect, Scopes: p.Scopes}, nil
}

// address returns where a browser signs in.
func (p *provider) address(ctx context.Context, t trip) (string, error) {
	_, config, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(t.state, oidc.Nonce(t.nonce), oauth2.S256ChallengeOption(t.verifier)), nil
}

// redeem trades the code that a browser brought back for what the provider says of its user.
func (p *provider) redeem(ctx context.Context, t trip, code string) (claims, error) {
	ctx = oidc.ClientContext(ctx, p.client)
	found, config, err := p.discover(ctx)
	if err == nil && p.secret != nil {
		config.ClientSecret, err = p.secret(ctx)
	}
	if err != nil {
		return nil, err
	}
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(t.verifier))
	if err != nil {
		return nil, notVouchedFor(err)
	}
	signed, _ := token.Extra("id_token").(string)
	id, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	var said claims
	if err == nil {
		err = id.Claims(&said)
	}
	switch party := said.first("azp"); {
	case err != nil:
		return nil, notVouchedFor(err)
	case id.Subject == "" || id.Nonce != t.nonce || party != "" && party != p.ClientID:
		return nil, notVouchedFor(errors.New("the ID token was not made for this sign-in"))
	case said.values(p.RolesClaim) != nil || found.UserInfoEndpoint() == "":
		return said, nil
	}
	// Some providers keep the ID token small, and give groups only here.
	var more claims
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil || info.Subject != id.Subject || info.Claims(&more) != nil {
		return said, nil //nolint:nilerr // the user is then refused for having no role, which names the claim
	}
	maps.Copy(more, said)
	return more, nil
}

func notVouchedFor(err error) error {
	cause, _ := fault.Parts(err)
	return fault.New(fault.Denied, "the sign-in at the identity provider did not succeed: %s", cause).Fix("Start again from the sign-in page.")
}

// person gives a user the highest role that their claims earn. With none, they are named and refused.
func (p *provider) person(said claims) (state.Holder, error) {
	verified := said["email_verified"] // some providers give it as text
	if verified == false || verified == "false" {
		delete(said, "email") // anyone could have typed it
	}
	name := cmp.Or(said.first(p.NameClaim), said.first("email"), said.first("preferred_username"), said.first("sub"))
	values := said.values(p.RolesClaim)
	if p.RolesClaim == "email" && verified != true && verified != "true" {
		values = nil
	}
	for _, role := range slices.Backward(api.Roles()) {
		if slices.ContainsFunc(p.Roles[role], func(wanted string) bool { return slices.Contains(values, wanted) }) {
			return state.Person(clip(name), role), nil
		}
	}
	return state.Person(name, ""), fault.New(fault.Denied, "%s has no role in Outflow", name).
		Fix("Ask an admin for one. Roles go by the claim %s, and by `roles` in relay.yaml.", p.RolesClaim)
}

type claims map[string]any

// values returns a claim's texts. A name with dots may also lead into objects, as realm_access.roles does.
func (c claims) values(name string) (texts []string) {
	switch value := c[name].(type) {
	case string:
		return []string{value}
	case []any:
		for _, element := range value {
			if text, isText := element.(string); isText {
				texts = append(texts, text)
			}
		}
	case nil:
		outer, rest, _ := strings.Cut(name, ".")
		if inner, isObject := c[outer].(map[string]any); isObject {
			return claims(inner).values(rest)
		}
	}
	return texts
}

func (c claims) first(name string) string { return cmp.Or(c.values(name)...) }
