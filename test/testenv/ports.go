package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// These lie below the ports that the kernel hands out, so none is taken while its server starts or restarts.
const firstPort, portCount = 20_000, 12_000

// FreeAddress returns a loopback address that nothing listens on, and that no other test is given.
func FreeAddress() (string, error) {
	for range portCount {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		// An abstract socket claims it from the tests of other packages, for as long as this process lives.
		claim, err := net.Listen("unix", "@outflow-test-"+address)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err == nil {
			AtExit(func() { _ = claim.Close() })
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("no port on loopback is free")
}
