// Package link is the agent's one connection to its relay. It dials out, repeats calls that the
// link cut short, and renews the certificate.
package link

import (
	"context"
	"crypto/tls"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

// CallTimeout bounds a call that is not repeated.
const CallTimeout = 30 * time.Second

// Link is safe for concurrent use.
type Link struct {
	mu       sync.Mutex
	identity *identity.Identity
	conn     *grpc.ClientConn
}

// New returns a link that connects when it is first used.
func New(id *identity.Identity) (*Link, error) {
	conn, err := dial(id.Relay, id.TLS())
	return &Link{identity: id, conn: conn}, err
}

type versionHeader struct{}

func (versionHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{wire.VersionHeader: strconv.Itoa(wire.Version)}, nil
}

func (versionHeader) RequireTransportSecurity() bool { return true }

func dial(address string, config *tls.Config) (*grpc.ClientConn, error) {
	return transport.Dial(address, config, grpc.WithPerRPCCredentials(versionHeader{}))
}

// Close ends the connection.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.conn.Close() // fails only if closed already
}

// Once makes a call once. A failure of the link is fault.Transient.
func (l *Link) Once(call func(wire.RelayClient) error) error {
	l.mu.Lock()
	conn := l.conn
	l.mu.Unlock()
	return wire.FromStatus(call(wire.NewRelayClient(conn)))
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

// Call is Persist for a plain call, given as a method of wire.RelayClient.
func Call[Request, Reply any](ctx context.Context, l *Link, method func(wire.RelayClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) (reply Reply, err error) {
	err = l.Persist(ctx, func(client wire.RelayClient) error {
		reply, err = method(client, ctx, request)
		return err
	})
	return reply, err
}

// KeepCertified renews the certificate in good time, until ctx ends.
func (l *Link) KeepCertified(ctx context.Context, log *slog.Logger) {
	pause := backoff.Backoff{First: time.Second, Max: 10 * time.Minute}
	for ctx.Err() == nil {
		l.mu.Lock()
		id := l.identity
		l.mu.Unlock()
		// Short sleeps, because a timer does not count the time that the machine was suspended.
		if wait := time.Until(id.RenewAt()); wait > 0 {
			_ = backoff.Sleep(ctx, min(wait, time.Minute))
		} else if err := l.renew(ctx, id); err == nil {
			log.Info("certificate renewed")
			pause.Reset()
		} else if ctx.Err() == nil {
			log.Warn("the certificate could not be renewed", "error", err)
			_ = pause.Wait(ctx)
		}
	}
}

// renew moves to a connection with the new certificate. The calls that this cuts are repeated there,
// and uploads go on from the byte that they had reached.
func (l *Link) renew(ctx context.Context, id *identity.Identity) error {
	certificate, err := Call(ctx, l, wire.RelayClient.Renew, new(wire.RenewRequest))
	if err != nil {
		return err
	}
	if id, err = id.Renewed(slices.Concat(certificate.GetChain()...)); err != nil {
		return err
	}
	conn, err := dial(id.Relay, id.TLS())
	if err != nil {
		return err
	}
	l.mu.Lock()
	old := l.conn
	l.identity, l.conn = id, conn
	l.mu.Unlock()
	return old.Close()
}

// Enrol trades a join token for an identity, which it saves in dir.
func Enrol(ctx context.Context, dir string, token trust.JoinToken) (*identity.Identity, error) {
	conn, err := dial(token.Address, trust.Pinned(token.Authority))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return identity.Enrol(ctx, dir, token, func(ctx context.Context, request []byte) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, CallTimeout)
		defer cancel()
		certificate, err := wire.NewRelayClient(conn).Enrol(ctx, &wire.EnrolRequest{Secret: token.Secret, SigningRequest: request})
		if err = wire.FromStatus(err); fault.KindOf(err) == fault.Transient {
			err = fault.New(fault.Transient, "%w", err).
				Fix("Check that this machine can reach %s, which the relay was given as --advertise. The token can be used again.", token.Address)
		}
		return slices.Concat(certificate.GetChain()...), err
	})
}
