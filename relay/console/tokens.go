package console

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/relay/access"
	"outflow/relay/console/ui"
)

func (c *console) addTokens() {
	c.handle("GET /tokens", "list-tokens", func(r *request) (page, error) { return c.tokens(r, nil, nil) })
	c.handle("POST /tokens", "create-token", c.createToken)
	c.handle("POST /tokens/{name}/revoke", "revoke-token", func(r *request) (page, error) {
		_, err := c.Store.RevokeAPIToken(r.Context(), r.PathValue("name"))
		return page{redirect: "/tokens"}, err
	})
	c.handle("POST /users/sign-out", "sign-out-user", func(r *request) (page, error) {
		user := strings.TrimSpace(r.PostFormValue("user"))
		ended, err := c.pages.SignOut(r.Context(), user)
		if err != nil {
			return page{}, err
		}
		return c.tokens(r, ui.Notice(ui.Neutral, h.P(g.Textf("Ended %s of %s.", ui.Counted(ended.Sessions, "session"), user))), nil)
	})
}

func (c *console) createToken(r *request) (page, error) {
	seconds, _ := strconv.ParseInt(r.PostFormValue("seconds"), 10, 64) // without it, the default holds
	token, err := c.pages.CreateToken(r.Context(), api.NewToken{Name: strings.TrimSpace(r.PostFormValue("name")), Role: api.Role(r.PostFormValue("role")), Seconds: seconds})
	if fault.KindOf(err) == fault.Invalid {
		p, listErr := c.tokens(r, ui.Problem(err.Error()), r.PostForm)
		p.status = access.Announce(r.w, err)
		return p, listErr
	}
	if err != nil {
		return page{}, err
	}
	return c.tokens(r, ui.Card("The token "+token.Name, nil, h.Div(h.Class("stack"),
		h.P(g.Text("Copy it now. Only its hash is kept, so it cannot be shown again.")), ui.Code(token.Secret))), nil)
}

// tokens shows the outcome of a form above the list, and what was typed into one that failed.
func (c *console) tokens(r *request, outcome g.Node, typed url.Values) (page, error) {
	tokens, err := c.Store.APITokens(r.Context(), r.query("after"), pageSize+1)
	var first, next string
	if r.query("after") != "" {
		first = "/tokens"
	}
	if len(tokens) > pageSize {
		tokens = tokens[:pageSize]
		next = "/tokens?after=" + url.QueryEscape(tokens[pageSize-1].Name)
	}
	list := ui.Table([]string{"Name", "Role", "Status", "~Ends", "~Last used", "~Created by", ""}, tokens, func(t api.Token) []g.Node {
		ends := ui.Ago(t.ExpiresAt)
		if t.ExpiresAt.IsZero() && t.Status == "active" {
			ends = ui.Muted("never")
		} else if t.Status == "revoked" {
			ends = ui.Muted(ui.None)
		}
		return []g.Node{
			ui.Link("/audit?actor="+url.QueryEscape("token:"+t.Name), t.Name), g.Text(ui.Capital(string(t.Role))), ui.Badge(t.Status),
			ends, ui.Ago(t.LastUsed), g.Text(cmp.Or(t.CreatedBy, "the relay")),
			g.If(t.Status == "active", r.button("revoke-token", "/tokens/"+url.PathEscape(t.Name)+"/revoke", "Revoke",
				"Revoke the token "+t.Name+"? Whatever uses it stops working at once.")),
		}
	})
	return page{
		title: "Tokens", section: "tokens", lead: g.Text("A token lets a program or a person in, with one role, until it ends."),
		body: g.Group{outcome, ui.Card("", nil, list, ui.ForwardPager(first, next)),
			ui.Columns(tokenForm(typed), g.If(c.pages.ProviderLink("") != "", signOutForm()))},
	}, err
}

func tokenForm(typed url.Values) g.Node {
	roles := []ui.Option{
		{Value: string(api.Viewer), Label: "Viewer: sees how things stand, and no rows"},
		{Value: string(api.Operator), Label: "Operator: also runs jobs, and reads rows"},
		{Value: string(api.Admin), Label: "Admin: also manages agents and tokens"},
	}
	var lifetimes []ui.Option
	for _, days := range []int{1, 7, 30, 90, 365} {
		lifetimes = append(lifetimes, ui.Option{Value: strconv.Itoa(days * 24 * 60 * 60), Label: ui.Counted(days, "day")})
	}
	usual := strconv.Itoa(int(access.DefaultTokenLifetime.Seconds()))
	return ui.Card("New token", nil, form("/tokens", h.Class("stack"),
		ui.Field("Name", "Who or what will use it. The audit log shows this name.", ui.Input("name", typed.Get("name"), h.Required())),
		ui.Field("Role", "", ui.Select("role", typed.Get("role"), roles)),
		ui.Field("Lasts", "", ui.Select("seconds", cmp.Or(typed.Get("seconds"), usual), lifetimes)),
		ui.Row(ui.Button("Create token", ui.Primary))))
}

func signOutForm() g.Node {
	return ui.Card("Sign someone out", nil, form("/users/sign-out", h.Class("stack"),
		ui.Field("User", "As the audit log names them. Take their role away at the identity provider first, or they can sign in again.", ui.Input("user", "", h.Required())),
		ui.Row(ui.Button("End their sessions", ui.Danger))))
}
