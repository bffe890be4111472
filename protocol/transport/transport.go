// Package transport carries the gRPC conversation, and holds the settings on which both ends must agree.
package transport

import (
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"outflow/protocol/wire"
)

const (
	// StreamWindow is how much of one upload may be on its way or waiting at the relay.
	StreamWindow     = 4 << 20
	connectionWindow = 16 << 20
	bufferSize       = 64 << 10

	// A link that has been silent for pingAfter is pinged, and given up after pingTimeout more.
	pingAfter   = 10 * time.Second
	pingTimeout = 15 * time.Second
)

// Dial returns a connection to the relay that redials by itself, with jittered back-off.
func Dial(address string, config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, append(options,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.4, MaxDelay: 5 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithWriteBufferSize(bufferSize),
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessage)),
	)...)
}

// NewServer returns the relay's end.
func NewServer(config *tls.Config, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.Creds(credentials.NewTLS(config)),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		grpc.StaticStreamWindowSize(StreamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.MaxRecvMsgSize(wire.MaxMessage),
		grpc.MaxConcurrentStreams(256),
		grpc.ConnectionTimeout(20*time.Second),
		grpc.WaitForHandlers(true),
	)...)
}
