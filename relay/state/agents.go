package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/api"
)

// Node is one enrolled machine of an agent.
type Node struct{ Agent, ID string }

// About is what a node says of itself.
type About struct {
	Version     string   `json:"version"`
	Host        string   `json:"host"`
	Transport   string   `json:"transport"`
	Connections []string `json:"connections"`
	// Runs caps the node's copies, and MaxRuns those of the whole agent on each connection.
	Runs    int              `json:"runs,omitempty"`
	MaxRuns map[string]int32 `json:"max_runs,omitempty"`
	Process *api.Process     `json:"process,omitempty"`

	Credentials []api.Credential `json:"credentials,omitempty"`
}

// hash is how secrets are stored. They are random, so a fast hash is enough.
func hash(secret []byte) string {
	sum := sha256.Sum256(secret)
	return hex.EncodeToString(sum[:])
}

// AddJoinToken lets one machine enrol as the agent until the given time.
func (s *Store) AddJoinToken(ctx context.Context, agent string, secret []byte, expires time.Time) error {
	return s.change(ctx, func(t *tx) {
		t.exec("INSERT INTO join_tokens (hash, agent, expires_at) VALUES ($1, $2, $3)", hash(secret), agent, expires.UnixMicro())
	})
}

// JoinTokenLive reports whether the token is known and has not expired.
func (s *Store) JoinTokenLive(ctx context.Context, secret []byte) (live bool, err error) {
	err = s.look(ctx, func(t *tx) {
		live = len(t.strings("SELECT agent FROM join_tokens WHERE hash = $1 AND expires_at >= $2", hash(secret), t.now)) > 0
	})
	return live, err
}

// Enrol spends a join token on a key. The same key may use it again until it expires, in case the reply was lost.
func (s *Store) Enrol(ctx context.Context, secret []byte, keyFingerprint string) (node Node, err error) {
	refuse := func(why string) error {
		return fault.New(fault.Denied, "the join token %s", why).Fix("Get a new one with `outflow agent token NAME`.")
	}
	err = s.write(ctx, func(t *tx) error {
		var expires int64
		switch {
		case !t.one("SELECT agent, expires_at, used_by FROM join_tokens WHERE hash = $1", []any{hash(secret)}, &node.Agent, &expires, &node.ID):
			return refuse("is not known to this relay, or was withdrawn")
		case node.ID != "" && t.checkNode(node, keyFingerprint) != nil:
			return refuse("has already been used")
		case t.now > expires:
			return refuse("has expired")
		case node.ID == "":
			node.ID = strings.ToLower(rand.Text()[:12])
			t.exec("INSERT INTO nodes (id, agent, key_fingerprint, enrolled_at, certificate_expires) VALUES ($1, $2, $3, $4, $4)", node.ID, node.Agent, keyFingerprint, t.now)
			t.exec("UPDATE join_tokens SET used_by = $1 WHERE hash = $2", node.ID, hash(secret))
		}
		return nil
	})
	return node, err
}

// Certified records when the node's newest certificate ends.
func (s *Store) Certified(ctx context.Context, node Node, expires time.Time) error {
	return s.change(ctx, func(t *tx) {
		t.exec("UPDATE nodes SET certificate_expires = $1 WHERE id = $2", expires.UnixMicro(), node.ID)
	})
}

// CheckNode fails unless the node is enrolled with this key and not revoked.
func (s *Store) CheckNode(ctx context.Context, node Node, keyFingerprint string) error {
	return s.read(ctx, func(t *tx) error { return t.checkNode(node, keyFingerprint) })
}

func (t *tx) checkNode(node Node, keyFingerprint string) error {
	var revoked int64
	if !t.one("SELECT revoked_at FROM nodes WHERE id = $1 AND agent = $2 AND key_fingerprint = $3", []any{node.ID, node.Agent, keyFingerprint}, &revoked) {
		return fault.New(fault.Denied, "agent %s is not enrolled with this relay", node.Agent).Fix("Enrol it again, with a token from `outflow agent token %s`.", node.Agent)
	}
	if revoked != 0 {
		return NodeRevoked(node)
	}
	return nil
}

// Revoked returns the error for all that a revoked agent asks, or was asked.
func Revoked(agent string) error {
	return fault.New(fault.Revoked, "agent %s has been revoked", agent).Fix("To use it again, enrol it with a new token from `outflow agent token %s`.", agent)
}

// Revoke withdraws all of an agent's nodes and unused join tokens, and returns its open tasks.
func (s *Store) Revoke(ctx context.Context, agent string) (tasks []string, err error) {
	err = s.write(ctx, func(t *tx) error {
		withdrawn := t.exec("DELETE FROM join_tokens WHERE agent = $1 AND used_by = ''", agent)
		if withdrawn+t.exec("UPDATE nodes SET revoked_at = $1 WHERE agent = $2", t.now, agent) == 0 {
			return t.unknownAgent(agent)
		}
		tasks = t.strings("SELECT id FROM tasks WHERE agent = $1 AND status <> 'done'", agent)
		return nil
	})
	return tasks, err
}

func (t *tx) unknownAgent(agent string) error {
	return fault.New(fault.NotFound, "no agent named %s is enrolled", agent).
		Fix("%s To add one, start with `outflow agent token %s`.", suggest.Hint(agent, t.strings("SELECT DISTINCT agent FROM nodes WHERE revoked_at = 0")), agent)
}

// checkAgent fails unless the agent has a node that could take work, now or later.
func (t *tx) checkAgent(agent string) error {
	var all, usable int64
	t.one("SELECT count(*), count(CASE WHEN revoked_at = 0 THEN 1 END) FROM nodes WHERE agent = $1", []any{agent}, &all, &usable)
	switch {
	case all == 0:
		return t.unknownAgent(agent)
	case usable == 0:
		return fault.New(fault.Denied, "%w", Revoked(agent))
	}
	return nil
}

// Agents lists every node.
func (s *Store) Agents(ctx context.Context) ([]api.Agent, error) {
	agents := []api.Agent{}
	err := s.look(ctx, func(t *tx) {
		var node Node
		var run string
		inHand := map[string][]string{}
		t.each("SELECT node, id FROM tasks WHERE status = 'leased' AND slot = 'copy' ORDER BY created_at", nil, []any{&node.ID, &run},
			func() { inHand[node.ID] = append(inHand[node.ID], run) })
		var expires, revoked, drained, seen int64
		var aboutText string
		t.each("SELECT agent, id, certificate_expires, revoked_at, drained_at, last_seen, about FROM nodes ORDER BY agent, enrolled_at", nil,
			[]any{&node.Agent, &node.ID, &expires, &revoked, &drained, &seen, &aboutText}, func() {
				var about About
				t.decode(aboutText, &about)
				status := "offline"
				switch {
				case revoked != 0:
					status = "revoked"
				case drained != 0 && len(inHand[node.ID]) > 0:
					status = "draining"
				case drained != 0:
					status = "drained"
				case seen > t.now-onlineTime.Microseconds():
					status = "online"
				}
				agents = append(agents, api.Agent{
					Name: node.Agent, Node: node.ID, Status: status, Host: about.Host, Version: about.Version, Process: about.Process, Transport: about.Transport,
					Connections: append([]string{}, about.Connections...), LastSeen: moment(seen), CertificateExpires: moment(expires),
					Runs: inHand[node.ID], Slots: about.Runs, Credentials: about.Credentials,
				})
			})
	})
	return agents, err
}
