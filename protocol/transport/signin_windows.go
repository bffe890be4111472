package transport

import (
	"context"
	"net"
	"strings"

	"github.com/alexbrainman/sspi"
	"github.com/alexbrainman/sspi/negotiate"
	"github.com/alexbrainman/sspi/ntlm"
)

// systemSignIns has Windows sign in, by Kerberos where it can: as the given user, or else as the service's own account.
// What they hold is released when ctx ends.
func systemSignIns(ctx context.Context, p *Proxy, password string) []signIn {
	host, _, _ := net.SplitHostPort(p.Address)
	var negotiation *negotiate.ClientContext
	signIns := []signIn{{"Negotiate", func(challenge []byte) (token []byte, err error) {
		if challenge != nil {
			_, token, err = negotiation.Update(challenge)
			return token, err
		}
		acquire := negotiate.AcquireCurrentUserCredentials
		if p.User != "" {
			domain, user, qualified := strings.Cut(p.User, `\`)
			if !qualified {
				domain, user = "", p.User
			}
			acquire = func() (*sspi.Credentials, error) { return negotiate.AcquireUserCredentials(domain, user, password) }
		}
		credentials, err := acquire()
		if err != nil {
			return nil, err
		}
		negotiation, token, err = negotiate.NewClientContext(credentials, "HTTP/"+host)
		context.AfterFunc(ctx, func() { _, _ = negotiation.Release(), credentials.Release() })
		return token, err
	}}}
	if p.User != "" {
		return signIns
	}
	var exchange *ntlm.ClientContext
	return append(signIns, signIn{"NTLM", func(challenge []byte) (token []byte, err error) {
		if challenge != nil {
			return exchange.Update(challenge)
		}
		credentials, err := ntlm.AcquireCurrentUserCredentials()
		if err != nil {
			return nil, err
		}
		exchange, token, err = ntlm.NewClientContext(credentials)
		context.AfterFunc(ctx, func() { _, _ = exchange.Release(), credentials.Release() })
		return token, err
	}})
}
