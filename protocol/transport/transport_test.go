package transport_test

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"outflow/protocol/transport"
	"outflow/protocol/wire"
	"outflow/test/rig"
	"outflow/test/testenv"
)

type relay struct{ wire.UnimplementedRelayServer }

func (relay) Enrol(context.Context, *wire.EnrolRequest) (*wire.Certificate, error) {
	return new(wire.Certificate), nil
}

// network is a relay behind a link whose TCP can stall, and whose UDP is dropped until forwardUDP is called.
type network struct {
	*testing.T
	*rig.Proxy
	target  string
	dialer  *transport.Dialer
	client  wire.RelayClient
	stopUDP func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newNetwork(t *testing.T, kind transport.Kind) *network {
	t.Parallel()
	certificate, key, _ := testenv.NewRoot("relay")
	pair := must(tls.X509KeyPair(certificate, key))
	own := &tls.Config{Certificates: []tls.Certificate{pair}}
	tcp := must(net.Listen("tcp", "127.0.0.1:0"))
	server := transport.NewServer()
	wire.RegisterRelayServer(server, relay{})
	listener := must(transport.Server{Mutual: own, Outer: own}.Listen(tcp, must(net.ListenPacket("udp", tcp.Addr().String()))))
	go func() { _ = server.Serve(listener) }()

	n := &network{T: t, Proxy: must(rig.NewProxy(tcp.Addr().String())), target: tcp.Addr().String()}
	n.stopUDP = must(n.ForwardUDP(""))
	trusting := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error { return nil }}
	n.dialer = transport.Fixed(n.Address, transport.Route{Transport: kind}, trusting)
	n.dialer.Patience, n.dialer.Recheck = time.Second, 4*time.Second
	conn := must(n.dialer.Connect())
	n.client = wire.NewRelayClient(conn)
	t.Cleanup(func() { _ = conn.Close(); n.Close(); n.stopUDP(); server.Stop() })
	return n
}

func (n *network) forwardUDP() {
	n.stopUDP()
	n.stopUDP = must(n.ForwardUDP(n.target))
}

func (n *network) call() error {
	_, err := n.client.Enrol(n.Context(), &wire.EnrolRequest{Secret: make([]byte, 200<<10)})
	return err
}

func (n *network) settlesOn(kind transport.Kind) {
	n.Helper()
	testenv.Eventually(n.T, "calls go over "+string(kind), func() bool { return n.call() == nil && n.dialer.Current() == kind })
}

func TestEachTransportCarriesCalls(t *testing.T) {
	for _, kind := range transport.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			n := newNetwork(t, kind)
			n.forwardUDP()
			n.settlesOn(kind)
		})
	}
}

func TestAutoLeavesATransportThatStallsAndReturnsToItLater(t *testing.T) {
	n := newNetwork(t, transport.Auto)
	n.settlesOn(transport.TCP)
	n.forwardUDP()
	n.StallAfter.Store(100 << 10) // handshakes pass, and calls do not
	n.settlesOn(transport.QUIC)
	n.StallAfter.Store(0)
	n.settlesOn(transport.TCP)
}

func TestAutoWaitsOutANetworkThatIsDownAndThenTakesWhatWorks(t *testing.T) {
	n := newNetwork(t, transport.Auto)
	n.Close()
	n.stopUDP()
	if err := n.call(); err == nil || !strings.Contains(err.Error(), "tcp, websocket: dial tcp") || !strings.Contains(err.Error(), "quic: ") {
		t.Fatal(err)
	}
	n.forwardUDP()
	n.settlesOn(transport.QUIC)
}

func TestAProxyComesFromTheSettingsOrElseTheEnvironment(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://user:secret@env.example:3128")
	t.Setenv("NO_PROXY", ".inside.example")
	for _, c := range []struct{ setting, relay, want string }{
		{"", "relay.example:443", "user at env.example:3128"},
		{"", "relay.inside.example:443", ""},
		{"none", "relay.example:443", ""},
		{`CORP\svc@own.example:8080`, "relay.inside.example:443", `CORP\svc at own.example:8080`},
	} {
		var route transport.Route
		if c.setting != "" {
			route.Proxy = must(transport.ParseProxy(c.setting))
		}
		got := ""
		if proxy := must(route.ProxyFor(c.relay)); proxy != nil { // which connects to nothing
			got = proxy.User + " at " + proxy.Address
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
