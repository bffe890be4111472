package link

import (
	"context"
	"log/slog"
	"time"

	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

func grantOf(c *wire.Certificate, err error) (identity.Grant, error) {
	return identity.Grant{Chain: c.GetChain(), Authority: trust.Fingerprint(c.GetAuthority()), Lifetime: time.Duration(c.GetSeconds()) * time.Second}, err
}

// Enrol trades a join token for an identity, which it saves in dir.
func Enrol(ctx context.Context, dir string, token trust.JoinToken, route transport.Route) (*identity.Identity, error) {
	dialer := transport.Fixed(token.Address, route, trust.Pinned(token.Authority))
	return identity.Enrol(dir, token.Address, func(request []byte) (identity.Grant, error) {
		grant, err := grantOf(Visit(ctx, dialer, wire.RelayClient.Enrol, &wire.EnrolRequest{Secret: token.Secret, SigningRequest: request}))
		if fault.KindOf(err) == fault.Transient {
			err = fault.New(fault.Transient, "%w", err).Fix("Check that this machine can reach %s, which the relay was given as --advertise. "+
				"Behind a proxy, add --proxy, and --trusted-root if it inspects TLS. The token can be used again.", token.Address)
		}
		return grant, err
	})
}

// Renew moves to a new certificate now. The calls that this cuts are repeated, and uploads go on from the byte that they had reached.
func (l *Link) Renew(ctx context.Context) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	id, err := l.Identity().Renew(func(request []byte) (identity.Grant, error) {
		return grantOf(Call(ctx, l, wire.RelayClient.Renew, &wire.RenewRequest{SigningRequest: request}))
	})
	if err == nil {
		l.identity.Store(id)
		l.dialer.Reset()
	}
	return err
}

// RenewSoon makes KeepCertified renew without waiting for its time.
func (l *Link) RenewSoon() {
	select {
	case l.hurry <- struct{}{}:
	default:
	}
}

// KeepCertified renews the certificate in good time, until ctx ends.
func (l *Link) KeepCertified(ctx context.Context, log *slog.Logger) {
	pause := backoff.Backoff{First: time.Second, Max: time.Minute}
	for {
		// Short waits, because a timer does not count the time that the machine was suspended.
		select {
		case <-time.After(min(time.Until(l.Identity().RenewAt()), time.Minute)):
			if time.Now().Before(l.Identity().RenewAt()) {
				continue
			}
		case <-l.hurry:
		case <-ctx.Done():
			return
		}
		if err := l.Renew(ctx); err == nil {
			log.Info("certificate renewed")
			pause.Reset()
		} else if ctx.Err() == nil {
			log.Warn("the certificate could not be renewed", "error", err)
		}
		_ = pause.Wait(ctx)
		select {
		case <-l.hurry: // that was about the old certificate
		default:
		}
	}
}
