package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// Bind makes the command die with this process.
func Bind(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// dropRoot makes a bound command run as nobody, in a folder of its own, if this process is root's.
func dropRoot(command *exec.Cmd, dir string) error {
	if command.Dir = dir; os.Geteuid() != 0 {
		return nil
	}
	command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
