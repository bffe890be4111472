//go:build !linux

package testenv

import (
	"os"
	"os/exec"
)

func ownGroup(command *exec.Cmd) *exec.Cmd { return command }

func killFamily(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill()
	}
}
