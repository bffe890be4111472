package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"outflow/certs/secret"
	"outflow/internal/fault"
)

const (
	// With a value in hand, a silent Vault is waited for only briefly, and then left alone for a while.
	briefWait, awayPause = 2 * time.Second, 15 * time.Second
)

// Value is a secret that has no lease.
type Value struct {
	Text string
	Age
	user string // of a static role
}

type reader func(ctx context.Context, reference string) (Value, error)

// Secret returns a field of a KV secret, given as PATH#FIELD. It asks Vault each time; in an outage it returns the last value.
func (c *Client) Secret(ctx context.Context, reference string) (Value, error) {
	return c.recent(ctx, reference, c.readKV)
}

// NewSecret is Secret from Vault itself.
func (c *Client) NewSecret(ctx context.Context, reference string) (Value, error) {
	return c.fetch(ctx, reference, c.readKV)
}

// Forget drops the last value of a secret or static role if it is this one, which has been turned down.
func (c *Client) Forget(reference, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values[reference].Text == text {
		delete(c.values, reference)
	}
}

func (c *Client) recent(ctx context.Context, reference string, read reader) (Value, error) {
	c.mu.Lock()
	last, held := c.values[reference]
	away := time.Now().Before(c.awayUntil)
	c.mu.Unlock()
	if !held {
		return c.fetch(ctx, reference, read)
	} else if away {
		return last, nil
	}
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	value, err := c.fetch(brief, reference, read)
	if !errors.Is(err, errUnavailable) || ctx.Err() != nil {
		return value, err
	}
	c.log.Warn("using the secret in hand", "error", err)
	if brief.Err() != nil {
		c.mu.Lock()
		c.awayUntil = time.Now().Add(awayPause)
		c.mu.Unlock()
	}
	return last, nil
}

func (c *Client) fetch(ctx context.Context, reference string, read reader) (Value, error) {
	value, err := read(ctx, reference)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.values[reference], c.awayUntil = value, time.Time{}
	} else if !errors.Is(err, errUnavailable) {
		delete(c.values, reference)
	}
	return value, err
}

func (c *Client) readKV(ctx context.Context, reference string) (Value, error) {
	at, field, err := secret.SplitVault(reference)
	if err != nil {
		return Value{}, err
	}
	// This is how Vault's own command line learns the version; any right under the mount allows it.
	mount, _, err := c.call(ctx, "sys/internal/ui/mounts/"+at, nil)
	if fault.KindOf(err) == fault.Denied {
		return Value{}, fault.New(fault.Denied, "Vault has no mount for %s that this sign-in may use", at).
			Fix("Check the path and vault.namespace, and allow `read` in the policy: on MOUNT/data/NAME for KV version 2.")
	} else if err != nil {
		return Value{}, err
	}
	if kind := text(mount, "type"); kind != "kv" && kind != "generic" {
		return Value{}, fault.New(fault.Invalid, "%s is not in a KV engine", at).Fix("For a database role, write credentials: {vault: %s}.", at)
	}
	options, _ := mount.Data["options"].(map[string]any)
	versioned, request := options["version"] == "2", at
	prefix := text(mount, "path")
	name := strings.TrimPrefix(at, prefix)
	if versioned {
		request = prefix + "data/" + name
	}
	reply, _, err := c.call(ctx, request, nil)
	var value Value
	var fields map[string]any
	if err == nil {
		if fields = reply.Data; versioned {
			metadata, _ := fields["metadata"].(map[string]any)
			value.Issued = moment(metadata, "created_time")
			fields, _ = fields["data"].(map[string]any)
		}
		if fields == nil {
			err = fault.New(fault.NotFound, "Vault has no secret at %s", at).Fix("Check the path with `vault kv get %s`.", at)
		}
	}
	if short, long := strings.CutPrefix(name, "data/"); err != nil && fault.KindOf(err) != fault.Transient && versioned && long {
		return value, fault.New(fault.KindOf(err), "no secret could be read at %s", request).Fix("Leave out data/, as `vault kv get` does: %s%s#%s.", prefix, short, field)
	} else if err != nil {
		return value, err
	}
	switch content := fields[field].(type) {
	case string, json.Number:
		value.Text = fmt.Sprint(content)
		return value, nil
	}
	return value, fault.New(fault.NotFound, "the secret %s has no text in a field named %s", at, field).
		Fix("Its fields are: %s.", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
}
