package smb

import (
	"bufio"
	"errors"
	"net"
	"sync/atomic"
)

const (
	lengthSize = 4 // what precedes each message
	// encryptedMark is the first byte of a message's transform header; one in the clear begins with 0xFE.
	encryptedMark = 0xFD
)

var errClear = errors.New("the session is not encrypted")

// link is the connection under a session. The library handles a message and its length apart,
// which would take twice the system calls and packets.
type link struct {
	net.Conn
	progress      func()
	in            *bufio.Reader
	out           []byte
	encryptedOnly atomic.Bool
}

func newLink(conn net.Conn, progress func()) *link {
	return &link{Conn: conn, progress: progress, in: bufio.NewReaderSize(conn, 64<<10)}
}

func (l *link) Read(p []byte) (int, error) {
	defer l.progress()
	return l.in.Read(p)
}

func (l *link) Write(p []byte) (int, error) {
	if l.out = append(l.out, p...); len(l.out) <= lengthSize {
		return len(p), nil
	}
	message := l.out
	if l.out = l.out[:0]; l.encryptedOnly.Load() && message[lengthSize] != encryptedMark {
		return 0, errClear
	}
	_, err := l.Conn.Write(message)
	return len(p), err
}
