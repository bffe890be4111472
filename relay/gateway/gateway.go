// Package gateway is the relay's end of the conversation with agents: it finds out who calls,
// and turns the messages into calls on runs and commits.
package gateway

import (
	"context"
	"crypto/x509"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"outflow/certs/authority"
	"outflow/certs/trust"
	"outflow/internal/fault"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
	"outflow/relay/run"
	"outflow/relay/state"
)

// Gateway serves agents.
type Gateway struct {
	wire.UnimplementedRelayServer
	Runs      *run.Runs
	Authority *authority.Authority
	// A certificate can still be renewed for CertificateGrace after it has expired.
	CertificateLifetime, CertificateGrace time.Duration
	Log                                   *slog.Logger

	presence presence
	verified lately[*x509.Certificate, verified]
	failures lately[string, int] // of enrolments, by address

	mu    sync.Mutex
	calls map[state.Node]map[*caller]bool
}

// caller is the agent behind one call.
type caller struct {
	state.Node
	certificate *x509.Certificate
	cancel      context.CancelCauseFunc
	pulling     state.Slot // guarded by Gateway.mu
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// NewServer returns the gRPC server.
func (g *Gateway) NewServer() *grpc.Server {
	server := transport.NewServer(grpc.UnaryInterceptor(serving(g.serve).unary), grpc.StreamInterceptor(g.stream))
	wire.RegisterRelayServer(server, g)
	return server
}

// serving finds out who makes a call, and has it handled.
type serving func(ctx context.Context, method string, handle func(context.Context) error) error

func (serve serving) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	err = serve(ctx, info.FullMethod, func(ctx context.Context) error {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, err
}

type callerStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s callerStream) Context() context.Context { return s.ctx }

// stream returns as soon as the call is cut off, although the handler may be waiting for a frame;
// the stream's end then releases it.
func (g *Gateway) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return g.serve(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		done := make(chan error, 1)
		go func() { done <- handler(server, callerStream{stream, ctx}) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (g *Gateway) serve(ctx context.Context, method string, handle func(context.Context) error) error {
	if err := checkVersion(ctx); err != nil {
		return wire.ToStatus(err)
	}
	chain := chainOf(ctx)
	if method == wire.Relay_Enrol_FullMethodName || method == wire.Relay_Clock_FullMethodName && len(chain) == 0 {
		return wire.ToStatus(handle(ctx))
	}
	who, err := g.identify(chain, method == wire.Relay_Renew_FullMethodName || method == wire.Relay_Heartbeat_FullMethodName)
	if err != nil {
		return wire.ToStatus(err)
	}
	// The call is listed before the state is asked, so that a revocation cannot fall between the two.
	ctx, who.cancel = context.WithCancelCause(context.WithValue(ctx, callerKey{}, who))
	defer g.track(who)()
	if err = g.Runs.Store.CheckNode(ctx, who.Node, string(trust.FingerprintOf(who.certificate))); err == nil {
		err = handle(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return wire.ToStatus(err)
}

func checkVersion(ctx context.Context) error {
	version, _ := strconv.Atoi(append(metadata.ValueFromIncomingContext(ctx, wire.VersionHeader), "")[0])
	older := "agent"
	switch {
	case version > wire.Version:
		older = "relay"
	case version >= wire.OldestVersion:
		return nil
	}
	return fault.New(fault.Denied, "the agent speaks protocol version %d, and the relay %d to %d", version, wire.OldestVersion, wire.Version).Fix("Upgrade the %s.", older)
}

func chainOf(ctx context.Context) []*x509.Certificate {
	if remote, ok := peer.FromContext(ctx); ok {
		if info, ok := remote.AuthInfo.(credentials.TLSInfo); ok {
			return info.State.PeerCertificates
		}
	}
	return nil
}

// identify lets a lately expired certificate make only the calls that lead to its renewal.
func (g *Gateway) identify(chain []*x509.Certificate, renewing bool) (*caller, error) {
	if len(chain) == 0 {
		return nil, fault.New(fault.Denied, "the call came without a client certificate").Fix("Enrol the agent first.")
	}
	subject, err := g.verify(chain)
	switch expired := time.Since(chain[0].NotAfter); {
	case err != nil:
	case expired > g.CertificateGrace:
		err = fault.New(fault.Denied, "the agent's certificate expired at %s, more than %s ago", chain[0].NotAfter.Format(time.RFC3339), g.CertificateGrace).
			Fix("Enrol it again, with a token from `outflow agent token %s`, or raise certificate_grace in relay.yaml.", subject.Agent)
	case expired > 0 && !renewing:
		err = fault.New(fault.Transient, "the agent's certificate has expired").Fix("A running agent renews it by itself.")
	}
	return &caller{Node: state.Node{Agent: subject.Agent, ID: subject.Node}, certificate: chain[0]}, err
}

func (g *Gateway) track(who *caller) (untrack func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls == nil {
		g.calls = map[state.Node]map[*caller]bool{}
	}
	if g.calls[who.Node] == nil {
		g.calls[who.Node] = map[*caller]bool{}
	}
	g.calls[who.Node][who] = true
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if delete(g.calls[who.Node], who); len(g.calls[who.Node]) == 0 {
			delete(g.calls, who.Node)
		}
		who.cancel(nil)
	}
}

// CutOff ends every call that a revoked node has under way, or all of the agent's if node is empty.
func (g *Gateway) CutOff(agent, node string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for from, calls := range g.calls {
		for who := range calls {
			if from.Agent == agent && (node == "" || from.ID == node) {
				who.cancel(state.NodeRevoked(from))
			}
		}
	}
}

// supersede ends the node's earlier pull, which may be waiting on a dead connection where it would swallow a task.
func (g *Gateway) supersede(puller *caller, slot state.Slot) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for who := range g.calls[puller.Node] {
		if who.pulling == slot {
			who.cancel(fault.New(fault.Transient, "another process is pulling work with this agent's identity"))
		}
	}
	puller.pulling = slot
}
