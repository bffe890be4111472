// Package service installs a program as a systemd or Windows service, controls it, and runs inside it.
// It knows nothing of what the program does.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"outflow/internal/atomicfile"
	"outflow/internal/fault"
)

// Flag tells the program that the service manager has started it.
const Flag = "service"

// Service is one of the programs, as the system knows it.
type Service struct {
	// Name is that of the service, of its own account and of its data folder.
	Name, Title string
	// Program is the file's name, and Parent the words between it and `run`, `install` and the others.
	Program string
	Parent  []string
	// Server says that it listens, perhaps on a port below 1024, and writes files for others to read.
	Server bool
}

// The services.
var (
	Agent = Service{Name: "outflow-agent", Title: "Outflow agent", Program: "outflow-agent"}
	Relay = Service{Name: "outflow-relay", Title: "Outflow relay", Program: "outflow", Parent: []string{"relay"}, Server: true}
)

// Setup is what an installation chooses. What is left empty stays as it was.
type Setup struct {
	Account  string `json:"account"`
	Password string `json:"-"`
	// Flags are given to `run`.
	Flags map[string]string `json:"flags,omitempty"`
}

// State is what a service is doing.
type State string

// The states.
const (
	Absent   State = "not installed"
	Stopped  State = "stopped"
	Starting State = "starting"
	Running  State = "running"
	Stopping State = "stopping"
)

// Status describes a service.
type Status struct {
	Service string `json:"service"`
	State   State  `json:"state"`
	Account string `json:"account,omitempty"`
	Process int    `json:"process,omitempty"`
	Dir     string `json:"data_dir"`
	// Failure is why the service last ended by itself, unless it has started since.
	Failure string `json:"failure,omitempty"`
}

// Status asks the service manager. It needs no privileges, but for Failure.
func (s Service) Status() (Status, error) {
	status := Status{Service: s.Name, State: Absent, Dir: s.Dir()}
	err := s.query(&status)
	if outcome := s.outcome(); status.State != Absent && outcome != started {
		status.Failure = outcome
	}
	return status, err
}

// HasDir reports whether an installation has made the data folder.
func (s Service) HasDir() bool {
	_, err := os.Stat(s.Dir())
	return !errors.Is(err, fs.ErrNotExist)
}

// manage begins each change.
func (s Service) manage() (Status, error) {
	if err := mayManage(); err != nil {
		return Status{}, err
	}
	return s.Status()
}

// Install makes the running program the service, in place of any earlier one, and starts it.
// Prepare fills the data folder while the service is stopped; if it fails, the service goes on as it was.
func (s Service) Install(ctx context.Context, setup Setup, prepare func(dir string) error) (err error) {
	before, err := s.manage()
	if err != nil {
		return err
	}
	defer func() { s.recordInstall(err) }()
	unchanged := setup.Account == "" && before.State != Absent
	setup.Account = cmp.Or(setup.Account, before.Account, s.ownAccount())
	if !unchanged {
		if err := s.checkAccount(setup); err != nil {
			return err
		}
	}
	if err := s.makeDir(); err != nil {
		return err
	}
	if before.State != Absent {
		if err := s.stop(ctx); err != nil {
			return err
		}
	}
	if err = prepare(s.Dir()); err == nil {
		err = s.replace(setup)
	}
	switch {
	case err == nil:
		err = s.Start(ctx)
	case before.State == Running || before.State == Starting:
		err = errors.Join(err, s.Start(context.WithoutCancel(ctx)))
	}
	if err != nil && before.State == Absent {
		err = errors.Join(err, s.Uninstall(context.WithoutCancel(ctx)))
		_ = os.Remove(s.Dir()) // only if it is empty
	}
	return err
}

// replace puts the program where only administrators can change it, and points the service at it.
func (s Service) replace(setup Setup) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(self)
	if err != nil {
		return err
	}
	defer program.Close()
	own, err := program.Stat()
	if err != nil {
		return err
	}
	places, err := s.places()
	if err != nil {
		return err
	}
	for _, place := range places {
		if there, err := os.Stat(place); err == nil && os.SameFile(own, there) {
			return s.register(place, setup)
		}
	}
	if err := atomicfile.Replace(places[0], program, 0o755); err != nil {
		return fmt.Errorf("copying the program: %w", err)
	}
	if err := os.Chmod(places[0], 0o755); err != nil { // whatever the umask
		return err
	}
	return s.register(places[0], setup)
}

// arguments are those with which the service manager starts the program.
func (s Service) arguments() []string {
	return append(append([]string{}, s.Parent...), "run", "--"+Flag, "--data-dir", s.Dir())
}

// Uninstall stops and removes the service, if there is one. The data folder and the program stay.
func (s Service) Uninstall(ctx context.Context) error {
	status, err := s.manage()
	if err != nil || status.State == Absent {
		return err
	}
	if err := s.stop(ctx); err != nil {
		return err
	}
	return s.unregister()
}

// Purge is Uninstall, and also deletes the data folder and the service's own account.
func (s Service) Purge(ctx context.Context) error {
	if err := s.Uninstall(ctx); err != nil {
		return err
	}
	if err := os.RemoveAll(s.Dir()); err != nil {
		return err
	}
	return s.removeOwnAccount()
}

// Start returns once the service is ready for work, or with the reason why it is not.
func (s Service) Start(ctx context.Context) error {
	status, err := s.installed()
	if err != nil || status.State == Running {
		return err
	}
	if err := s.stop(ctx); err != nil { // ends the pause between two attempts
		return err
	}
	if err := os.Remove(s.outcomePath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err = s.start(ctx); err == nil {
		return nil
	}
	if outcome := s.outcome(); outcome != "" && outcome != started {
		return fault.New(fault.Failed, "%s did not start: %s", s.Name, outcome)
	}
	return fault.New(fault.Failed, "%s did not start: %w", s.Name, err).Fix("See %s.", s.Logs())
}

// Stop returns once the service has ended. It starts again with the machine.
func (s Service) Stop(ctx context.Context) error {
	if _, err := s.installed(); err != nil {
		return err
	}
	return s.stop(ctx)
}

func (s Service) installed() (Status, error) {
	status, err := s.manage()
	if err == nil && status.State == Absent {
		err = fault.New(fault.NotFound, "the service %s is not installed", s.Name).Fix("Install it with `%s`.", s.Command("install"))
	}
	return status, err
}
