package transport

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/go-ntlmssp"
)

// signIn is one way to prove to a proxy who we are.
type signIn struct {
	scheme string
	// next returns the token that answers a challenge, or the first one for nil.
	next func(challenge []byte) ([]byte, error)
}

// challenge returns what the proxy sent to go on with this sign-in, or nil if it sent nothing.
func (s *signIn) challenge(offered []string) []byte {
	for _, offer := range offered {
		scheme, encoded, _ := strings.Cut(offer, " ")
		if token, err := base64.StdEncoding.DecodeString(encoded); s != nil && strings.EqualFold(scheme, s.scheme) && err == nil && len(token) > 0 {
			return token
		}
	}
	return nil
}

// signIns returns the ways that both sides know, safest first.
func (p *Proxy) signIns(ctx context.Context, offered []string) ([]signIn, error) {
	password, err := p.Password(ctx)
	if err != nil {
		return nil, err
	}
	known := systemSignIns(ctx, p, password)
	if p.User != "" {
		known = append(known, signIn{"NTLM", func(challenge []byte) ([]byte, error) {
			if challenge == nil {
				return ntlmssp.NewNegotiateMessage("", "")
			}
			return ntlmssp.NewAuthenticateMessage(challenge, p.User, password, nil)
		}}, signIn{"Basic", func([]byte) ([]byte, error) { return []byte(p.User + ":" + password), nil }})
	}
	var schemes []string
	for offer := range strings.SplitSeq(strings.Join(offered, ","), ",") {
		if scheme, _, _ := strings.Cut(strings.TrimSpace(offer), " "); !strings.Contains(scheme, "=") {
			schemes = append(schemes, strings.ToUpper(scheme))
		}
	}
	known = slices.DeleteFunc(known, func(s signIn) bool { return !slices.Contains(schemes, strings.ToUpper(s.scheme)) })
	if len(known) == 0 {
		return nil, fmt.Errorf("the proxy %s wants a sign-in by %s; give a user and password under proxy in agent.yaml, for Basic or NTLM",
			p.Address, strings.Join(schemes, " or "))
	}
	return known, nil
}
