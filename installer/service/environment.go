package service

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"outflow/certs/secret"
	"outflow/internal/fault"
)

// EnvironmentFile is the file of variables in a data folder. The program reads it, not the service manager:
// every user can read a Windows service's variables, and commands such as `doctor` need them too.
const EnvironmentFile = "service.env"

var assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*))$`)

// LoadEnvironment sets the variables in a data folder's file, if it has one. Nothing in a value is expanded.
func LoadEnvironment(dir string) error {
	path := filepath.Join(dir, EnvironmentFile)
	text, err := secret.ReadFile(path, nil)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Denied, "this account may not read %s", path).
			Fix("Run the command as an administrator, or choose another --data-dir.")
	case err != nil:
		return err
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := assignment.FindStringSubmatch(line)
		if parts == nil || os.Setenv(parts[1], strings.Join(parts[2:], "")) != nil {
			return fault.New(fault.Invalid, "%s: line %d does not set a variable", path, i+1).Fix("Write it as NAME=value.")
		}
	}
	return nil
}
