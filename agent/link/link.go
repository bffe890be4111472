// Package link is the agent's way to its relay. It dials out, repeats calls that the link cut short,
// and renews the certificate.
package link

import (
	"context"
	"crypto/tls"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"outflow/certs/identity"
	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

// CallTimeout bounds a call that is not repeated.
const CallTimeout = 30 * time.Second

// Link is safe for concurrent use.
type Link struct {
	dialer   *transport.Dialer // nil inside the relay
	conns    conns
	route    atomic.Pointer[transport.Route]
	identity atomic.Pointer[identity.Identity]
	renewing sync.Mutex
	hurry    chan struct{}
}

// conns gives uploads a connection of their own, so that a full one does not hold up heartbeats.
type conns struct {
	*grpc.ClientConn
	uploads *grpc.ClientConn
}

func (c *conns) open(connect func(...grpc.DialOption) (*grpc.ClientConn, error), options ...grpc.DialOption) (err error) {
	if c.ClientConn, err = connect(options...); err == nil {
		c.uploads, err = connect(options...)
	}
	return err
}

// Invoke asks about half a part on the connection that will carry the rest: a balancer may have given it another relay.
func (c conns) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if method == wire.Relay_Resume_FullMethodName {
		return c.uploads.Invoke(ctx, method, request, reply, options...)
	}
	return c.ClientConn.Invoke(ctx, method, request, reply, options...)
}

func (c conns) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.uploads.NewStream(ctx, desc, method, options...)
}

// New returns a link that connects when it is first used.
func New(id *identity.Identity, route transport.Route) (*Link, error) {
	l := &Link{hurry: make(chan struct{}, 1)}
	l.identity.Store(id)
	l.route.Store(&route)
	l.dialer = &transport.Dialer{
		Address: id.Relay, Route: func() transport.Route { return *l.route.Load() }, TLS: func() *tls.Config { return l.Identity().TLS() },
	}
	return l, l.conns.open(l.dialer.Connect, withVersion)
}

var withVersion = grpc.WithPerRPCCredentials(versionHeader{})

type versionHeader struct{}

func (versionHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{wire.VersionHeader: strconv.Itoa(wire.Version)}, nil
}

func (versionHeader) RequireTransportSecurity() bool { return true }

// Close ends the connections.
func (l *Link) Close() { _, _ = l.conns.Close(), l.conns.uploads.Close() } // they fail only if closed already

// Identity returns the identity in use.
func (l *Link) Identity() *identity.Identity { return l.identity.Load() }

// Transport returns the transport in use.
func (l *Link) Transport() transport.Kind {
	if l.dialer == nil {
		return transport.InMemory
	}
	return l.dialer.Current()
}

// Reroute moves to another way out.
func (l *Link) Reroute(route transport.Route) {
	l.route.Store(&route)
	l.dialer.Reset()
	l.conns.ResetConnectBackoff()
}

// Once makes a call once. A failure of the link is fault.Transient.
func (l *Link) Once(call func(wire.RelayClient) error) error {
	return explain(l.dialer, call(wire.NewRelayClient(l.conns)))
}

// explain gives the dialer's own words for a failure to connect, which gRPC would bury in its own.
func explain(dialer *transport.Dialer, err error) error {
	if err = wire.FromStatus(err); fault.KindOf(err) == fault.Transient && dialer != nil {
		if failure := dialer.Failure(); failure != nil {
			return fault.New(fault.Transient, "cannot reach the relay at %s: %w", dialer.Address, failure)
		}
	}
	return err
}

// Persist makes a call until the relay answers it for good, or ctx ends.
func (l *Link) Persist(ctx context.Context, call func(wire.RelayClient) error) error {
	pause := backoff.Backoff{First: 20 * time.Millisecond, Max: time.Second}
	for {
		started := time.Now()
		err := l.Once(call)
		if fault.KindOf(err) != fault.Transient {
			return err
		}
		if time.Since(started) > 200*time.Millisecond {
			pause.Reset() // the link was up, and may be again at once
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

// Method is a plain call of wire.RelayClient.
type Method[Request, Reply any] = func(wire.RelayClient, context.Context, Request, ...grpc.CallOption) (Reply, error)

// Call is Persist for a plain call.
func Call[Request, Reply any](ctx context.Context, l *Link, method Method[Request, Reply], request Request) (reply Reply, err error) {
	err = l.Persist(ctx, func(client wire.RelayClient) error {
		reply, err = method(client, ctx, request)
		return err
	})
	return reply, err
}

// Visit makes one call on a connection of its own.
func Visit[Request, Reply any](ctx context.Context, dialer *transport.Dialer, method Method[Request, Reply], request Request) (reply Reply, err error) {
	conn, err := dialer.Connect(withVersion)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	reply, err = method(wire.NewRelayClient(conn), ctx, request)
	return reply, explain(dialer, err)
}

// InMemory returns the link of the agent inside the relay, which has no identity to renew and no route to change.
func InMemory(pipes transport.Pipes, options ...grpc.DialOption) (*Link, error) {
	l := new(Link)
	return l, l.conns.open(pipes.Connect, options...)
}
