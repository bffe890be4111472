package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/time/rate"

	"outflow/internal/atomicfile"
	"outflow/internal/fault"
)

// Dir returns the service's data folder.
func (s Service) Dir() string { return "/var/lib/" + s.Name }

// Logs says where the service's log is read.
func (s Service) Logs() string { return "`journalctl -u " + s.Name + "`" }

func (s Service) places() ([]string, error) {
	return []string{"/usr/local/bin/" + s.Program, "/usr/bin/" + s.Program}, os.MkdirAll("/usr/local/bin", 0o755)
}

func mayManage() error {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return fault.New(fault.Failed, "systemd is not running on this machine").Fix("Have your own supervisor start the `run` command.")
	}
	if os.Geteuid() != 0 {
		return fault.New(fault.Denied, "only root can change a service").Fix("Run the command with sudo.")
	}
	return nil
}

func execute(ctx context.Context, program string, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(output), err
}

// change runs a program that is not to be interrupted.
func change(program string, args ...string) error {
	_, err := execute(context.Background(), program, args...)
	return err
}

func (s Service) ownAccount() string { return s.Name }

var accountName = regexp.MustCompile(`^\w[\w.@-]*$`)

// hasAccount asks the system's own tool, which also knows the users of a directory.
func hasAccount(name string) bool { return change("id", "--", name) == nil }

func (s Service) checkAccount(setup Setup) error {
	switch {
	case setup.Password != "":
		return fault.New(fault.Invalid, "a service's account needs no password on Linux").Fix("Leave the password out.")
	case setup.Account != s.ownAccount() && (!accountName.MatchString(setup.Account) || !hasAccount(setup.Account)):
		return fault.New(fault.Invalid, "there is no user named %q", setup.Account).Fix("Create it first, or leave --account out.")
	}
	return nil
}

func (s Service) removeOwnAccount() error {
	if !hasAccount(s.ownAccount()) {
		return nil
	}
	return change("userdel", s.ownAccount())
}

// makeDir leaves a new folder to root. Systemd hands it, with all in it, to the unit's user.
func (s Service) makeDir() error { return atomicfile.MkdirAll(s.Dir(), 0o700) }

func (s Service) register(program string, setup Setup) error {
	if setup.Account == s.ownAccount() && !hasAccount(setup.Account) {
		if err := change("useradd", "--system", "--user-group", "--no-create-home", "--home-dir", s.Dir(), "--shell", "/usr/sbin/nologin", setup.Account); err != nil {
			return err
		}
	}
	if kept, _ := s.keptSetup(); kept.Flags != nil { // a first installation has none
		maps.Copy(kept.Flags, setup.Flags)
		setup.Flags = kept.Flags
	}
	if err := atomicfile.Replace(s.unitPath(), strings.NewReader(s.unit(program, setup)), 0o644); err != nil {
		return err
	}
	if err := os.Chmod(s.unitPath(), 0o644); err != nil { // whatever the umask
		return err
	}
	return change("systemctl", "enable", s.unitName()) // which also reloads the units
}

func (s Service) unregister() error {
	_ = change("systemctl", "reset-failed", s.unitName()) // refused unless it is loaded
	if err := change("systemctl", "disable", s.unitName()); err != nil {
		return err
	}
	if err := os.Remove(s.unitPath()); err != nil {
		return err
	}
	return change("systemctl", "daemon-reload")
}

// start first hands over the files that root has put in the data folder.
func (s Service) start(ctx context.Context) error {
	entries, _ := os.ReadDir(s.Dir()) // systemd makes a missing folder
	for _, entry := range entries {
		if err := atomicfile.HandOver(filepath.Join(s.Dir(), entry.Name())); err != nil {
			return err
		}
	}
	_, err := execute(ctx, "systemctl", "start", s.unitName())
	return err
}

func (s Service) stop(ctx context.Context) error {
	_, err := execute(ctx, "systemctl", "stop", s.unitName())
	return err
}

func (s Service) query(status *Status) error {
	if _, err := os.Stat(s.unitPath()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	shown, err := execute(context.Background(), "systemctl", "show", "--property=ActiveState,MainPID,User", s.unitName())
	properties := map[string]string{}
	for line := range strings.Lines(shown) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	states := map[string]State{"active": Running, "activating": Starting, "deactivating": Stopping}
	if status.State = states[properties["ActiveState"]]; status.State == "" {
		status.State = Stopped
	}
	status.Account = properties["User"]
	status.Process, _ = strconv.Atoi(properties["MainPID"]) // 0 if there is none
	return err
}

// recordInstall has nothing to do: a package manager shows what its scripts print.
func (Service) recordInstall(error) {}

func (Service) serve(ctx context.Context, work Work) error {
	priorities := map[slog.Level]string{slog.LevelWarn: "<4>", slog.LevelError: "<3>"}
	log := systemLog(func(level slog.Level, line string) error {
		_, err := fmt.Fprintln(os.Stderr, priorities[level]+line)
		return err
	})
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			log.Warn("cannot reach systemd", "error", err)
		}
	}
	defer context.AfterFunc(ctx, func() { notify(daemon.SdNotifyStopping) })()
	watchdog := rate.Sometimes{Interval: 5 * time.Second}
	return work(ctx, Host{
		Log:   log,
		Ready: func() { notify(daemon.SdNotifyReady) },
		Alive: func() { watchdog.Do(func() { notify(daemon.SdNotifyWatchdog) }) },
	})
}
