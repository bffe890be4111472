//go:build !linux

package testenv

import "os/exec"

// Bind makes the command die with this process, on Linux.
func Bind(command *exec.Cmd) *exec.Cmd { return command }

func dropRoot(command *exec.Cmd, dir string) error {
	command.Dir = dir
	return nil
}
