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
	"strings"
	"time"

	"outflow/certs/authority"
	"outflow/certs/vault"
	"outflow/internal/atomicfile"
	"outflow/internal/fault"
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
	if server.Outer, err = outerTLS(dir, issuer, c); err != nil {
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

// outerTLS is what a proxy that inspects TLS sees. An operator's own certificate is read for each
// connection, so that renewing it needs no restart.
func outerTLS(dir string, issuer *authority.Authority, c *config) (*tls.Config, error) {
	config := issuer.ServerTLS()
	config.MinVersion = tls.VersionTLS12 // older proxies know no later one
	if c.WebSocket.Certificate == "" && c.WebSocket.Key == "" {
		return config, nil
	}
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(inDir(c.WebSocket.Certificate), inDir(c.WebSocket.Key))
		return &pair, err
	}
	if _, err := config.GetCertificate(nil); err != nil {
		return nil, fault.New(fault.Invalid, "relay.yaml: websocket: %w", err).Fix("Give `certificate` and `key` as PEM files that the relay may read.")
	}
	return config, nil
}

func resetKey(path string) ([32]byte, error) {
	if err := atomicfile.Create(path, strings.NewReader(rand.Text()), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return [32]byte{}, err
	}
	secret, err := os.ReadFile(path)
	return sha256.Sum256(secret), err
}
