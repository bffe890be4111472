//go:build !linux && !windows

package service

import (
	"context"

	"outflow/internal/fault"
)

// Dir returns the service's data folder.
func (s Service) Dir() string { return "/var/lib/" + s.Name }

// Logs says where the service's log is read.
func (Service) Logs() string { return "the system's log" }

func mayManage() error {
	return fault.New(fault.Failed, "services are installed on Linux and Windows only").Fix("Have your own supervisor start the `run` command.")
}

func (Service) places() ([]string, error)         { return nil, mayManage() }
func (Service) ownAccount() string                { return "" }
func (Service) checkAccount(Setup) error          { return mayManage() }
func (Service) removeOwnAccount() error           { return mayManage() }
func (Service) makeDir() error                    { return mayManage() }
func (Service) register(string, Setup) error      { return mayManage() }
func (Service) unregister() error                 { return mayManage() }
func (Service) start(context.Context) error       { return mayManage() }
func (Service) stop(context.Context) error        { return mayManage() }
func (Service) query(*Status) error               { return nil }
func (Service) recordInstall(error)               {}
func (Service) serve(context.Context, Work) error { return mayManage() }
