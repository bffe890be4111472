package relay

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"

	"outflow/internal/fault"
	"outflow/protocol/transport"
)

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.Failed, "%w", err).Fix("Choose another address with %s; a port below 1024 needs privileges.", flag)
	}
	return listener, nil
}

// advertisedHost checks a list of addresses, and returns the first one's host.
func advertisedHost(list string) (host string, err error) {
	for _, address := range slices.Backward(transport.Addresses(list)) {
		if host, _, err = net.SplitHostPort(address); err != nil || host == "" {
			return "", fault.New(fault.Invalid, "--advertise %s is not a host and port", address).Fix("Write it like relay.example.com:443, with commas between several.")
		}
	}
	return host, nil
}

// reachable returns a listener's address, with the given host if it listens on all.
func reachable(address net.Addr, host string) string {
	if _, port, _ := net.SplitHostPort(address.String()); address.(*net.TCPAddr).IP.IsUnspecified() {
		return net.JoinHostPort(host, port)
	}
	return address.String()
}

func hostname() string {
	name, _ := os.Hostname() // an empty name is refused as an address
	return name
}

// serveAgents does not drain: agents repeat whatever was cut off, and commits under way run to their end.
func serveAgents(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	stop := context.AfterFunc(ctx, server.Stop)
	defer stop()
	defer server.Stop()
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func serveClients(ctx context.Context, handler http.Handler, listener net.Listener, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
