// Package service is what users can ask of a relay, apart from how they ask.
package service

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"outflow/certs/authority"
	"outflow/certs/trust"
	"outflow/connectors/source/duckdb"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/notice"
	"outflow/relay/pipeline"
	"outflow/relay/run"
	"outflow/relay/state"
	"outflow/relay/step"
	"outflow/relay/trigger"
)

const maxTokenLifetime = 7 * 24 * time.Hour

// Service is safe for concurrent use.
type Service struct {
	Runs      *run.Runs
	Store     *state.Store
	Pipelines *pipeline.Engine
	Triggers  *trigger.Triggers
	Notices   *notice.Receiver
	Advertise string
	Authority *authority.Authority
	// CutOff ends the calls that a node has under way, or all of an agent's if node is empty.
	CutOff func(agent, node string)
	// Readable names the built-in agent's connections.
	Readable []string
	SQL      *duckdb.Engine
	Lakes    step.Lakes
	// TestAlerts sends each webhook a test alert.
	TestAlerts func(context.Context) ([]api.Check, error)

	// sampling lets one sample be read at a time, which bounds their memory.
	sampling sync.Mutex
}

// JoinToken makes a token with which one machine can enrol as the agent.
func (s *Service) JoinToken(ctx context.Context, agent string, lifetime time.Duration) (api.JoinToken, error) {
	if err := spec.CheckIdentifier("agent", agent); err != nil {
		return api.JoinToken{}, err
	}
	if agent == state.BuiltIn.Agent {
		return api.JoinToken{}, fault.New(fault.Invalid, "the agent name %s is reserved", agent).Fix("Choose another.")
	}
	if lifetime <= 0 || lifetime > maxTokenLifetime {
		return api.JoinToken{}, fault.New(fault.Invalid, "a join token cannot last %s", lifetime).Fix("Choose at most %s.", maxTokenLifetime)
	}
	token := trust.JoinToken{Address: s.Advertise, Authority: s.Authority.Fingerprint(), Secret: make([]byte, trust.SecretSize)}
	rand.Read(token.Secret)
	expires := s.Store.Now().Add(lifetime).UTC()
	return api.JoinToken{Token: token.Encode(), ExpiresAt: expires}, s.Store.AddJoinToken(ctx, agent, token.Secret, expires)
}

// RotateAuthority replaces the relay's certificate authority, with no agent enrolled again.
func (s *Service) RotateAuthority(ctx context.Context) (api.Authority, error) {
	if err := s.Authority.Rotate(ctx); err != nil {
		return api.Authority{}, err
	}
	s.Runs.Log.Info("authority rotated", "authority", s.Authority.Fingerprint())
	return api.Authority{Fingerprint: string(s.Authority.Fingerprint())}, nil
}

// Submit stores a request and returns its run.
func (s *Service) Submit(ctx context.Context, request *spec.Copy) (api.Run, error) {
	if err := s.Accept(request); err != nil {
		return api.Run{}, err
	}
	id, err := s.Runs.Submit(ctx, request)
	if err != nil {
		return api.Run{}, err
	}
	return s.Store.Run(ctx, id, 0)
}
