package transport

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"github.com/quic-go/quic-go"
)

// WantedUDPBuffer is the socket buffer with which QUIC reaches its speed.
const WantedUDPBuffer = 7 << 20

// quicConfig has one stream carry the same HTTP/2 as the other transports.
func quicConfig() *quic.Config {
	return &quic.Config{
		MaxIncomingStreams: 1, MaxIncomingUniStreams: -1, MaxIdleTimeout: time.Minute,
		InitialStreamReceiveWindow: StreamWindow, MaxStreamReceiveWindow: 2 * StreamWindow,
		InitialConnectionReceiveWindow: StreamWindow, MaxConnectionReceiveWindow: 2 * StreamWindow,
	}
}

// quicConn is a connection's only stream.
type quicConn struct {
	*quic.Stream
	conn *quic.Conn
}

func (c quicConn) LocalAddr() net.Addr                  { return c.conn.LocalAddr() }
func (c quicConn) RemoteAddr() net.Addr                 { return c.conn.RemoteAddr() }
func (c quicConn) ConnectionState() tls.ConnectionState { return c.conn.ConnectionState().TLS }
func (c quicConn) Close() error                         { return c.conn.CloseWithError(0, "") }

// connectedUDP takes packets from the relay alone, so that the agent listens on nothing.
// It also hides the segmentation offload that some network drivers get wrong.
type connectedUDP struct{ net.Conn }

func (c connectedUDP) ReadFrom(p []byte) (int, net.Addr, error) {
	n, err := c.Read(p)
	return n, c.RemoteAddr(), err
}

func (c connectedUDP) WriteTo(p []byte, _ net.Addr) (int, error) { return c.Write(p) }
func (c connectedUDP) SetReadBuffer(size int) error              { return c.Conn.(*net.UDPConn).SetReadBuffer(size) }
func (c connectedUDP) SetWriteBuffer(size int) error {
	return c.Conn.(*net.UDPConn).SetWriteBuffer(size)
}

func dialQUIC(ctx context.Context, address string, config *tls.Config) (secured, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return nil, err
	}
	conn, err := quic.Dial(ctx, connectedUDP{socket}, socket.RemoteAddr(), withProtocol(config, protocolQUIC), quicConfig())
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	// The socket outlives the connection for a moment, so that the goodbye gets out.
	context.AfterFunc(conn.Context(), func() { time.AfterFunc(time.Second, func() { _ = socket.Close() }) })
	stream, err := conn.OpenStream()
	if err != nil {
		_ = conn.CloseWithError(0, "")
		return nil, err
	}
	return quicConn{stream, conn}, nil
}

// UDPBuffer returns the size of the send buffer that the system grants to QUIC. It sends nothing.
func UDPBuffer(ctx context.Context, address string) (size int, err error) {
	socket, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return 0, err
	}
	defer socket.Close()
	_ = connectedUDP{socket}.SetWriteBuffer(WantedUDPBuffer) // what counts is what was granted
	raw, err := socket.(*net.UDPConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	if controlErr := raw.Control(func(fd uintptr) { size, err = sendBuffer(syscall.GetsockoptInt, fd) }); controlErr != nil {
		return 0, controlErr
	}
	return size, err
}

// sendBuffer bridges the systems' types for a socket.
func sendBuffer[Socket ~int | ~uintptr](get func(Socket, int, int) (int, error), fd uintptr) (int, error) {
	return get(Socket(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF)
}

// acceptQUIC hands the listener each connection's stream, until the socket is closed.
func (l *listener) acceptQUIC(connections *quic.Listener) {
	for {
		conn, err := connections.Accept(l.ctx)
		if err != nil {
			return
		}
		go func() {
			ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
			defer cancel()
			if stream, err := conn.AcceptStream(ctx); err == nil {
				l.offer(quicConn{stream, conn})
			} else {
				_ = conn.CloseWithError(0, "")
			}
		}()
	}
}
