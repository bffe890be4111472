package state

import (
	"context"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/api"
)

// usePrecision spares nearly every request a write.
const usePrecision = time.Hour

// Holder is whom a token or a session stands for.
type Holder struct {
	api.Principal
	// token is the hash of the API token with which the holder's sessions end. A person has none.
	token string
}

// Person returns the holder for someone whom an identity provider vouches for.
func Person(name string, role api.Role) Holder {
	return Holder{Principal: api.Principal{Name: name, Kind: "user", Role: role}}
}

// ReplaceAPIToken makes the secret the only valid one under its name, as an admin's that does not expire.
func (s *Store) ReplaceAPIToken(ctx context.Context, name, secret string) error {
	return s.change(ctx, func(t *tx) {
		t.putToken(api.Token{Name: name, Role: api.Admin, Secret: secret}, 0)
	})
}

// AddAPIToken stores a token, unless an active one has its name.
func (s *Store) AddAPIToken(ctx context.Context, token api.Token, lifetime time.Duration) (stored api.Token, err error) {
	err = s.write(ctx, func(t *tx) error {
		if held := t.tokens("WHERE name = $1", token.Name); len(held) > 0 && held[0].Status == "active" {
			return fault.New(fault.Invalid, "there is a token named %s already", token.Name).Fix("Choose another name, or revoke that one first.")
		}
		expires := t.now + lifetime.Microseconds()
		t.putToken(token, expires)
		stored = token
		stored.Status, stored.CreatedAt, stored.ExpiresAt = "active", moment(t.now), moment(expires)
		return nil
	})
	return stored, err
}

func (t *tx) putToken(token api.Token, expires int64) {
	t.exec("DELETE FROM api_tokens WHERE name = $1", token.Name)
	t.exec("INSERT INTO api_tokens (hash, name, role, created_by, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
		hash([]byte(token.Secret)), token.Name, string(token.Role), token.CreatedBy, t.now, expires)
}

func (t *tx) tokens(where string, args ...any) []api.Token {
	tokens := []api.Token{}
	var token api.Token
	var created, expires, revoked, used int64
	t.each("SELECT name, role, created_by, created_at, expires_at, revoked_at, last_used FROM api_tokens "+where, args,
		[]any{&token.Name, &token.Role, &token.CreatedBy, &created, &expires, &revoked, &used}, func() {
			token.CreatedAt, token.ExpiresAt, token.LastUsed = moment(created), moment(expires), moment(used)
			switch {
			case revoked != 0:
				token.Status = "revoked"
			case expires != 0 && expires <= t.now:
				token.Status = "expired"
			default:
				token.Status = "active"
			}
			tokens = append(tokens, token)
		})
	return tokens
}

// APITokens lists the tokens whose names come after the given one.
func (s *Store) APITokens(ctx context.Context, after string, limit int) (tokens []api.Token, err error) {
	err = s.look(ctx, func(t *tx) {
		tokens = t.tokens("WHERE name > $1 ORDER BY name LIMIT $2", after, limit)
	})
	return tokens, err
}

// RevokeAPIToken ends a token, and with it its sessions and links.
func (s *Store) RevokeAPIToken(ctx context.Context, name string) (token api.Token, err error) {
	err = s.write(ctx, func(t *tx) error {
		t.exec("UPDATE api_tokens SET revoked_at = $1 WHERE name = $2 AND revoked_at = 0", t.now, name)
		found := t.tokens("WHERE name = $1", name)
		if len(found) == 0 {
			return fault.New(fault.NotFound, "there is no token named %q", name).Fix("%s", suggest.Hint(name, t.strings("SELECT name FROM api_tokens WHERE revoked_at = 0")))
		}
		token = found[0]
		return nil
	})
	return token, err
}

// CheckAPIToken fails as fault.Denied for a token that is not valid.
func (s *Store) CheckAPIToken(ctx context.Context, secret string) error {
	_, err := s.TokenHolder(ctx, secret)
	return err
}

// TokenHolder returns whom a token stands for. One that has ended is fault.Denied, and is returned with its name and no role.
func (s *Store) TokenHolder(ctx context.Context, secret string) (holder Holder, err error) {
	var used time.Time
	err = s.read(ctx, func(t *tx) (err error) {
		holder, used, err = t.holder(hash([]byte(secret)))
		return err
	})
	if err == nil && s.Now().Sub(used) > usePrecision {
		_ = s.change(ctx, func(t *tx) { // a state that cannot be written can still be looked at
			t.exec("UPDATE api_tokens SET last_used = $1 WHERE hash = $2", t.now, holder.token)
		})
	}
	return holder, err
}

func (t *tx) holder(tokenHash string) (holder Holder, used time.Time, err error) {
	found := t.tokens("WHERE hash = $1", tokenHash)
	if len(found) == 0 {
		return holder, used, fault.New(fault.Denied, "the API token is missing or not valid").
			Fix("Ask an admin for one, or use the one in client.yaml in the relay's data folder. If all are lost, run `outflow relay recover` there.")
	}
	token := found[0]
	holder = Holder{api.Principal{Name: token.Name, Kind: "token"}, tokenHash}
	if token.Status != "active" {
		return holder, used, fault.New(fault.Denied, "the API token %s is %s", token.Name, token.Status).Fix("An admin makes a new one with `outflow token create`.")
	}
	holder.Role = token.Role
	return holder, token.LastUsed, nil
}
