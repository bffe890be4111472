package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"outflow/internal/fault"
)

// Proxy is an HTTP proxy. One without an address stands for none.
type Proxy struct {
	Address  string // host and port
	TLS      bool   // to the proxy itself
	User     string // DOMAIN\name for NTLM
	Password func(context.Context) (string, error)
}

// ParseProxy reads http://[USER[:PASSWORD]@]HOST[:PORT], or "none". Its errors do not repeat the text.
func ParseProxy(text string) (*Proxy, error) {
	if text == "none" {
		return new(Proxy), nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	location, err := url.Parse(strings.ReplaceAll(text, `\`, "%5C"))
	if err != nil || location.Hostname() == "" || location.Scheme != "http" && location.Scheme != "https" {
		return nil, fault.New(fault.Invalid, "the proxy is not an HTTP proxy's URL").Fix("Write it like http://proxy.corp:3128, or `none`.")
	}
	password, _ := location.User.Password()
	return &Proxy{
		Address: net.JoinHostPort(location.Hostname(), cmp.Or(location.Port(), location.Scheme)), TLS: location.Scheme == "https",
		User: location.User.Username(), Password: func(context.Context) (string, error) { return password, nil },
	}, nil
}

// EnvironmentProxy returns the URL that HTTPS_PROXY and NO_PROXY give for an address, or "".
func EnvironmentProxy(address string) (string, error) {
	location, err := httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return "", errors.New("HTTPS_PROXY is not a URL")
	} else if location == nil {
		return "", nil
	}
	return location.String(), nil
}

// ProxyFor returns the proxy that leads to an address, or nil.
func (r Route) ProxyFor(address string) (*Proxy, error) {
	if r.Proxy == nil {
		text, err := EnvironmentProxy(address)
		if text == "" {
			return nil, err
		}
		return ParseProxy(text)
	}
	if r.Proxy.Address == "" {
		return nil, nil
	}
	return r.Proxy, nil
}

// Tunnel returns a TCP connection to the address, through the proxy if there is one.
func (r Route) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	proxy, err := r.ProxyFor(address)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	// Some proxies hang up on a request without credentials, so that one only learns what they offer.
	conn, offered, err := r.connect(ctx, proxy, address, nil)
	if conn != nil || err != nil {
		return conn, err
	}
	signIns, err := proxy.signIns(ctx, offered)
	if err != nil {
		return nil, err
	}
	for _, method := range signIns {
		if conn, _, err = r.connect(ctx, proxy, address, &method); conn != nil {
			return conn, nil
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("the proxy %s refused the sign-in of %s; check the user and password under proxy in agent.yaml",
		proxy.Address, cmp.Or(proxy.User, "this account")))
}

// connect returns a tunnel or, if the proxy wants a sign-in or refuses this one, the schemes that it offers.
func (r Route) connect(ctx context.Context, proxy *Proxy, address string, method *signIn) (_ net.Conn, offered []string, err error) {
	dial := new(net.Dialer).DialContext
	if proxy.TLS {
		dial = (&tls.Dialer{Config: &tls.Config{RootCAs: r.Roots, MinVersion: tls.VersionTLS12}}).DialContext
	}
	conn, err := dial(ctx, "tcp", proxy.Address)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot reach the proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if offered, err = converse(conn, address, method); err != nil || offered != nil {
		_ = conn.Close()
		if err != nil {
			err = fmt.Errorf("the proxy %s: %w", proxy.Address, cmp.Or(ctx.Err(), err))
		}
		return nil, offered, err
	}
	return conn, nil, nil
}

// converse repeats CONNECT on one connection for as long as the sign-in takes. It returns nothing once the tunnel is open.
func converse(conn net.Conn, address string, method *signIn) (offered []string, err error) {
	const mostRounds, mostBytes = 4, 1 << 20
	replies := bufio.NewReader(io.LimitReader(conn, mostBytes))
	var challenge []byte
	for range mostRounds {
		request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{
			"User-Agent": {"outflow-agent"}, "Proxy-Connection": {"keep-alive"},
		}}
		if method != nil {
			token, err := method.next(challenge)
			if err != nil {
				return nil, fmt.Errorf("%s sign-in: %w", method.scheme, err)
			}
			request.Header.Set("Proxy-Authorization", method.scheme+" "+base64.StdEncoding.EncodeToString(token))
		}
		if err := request.Write(conn); err != nil {
			return nil, err
		}
		reply, err := http.ReadResponse(replies, request) //nolint:bodyclose // a tunnel's body is the connection
		switch {
		case err != nil:
			return nil, err
		case reply.StatusCode/100 == 2:
			return nil, nil
		case reply.StatusCode != http.StatusProxyAuthRequired && reply.StatusCode != http.StatusUnauthorized:
			return nil, fmt.Errorf("it answers %q to CONNECT %s; have that host and port allowed, and check that the relay is up", reply.Status, address)
		}
		offered = append([]string{}, reply.Header.Values("Proxy-Authenticate")...)
		if challenge = method.challenge(offered); challenge == nil {
			break
		}
		if _, err := io.Copy(io.Discard, reply.Body); err != nil {
			return nil, err
		}
	}
	return offered, nil
}
