// Package transport carries the same mTLS gRPC over TCP, over QUIC, or inside a WebSocket, all on one port number.
// Each transport yields a connection that is already secured, which gRPC then takes as it is.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
)

// Kind is a transport.
type Kind string

// The kinds.
const (
	Auto      Kind = "auto"
	TCP       Kind = "tcp"
	QUIC      Kind = "quic"
	WebSocket Kind = "websocket"
)

// Kinds returns the transports, best first. See docs/performance.md for why.
func Kinds() []Kind { return []Kind{TCP, WebSocket, QUIC} }

const (
	// StreamWindow is how much of one upload may be on its way or waiting at the relay.
	StreamWindow     = 4 << 20
	connectionWindow = 16 << 20
	bufferSize       = 64 << 10

	// pingAfter is how long a link may be silent before the agent pings it; gRPC allows no less.
	pingAfter        = 10 * time.Second
	handshakeTimeout = 10 * time.Second

	protocolHTTP2 = "h2"
	protocolHTTP1 = "http/1.1"
	protocolQUIC  = "outflow"
)

// secured is a connection whose mutual TLS handshake is done.
type secured interface {
	net.Conn
	ConnectionState() tls.ConnectionState
}

func withProtocol(config *tls.Config, protocol string) *tls.Config {
	config = config.Clone()
	config.NextProtos = []string{protocol}
	return config
}

// shake completes a handshake, or closes the connection.
func shake(ctx context.Context, conn *tls.Conn) (secured, error) {
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = conn.NetConn().Close()
		return nil, err
	}
	return conn, nil
}

// presecured tells gRPC who is at the other end of a secured connection.
type presecured struct{}

func (p presecured) ClientHandshake(_ context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return p.ServerHandshake(conn)
}

func (presecured) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	safe, ok := conn.(secured)
	if !ok {
		return nil, nil, errors.New("the connection is not secured")
	}
	level := credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}
	return conn, credentials.TLSInfo{State: safe.ConnectionState(), CommonAuthInfo: level}, nil
}

func (presecured) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
func (p presecured) Clone() credentials.TransportCredentials { return p }
func (presecured) OverrideServerName(string) error           { return nil }
