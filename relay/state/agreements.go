package state

import "context"

// Agreement is a value that all relays go by.
type Agreement struct {
	store *Store
	name  string
}

// Agreement returns the one of that name, which is empty at first.
func (s *Store) Agreement(name string) Agreement { return Agreement{s, name} }

// AuthorityAgreement names the certificate authority of relays that share a state.
const AuthorityAgreement = "authority"

func (a Agreement) topic() string { return "agreement " + a.name }

func (t *tx) agreement(name string) (value string) {
	t.one("SELECT body FROM agreements WHERE name = $1", []any{name}, &value)
	return value
}

func (t *tx) agree(name, value string) {
	t.exec("INSERT INTO agreements (name, body) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = excluded.body", name, value)
}

// Load returns the value.
func (a Agreement) Load(ctx context.Context) (value string, err error) {
	err = a.store.look(ctx, func(t *tx) {
		value = t.agreement(a.name)
	})
	return value, err
}

// Swap replaces the value if it is still old, and returns the one that holds now.
func (a Agreement) Swap(ctx context.Context, old, next string) (value string, err error) {
	err = a.store.change(ctx, func(t *tx) {
		if value = t.agreement(a.name); value == old {
			t.agree(a.name, next)
			value, t.topics = next, append(t.topics, a.topic())
		}
	})
	return value, err
}

// AwaitChange returns the value once it is no longer old.
func (a Agreement) AwaitChange(ctx context.Context, old string) (value string, err error) {
	err = a.store.signals.await(ctx, a.topic(), forever, func() (bool, error) {
		value, err = a.Load(ctx)
		return value != old, err
	})
	return value, err
}
