package service

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"

	"outflow/internal/fault"
)

// eventID is one of those whose text, in EventCreate.exe, is just what is logged.
const eventID = 1

func (s Service) serve(ctx context.Context, work Work) error {
	h := &handler{ctx: ctx, Service: s, work: work}
	err := svc.Run(s.Name, h)
	if errors.Is(err, windows.ERROR_FAILED_SERVICE_CONTROLLER_CONNECT) {
		return fault.New(fault.Invalid, "--%s is for the service manager", Flag).Fix("Leave it out, or use `%s`.", s.Command("start"))
	}
	return err
}

type handler struct {
	Service
	ctx  context.Context
	work Work
}

// Execute reports the service as running before it does anything. Windows gives up on a slow start,
// and restarts only a service that has failed after it ran.
func (h *handler) Execute(_ []string, requests <-chan svc.ChangeRequest, changes chan<- svc.Status) (ownCode bool, code uint32) {
	changes <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	ctx, stop := context.WithCancel(h.ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- h.run(ctx) }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				return true, 1
			}
			return false, 0
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				changes <- svc.Status{State: svc.StopPending, WaitHint: uint32((30 * time.Second).Milliseconds())}
				stop()
			} else {
				changes <- request.CurrentStatus
			}
		}
	}
}

func (h *handler) run(ctx context.Context) error {
	events, err := eventlog.Open(h.Name)
	if err != nil {
		return err
	}
	defer events.Close()
	log := systemLog(func(level slog.Level, line string) error {
		switch {
		case level >= slog.LevelError:
			return events.Error(eventID, line)
		case level >= slog.LevelWarn:
			return events.Warning(eventID, line)
		}
		return events.Info(eventID, line)
	})
	// A service has no standard error for a panic to go to.
	if crashes, err := os.OpenFile(filepath.Join(h.Dir(), "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer crashes.Close()
		_ = debug.SetCrashOutput(crashes, debug.CrashOptions{}) // the work matters more
	}
	return h.work(ctx, Host{Log: log, Ready: func() {}, Alive: func() {}})
}
