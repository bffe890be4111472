package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// ownGroup gives a bound command a process group of its own.
func ownGroup(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr.Setpgid = true
	return command
}

// killFamily kills a process and its descendants, which may have left its group.
func killFamily(pid int) {
	_ = syscall.Kill(pid, syscall.SIGSTOP) // so that it neither starts nor reaps a child meanwhile
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, stat := range stats {
		text, _ := os.ReadFile(stat)
		var state string
		var parent int
		if _, err := fmt.Sscan(string(text[strings.LastIndexByte(string(text), ')')+1:]), &state, &parent); err == nil && parent == pid {
			if child, err := strconv.Atoi(filepath.Base(filepath.Dir(stat))); err == nil {
				killFamily(child)
			}
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
}
