package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"

	"outflow/internal/backoff"
	"outflow/internal/fault"
)

const patience = 90 * time.Second

// Dir returns the service's data folder.
func (s Service) Dir() string {
	data, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	if err != nil {
		data = `C:\ProgramData`
	}
	return filepath.Join(data, s.Name)
}

// Logs says where the service's log is read.
func (s Service) Logs() string { return "the Application event log, under the source " + s.Name }

func (s Service) places() ([]string, error) {
	programs, err := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(programs, "Outflow")
	return []string{filepath.Join(dir, s.Program+".exe")}, os.MkdirAll(dir, 0o755)
}

func mayManage() error {
	manager, err := mgr.Connect()
	if err != nil {
		return fault.New(fault.Denied, "only an administrator can change a service: %w", err).Fix("Use a prompt opened with \"Run as administrator\".")
	}
	return manager.Disconnect()
}

// with opens the service with no more rights than use needs.
func (s Service) with(rights uint32, use func(*mgr.Service) error) error {
	manager, err := windows.OpenSCManager(nil, nil, windows.SC_MANAGER_CONNECT)
	if err != nil {
		return err
	}
	defer windows.CloseServiceHandle(manager) //nolint:errcheck // nothing is lost
	handle, err := windows.OpenService(manager, windows.StringToUTF16Ptr(s.Name), rights)
	if err != nil {
		return err
	}
	service := &mgr.Service{Name: s.Name, Handle: handle}
	defer service.Close()
	return use(service)
}

func (s Service) register(program string, setup Setup) error {
	manager, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer manager.Disconnect() //nolint:errcheck // nothing is lost
	config := mgr.Config{
		DisplayName: s.Title, Description: "Reads databases and files on site, and sends them to an Outflow relay.",
		ServiceType: windows.SERVICE_WIN32_OWN_PROCESS, StartType: mgr.StartAutomatic, ErrorControl: mgr.ErrorNormal,
		ServiceStartName: setup.Account, Password: setup.Password,
		BinaryPathName: windows.ComposeCommandLine(append([]string{program}, s.arguments()...)),
	}
	service, err := manager.CreateService(s.Name, program, config, s.arguments()...)
	if errors.Is(err, windows.ERROR_SERVICE_EXISTS) {
		if service, err = manager.OpenService(s.Name); err == nil {
			defer service.Close()
			err = update(service, config)
		}
	} else if err == nil {
		defer service.Close()
	}
	if err != nil {
		return fmt.Errorf("registering the service: %w", err)
	}
	if err := setStartPolicy(service); err != nil {
		return fmt.Errorf("setting how the service starts: %w", err)
	}
	return errors.Join(s.admit(setup.Account), s.addEventSource())
}

// setStartPolicy delays the start until the machine has settled, and restarts the service after any failure.
func setStartPolicy(service *mgr.Service) error {
	delayed := windows.SERVICE_DELAYED_AUTO_START_INFO{IsDelayedAutoStartUp: 1}
	// The last action is repeated for as long as the service fails.
	restarts := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: 5 * time.Second}, {Type: mgr.ServiceRestart, Delay: 30 * time.Second}}
	for _, err := range []error{
		windows.ChangeServiceConfig2(service.Handle, windows.SERVICE_CONFIG_DELAYED_AUTO_START_INFO, (*byte)(unsafe.Pointer(&delayed))),
		service.SetRecoveryActions(restarts, uint32(time.Hour.Seconds())),
		service.SetRecoveryActionsOnNonCrashFailures(true),
	} {
		// Every Windows that Go runs on has these settings, but Wine does not.
		if err != nil && !errors.Is(err, windows.ERROR_INVALID_LEVEL) {
			return err
		}
	}
	return nil
}

// update keeps the stored password unless there is a new one.
func update(service *mgr.Service, config mgr.Config) error {
	var password *uint16
	if config.Password != "" || builtIn(config.ServiceStartName) {
		password = windows.StringToUTF16Ptr(config.Password)
	}
	return windows.ChangeServiceConfig(service.Handle, windows.SERVICE_NO_CHANGE, config.StartType, windows.SERVICE_NO_CHANGE,
		windows.StringToUTF16Ptr(config.BinaryPathName), nil, nil, nil, windows.StringToUTF16Ptr(config.ServiceStartName), password, nil)
}

func (s Service) addEventSource() error {
	_ = eventlog.Remove(s.Name) // an earlier installation's
	return eventlog.InstallAsEventCreate(s.Name, eventlog.Error|eventlog.Warning|eventlog.Info)
}

func (s Service) unregister() error {
	if err := eventlog.Remove(s.Name); err != nil && !errors.Is(err, windows.ERROR_FILE_NOT_FOUND) {
		return err
	}
	return s.with(windows.DELETE, (*mgr.Service).Delete)
}

func (s Service) start(ctx context.Context) error {
	return s.with(windows.SERVICE_START|windows.SERVICE_QUERY_STATUS, func(service *mgr.Service) error {
		if err := service.Start(); errors.Is(err, windows.ERROR_SERVICE_LOGON_FAILED) {
			return fault.New(fault.Denied, "%w", err).Fix("Check the account's password, and that no policy denies it \"Log on as a service\".")
		} else if err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
			return err
		}
		return await(ctx, service, func(state svc.State) (bool, error) {
			if state == svc.Stopped {
				return false, errors.New("it has ended")
			}
			return s.outcome() == started, nil
		})
	})
}

func (s Service) stop(ctx context.Context) error {
	return s.with(windows.SERVICE_STOP|windows.SERVICE_QUERY_STATUS, func(service *mgr.Service) error {
		return await(ctx, service, func(state svc.State) (bool, error) {
			if state == svc.Running {
				_, _ = service.Control(svc.Stop) // it may be ending by itself; if not, it is asked again
			}
			return state == svc.Stopped, nil
		})
	})
}

func await(ctx context.Context, service *mgr.Service, reached func(svc.State) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		status, err := service.Query()
		if err != nil {
			return err
		}
		if done, err := reached(status.State); done || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the service %s: %w", service.Name, err)
		}
	}
}

func (s Service) query(status *Status) error {
	err := s.with(windows.SERVICE_QUERY_STATUS|windows.SERVICE_QUERY_CONFIG, func(service *mgr.Service) error {
		now, err := service.Query()
		if err != nil {
			return err
		}
		states := map[svc.State]State{svc.Running: Running, svc.StartPending: Starting, svc.StopPending: Stopping}
		if status.State = states[now.State]; status.State == "" {
			status.State = Stopped
		} else {
			status.Process = int(now.ProcessId)
		}
		status.Account, err = accountOf(service)
		return err
	})
	if errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) {
		return nil
	}
	return err
}

// recordInstall logs a failure, since Windows Installer shows nothing of what a program prints.
func (s Service) recordInstall(failure error) {
	if failure == nil {
		return
	}
	if log, err := eventlog.Open(s.Name); err == nil {
		defer log.Close()
		_ = log.Error(eventID, "The installation failed: "+failure.Error()) // the caller has it too
	}
}
