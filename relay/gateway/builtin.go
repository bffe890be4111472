package gateway

import (
	"context"
	"crypto/x509"

	"google.golang.org/grpc"

	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

// NewBuiltInServer returns a server that takes every caller for the built-in agent. It is only for transport.Pipes.
func (g *Gateway) NewBuiltInServer() *grpc.Server {
	serve := func(ctx context.Context, _ string, handle func(context.Context) error) error {
		who := &caller{Node: g.Runs.Store.BuiltInNode(), certificate: new(x509.Certificate)}
		ctx, who.cancel = context.WithCancelCause(context.WithValue(ctx, callerKey{}, who))
		defer g.track(who)()
		return wire.ToStatus(handle(ctx))
	}
	server := transport.NewServer(
		grpc.UnaryInterceptor(serving(serve).unary),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			return serve(stream.Context(), info.FullMethod, func(ctx context.Context) error { return handler(server, callerStream{stream, ctx}) })
		}),
	)
	wire.RegisterRelayServer(server, g)
	return server
}
