package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"

	"outflow/protocol/transport"
	"outflow/test/testenv"
)

// acrossLink copies order_lines with the emulated link between agent and relay, and between the server and ADBC.
// The server stays outside the namespace, and is reached through a socket file.
func (b *bench) acrossLink(name string) error {
	socket := os.Getenv(namespaceVariable)
	if socket == "" {
		if err := b.serve(testenv.Postgres); err != nil {
			return err
		}
		socket = filepath.Join(b.scratch, "postgres.socket")
		door, err := forward("unix", socket, "tcp", b.server.Address)
		if err != nil {
			return err
		}
		defer door.Close()
		return b.inNamespace(name, socket)
	}
	if _, err := prepareNamespace(&emulation{}, ""); err != nil {
		return err
	}
	const port = "5432"
	for _, host := range []string{"127.0.0.1", nearAddress} {
		if _, err := forward("tcp", net.JoinHostPort(host, port), "unix", socket); err != nil {
			return err
		}
	}
	near := &testenv.Server{Engine: testenv.Postgres, Address: net.JoinHostPort("127.0.0.1", port)}
	s, err := b.linkedSite(transport.Kinds()[0], true, near.URL(database))
	if err != nil {
		return err
	}
	defer s.close()
	our, err := s.copy("order_lines", int64(*rows))
	if err != nil {
		return err
	}
	s.server = &testenv.Server{Engine: testenv.Postgres, Address: net.JoinHostPort(farAddress, port)}
	their, err := s.peer("adbc", "order_lines")
	if err != nil {
		return err
	}
	b.record(name, s, our)
	b.recordPeer(name, "adbc", their)
	b.judge(name, "wall / adbc", our.Wall/their.Wall, 0.25)
	return s.check("order_lines", s.peerFolder(), *rows)
}

// forward passes each connection on, until the listener is closed.
func forward(network, address, toNetwork, toAddress string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = errors.Join(to.Close(), from.Close())
	}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			out, err := net.Dial(toNetwork, toAddress)
			if err != nil {
				_ = in.Close()
				continue
			}
			go pass(out, in)
			go pass(in, out)
		}
	}()
	return listener, nil
}
