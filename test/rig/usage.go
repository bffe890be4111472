package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// What follows reads /proc, and so needs Linux.

func (p *Process) proc(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.command.Process.Pid, name))
	return string(text)
}

// CPU returns the processor time that the process has used, in user and kernel mode.
func (p *Process) CPU() time.Duration {
	const tick = 10 * time.Millisecond
	_, stat, _ := strings.Cut(p.proc("stat"), ") ")
	user, _ := strconv.Atoi(strings.Fields(stat)[11])
	kernel, _ := strconv.Atoi(strings.Fields(stat)[12])
	return time.Duration(user+kernel) * tick
}

// PeakMiB returns the most resident memory that the process has had.
func (p *Process) PeakMiB() float64 {
	_, status, _ := strings.Cut(p.proc("status"), "VmHWM:")
	kilobytes, _ := strconv.Atoi(strings.Fields(status)[0])
	return float64(kilobytes) / 1024
}

// Sockets counts the process's connected sockets, and those on which it could be reached.
func (p *Process) Sockets() (connected, listening int) {
	own := map[string]bool{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.command.Process.Pid))
	for _, link := range links {
		target, _ := os.Readlink(link)
		if inode, isSocket := strings.CutPrefix(target, "socket:["); isSocket {
			own[strings.TrimSuffix(inode, "]")] = true
		}
	}
	const established = "01"
	for line := range strings.Lines(p.proc("net/tcp") + p.proc("net/tcp6") + p.proc("net/udp") + p.proc("net/udp6")) {
		if fields := strings.Fields(line); own[fields[9]] && fields[3] == established {
			connected++
		}
	}
	return connected, len(own) - connected
}
