package rig

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Proxy is a link on loopback that can be cut.
type Proxy struct {
	Address string
	// Sent counts the bytes that went towards the target.
	Sent atomic.Int64
	// CutAfter, if not 0, cuts each connection once it has carried that many bytes towards the target.
	CutAfter atomic.Int64
	// Down refuses new connections.
	Down atomic.Bool

	listener net.Listener
	open     sync.Map
}

// NewProxy forwards connections to target.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: listener.Addr().String(), listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(near, target)
		}
	}()
	return p, nil
}

func (p *Proxy) forward(near net.Conn, target string) {
	defer near.Close()
	if p.Down.Load() {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	p.open.Store(near, nil)
	defer p.open.Delete(near)
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}()
	buffer := make([]byte, 32<<10)
	for carried := int64(0); p.CutAfter.Load() == 0 || carried < p.CutAfter.Load(); {
		n, err := near.Read(buffer)
		if _, writeErr := far.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
		carried += int64(n)
		p.Sent.Add(int64(n))
	}
}

// Cut closes the open connections.
func (p *Proxy) Cut() {
	for conn := range p.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}
