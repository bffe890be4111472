package config

import (
	"context"
	"net/url"
	"path/filepath"

	"outflow/certs/secret"
	"outflow/connectors/source"
)

// SecretsSection is the part of agent.yaml that says where secrets are kept.
type SecretsSection struct{}

// LoginEntry is the part of a connection that says how it signs in.
type LoginEntry struct {
	Password *secret.Ref `json:"password"`
}

// keeper is what outlives a change to agent.yaml.
type keeper struct{}

// configureSecrets is called for each version of the file, before its secrets and credentials are asked for.
func (w *Watcher) configureSecrets(SecretsSection) error { return nil }

// Close gives up what was obtained for the file's secrets.
func (w *Watcher) Close() {}

// secret returns the function that reads a secret when it is needed.
func (w *Watcher) secret(ref secret.Ref) (func(context.Context) (string, error), error) {
	if ref.File != "" && !filepath.IsAbs(ref.File) {
		ref.File = filepath.Join(w.Dir, ref.File)
	}
	return func(context.Context) (string, error) { return ref.Resolve() }, nil
}

func (w *Watcher) credentials(_ string, user *url.Userinfo, entry LoginEntry) (_ source.Credentials, err error) {
	l := &login{user: user}
	if entry.Password != nil {
		l.password, err = w.secret(*entry.Password)
	}
	return l, err
}

// login reads the password anew for each connection, so it has nothing to forget when one is refused.
type login struct {
	user     *url.Userinfo
	password func(context.Context) (string, error)
}

func (l *login) Get(ctx context.Context) (got source.Login, err error) {
	got.User = l.user.Username()
	if got.Password, _ = l.user.Password(); l.password != nil {
		got.Password, err = l.password(ctx)
	}
	return got, err
}

func (*login) Refused(source.Login) {}
