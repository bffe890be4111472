package relay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"outflow/certs/authority"
	"outflow/certs/vault"
	"outflow/internal/atomicfile"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/protocol/api"
	"outflow/protocol/transport"
)

func openAuthority(ctx context.Context, options authority.Options, c *config, secrets *vault.Client) (*authority.Authority, error) {
	if c.Issuer.Vault != "" {
		options.Outside = func(ctx context.Context, request []byte, commonName string, uris []string, lifetime time.Duration) ([][]byte, error) {
			return secrets.Sign(ctx, c.Issuer.Vault, request, commonName, uris, lifetime)
		}
	}
	return authority.Open(ctx, options)
}

// listenSecured serves every transport on the TCP listener's port number.
func listenSecured(dir string, tcp net.Listener, issuer *authority.Authority, c *config, log *slog.Logger) (_ net.Listener, err error) {
	server := transport.Server{Mutual: issuer.ServerTLS()}
	server.Mutual.ClientAuth = tls.RequestClientCert
	if server.Outer, err = outerTLS(dir, issuer, c, log); err != nil {
		return nil, err
	}
	if server.ResetKey, err = resetKey(filepath.Join(dir, "quic.key")); err != nil {
		return nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		log.Warn("QUIC is off, because its UDP port cannot be had", "error", err)
	}
	return server.Listen(tcp, udp)
}

// outerTLS is what a proxy that inspects TLS sees.
func outerTLS(dir string, issuer *authority.Authority, c *config, log *slog.Logger) (*tls.Config, error) {
	config, err := ownTLS("websocket", c.WebSocket, dir, issuer, log)
	if err == nil {
		config.MinVersion = tls.VersionTLS12 // older proxies know no later one
	}
	return config, err
}

// secureClients adds TLS to the API's listener, unless that is on loopback and the operator gave no certificate.
func secureClients(clients net.Listener, running *Running, dir string, issuer *authority.Authority, c *config, log *slog.Logger) (net.Listener, error) {
	if c.API.KeyPair == (KeyPair{}) && loopback.Host(clients.Addr().(*net.TCPAddr).IP.String()) {
		running.APIURL = "http://" + clients.Addr().String()
		return clients, nil
	}
	config, err := ownTLS("api", c.API.KeyPair, dir, issuer, log)
	if err != nil {
		return nil, err
	}
	forOthers := config.GetCertificate
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if slices.Contains(hello.SupportedProtos, api.PinnedProtocol) {
			return issuer.ServerTLS().GetCertificate(hello)
		}
		return forOthers(hello)
	}
	running.APIURL, running.Authority = "https://"+reachable(clients.Addr(), "localhost"), issuer.Fingerprint()
	return tls.NewListener(clients, config), nil
}

// KeyPair names an operator's own certificate and key. It is exported because the decoder skips embedded types that are not.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// ownTLS shows the operator's certificate, or without one the authority's. The files are read for each connection,
// so that renewing them needs no restart; while only one of the two is new, the last good pair is shown.
func ownTLS(section string, files KeyPair, dir string, issuer *authority.Authority, log *slog.Logger) (*tls.Config, error) {
	if files == (KeyPair{}) {
		return issuer.ServerTLS(), nil
	}
	var good atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(fileurl.From(dir, files.Certificate), fileurl.From(dir, files.Key))
		if err == nil {
			good.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fault.New(fault.Invalid, "relay.yaml: %s: %w", section, err).Fix("Give `certificate` and `key` as PEM files that the relay may read.")
	}
	seldom := &rate.Sometimes{Interval: time.Minute}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); err != nil {
			seldom.Do(func() {
				log.Warn("the certificate cannot be read, so the last good one is shown", "section", section, "error", err)
			})
		}
		return good.Load(), nil
	}}, nil
}

func resetKey(path string) ([32]byte, error) {
	if err := atomicfile.Create(path, strings.NewReader(rand.Text()), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return [32]byte{}, err
	}
	secret, err := os.ReadFile(path)
	return sha256.Sum256(secret), err
}
