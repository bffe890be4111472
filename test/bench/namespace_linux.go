package main

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"outflow/test/testenv"
)

// inNamespace runs one work in a copy of this program that has a network of its own, with no way out.
// The copy finds the note in namespaceVariable.
func (b *bench) inNamespace(name, note string) error {
	command := testenv.Bind(exec.Command("/proc/self/exe", "-rows", strconv.Itoa(*rows), "-only", "^"+regexp.QuoteMeta(name)+"$"))
	if command.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET; os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	command.Env, command.Stderr = append(os.Environ(), namespaceVariable+"="+note), os.Stderr
	output, err := command.Output()
	if err != nil {
		return err
	}
	var results [2][]string
	err = json.Unmarshal(output, &results)
	b.figures, b.verdicts = append(b.figures, results[0]...), append(b.verdicts, results[1]...)
	return err
}

// prepareNamespace brings loopback and the link up, and returns TCP's congestion control after choosing it, if asked to.
func prepareNamespace(link *emulation, congestion string) (string, error) {
	const setting = "/proc/sys/net/ipv4/tcp_congestion_control"
	err := configure("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) })
	if err == nil && link != nil {
		err = link.start()
	}
	if err == nil && congestion != "" {
		err = os.WriteFile(setting, []byte(congestion), 0)
	}
	current, readErr := os.ReadFile(setting)
	return strings.TrimSpace(string(current)), errors.Join(err, readErr)
}

func configure(device string, operation uint, fill func(*unix.Ifreq)) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket) //nolint:errcheck // it only carried the request
	request, _ := unix.NewIfreq(device)
	fill(request)
	return unix.IoctlIfreq(socket, operation, request)
}

// start makes a device that sends each packet for the far address back, with its two addresses swapped.
// The near address is then its own far end, and the checksums still hold.
func (e *emulation) start() error {
	const name = "link0"
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq(name)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	address := func(text string) func(*unix.Ifreq) {
		return func(r *unix.Ifreq) { _ = r.SetInet4Addr(net.ParseIP(text).To4()) }
	}
	if err := errors.Join(
		unix.IoctlIfreq(fd, unix.TUNSETIFF, request),
		configure(name, unix.SIOCSIFADDR, address(nearAddress)),
		configure(name, unix.SIOCSIFDSTADDR, address(farAddress)),
		configure(name, unix.SIOCSIFTXQLEN, func(r *unix.Ifreq) { r.SetUint32(10_000) }),
		configure(name, unix.SIOCSIFFLAGS, func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) }),
	); err != nil {
		return err
	}
	go e.carry(os.NewFile(uintptr(fd), name))
	return nil
}

type packet struct {
	data []byte
	due  time.Time
}

// carry gives each direction the link's rate, half of its round trip, its loss, and a queue one round trip long.
func (e *emulation) carry(device *os.File) {
	const roundTrip = 50 * time.Millisecond
	var lanes [2]chan packet
	var free [2]time.Time
	for i := range lanes {
		lanes[i] = make(chan packet, 1<<16)
		go func() {
			for p := range lanes[i] {
				time.Sleep(time.Until(p.due))
				_, _ = device.Write(p.data)
			}
		}()
	}
	random := rand.New(rand.NewPCG(1, 2))
	for buffer := make([]byte, 2048); ; {
		n, err := device.Read(buffer)
		if err != nil {
			return
		}
		if n < 28 || buffer[0] != 0x45 { // only plain IPv4
			continue
		}
		// The two directions of a flow have their ports the other way round.
		lane, now := 0, time.Now()
		if string(buffer[20:22]) < string(buffer[22:24]) {
			lane = 1
		}
		if random.Float64() < e.loss || free[lane].Sub(now) > roundTrip {
			continue
		}
		if free[lane].Before(now) {
			free[lane] = now
		}
		free[lane] = free[lane].Add(time.Duration(float64(n) * 8 / linkRate * float64(time.Second)))
		lanes[lane] <- packet{slices.Concat(buffer[:12], buffer[16:20], buffer[12:16], buffer[20:n]), free[lane].Add(roundTrip / 2)}
	}
}
