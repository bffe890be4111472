package config

import (
	"context"
	"reflect"
	"sync"

	"outflow/certs/secret"
	"outflow/certs/vault"
	"outflow/internal/fault"
)

// SecretsSection is the part of agent.yaml that says where secrets are kept.
type SecretsSection struct {
	Vault *vault.Settings `json:"vault"`
}

// keeper is what outlives a change to agent.yaml.
type keeper struct {
	background sync.WaitGroup

	mu       sync.Mutex
	settings *vault.Settings // nil while the file has none
	client   *vault.Client   // the last one, which is closed if there are no settings
	closed   bool
	// What the present version of the file refers to.
	logins  map[string]*login // by connection
	secrets map[string]bool   // in Vault
}

// configureSecrets is called for each version of the file, before its secrets and credentials are asked for.
func (w *Watcher) configureSecrets(section SecretsSection) (err error) {
	k := &w.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logins, k.secrets = map[string]*login{}, map[string]bool{}
	if k.closed {
		return nil
	}
	if reflect.DeepEqual(section.Vault, k.settings) {
		if k.settings != nil {
			k.background.Go(w.dropUnusedLeases)
		}
		return nil
	}
	next := k.client
	if section.Vault != nil && k.client != nil {
		next, err = k.client.With(*section.Vault)
	} else if section.Vault != nil {
		next, err = vault.New(*section.Vault, w.Dir, w.Log)
	}
	if err != nil {
		return err
	}
	if k.settings != nil {
		k.background.Go(k.client.Close)
	}
	k.settings, k.client = section.Vault, next
	return nil
}

// dropUnusedLeases waits until the whole file has been read. A broken file drops nothing.
func (w *Watcher) dropUnusedLeases() {
	w.mu.Lock()
	defer w.mu.Unlock()
	k := &w.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if w.config == nil {
		return
	}
	used := map[string]bool{}
	for _, l := range k.logins {
		used[l.role] = true
	}
	k.client.Keep(used)
}

// Close gives up what was obtained for the file's secrets.
func (w *Watcher) Close() {
	k := &w.keeper
	k.mu.Lock()
	if k.settings != nil {
		k.background.Go(k.client.Close)
	}
	k.settings, k.closed = nil, true
	k.mu.Unlock()
	k.background.Wait()
}

// vault returns the client for the present settings, so that a copy under way follows a change to them.
func (k *keeper) vault() (*vault.Client, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.settings == nil {
		return nil, fault.New(fault.Invalid, "a secret is in Vault, but there is no `vault` section").
			Fix(`Add one, like vault: {address: "https://vault.corp:8200", token: {file: vault-token}}.`)
	}
	return k.client, nil
}

// secret returns the function that reads a secret when it is needed.
func (w *Watcher) secret(ref secret.Ref) (func(context.Context) (string, error), error) {
	if ref.Vault == "" {
		return func(context.Context) (string, error) { return ref.From(w.Dir).Resolve() }, nil
	}
	k := &w.keeper
	if _, err := k.vault(); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.secrets[ref.Vault] = true
	return func(ctx context.Context) (string, error) {
		client, err := k.vault()
		if err != nil {
			return "", err
		}
		value, err := client.Secret(ctx, ref.Vault)
		return value.Text, err
	}, nil
}

// CheckVault signs in to Vault, if agent.yaml names one, and describes the sign-in.
func (w *Watcher) CheckVault(ctx context.Context) (configured bool, detail string, err error) {
	if _, err := w.Current(); err != nil {
		return false, "", err
	}
	if client, none := w.keeper.vault(); none == nil {
		detail, err = client.Check(ctx)
		return true, detail, err
	}
	return false, "", nil
}
