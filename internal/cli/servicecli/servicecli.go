// Package servicecli has the commands that the agent's and the relay's services share.
package servicecli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"outflow/installer/service"
	"outflow/internal/cli"
	"outflow/internal/fault"
)

// logFormatVariable is how a service is told, through its service.env.
const logFormatVariable = "OUTFLOW_LOG_FORMAT"

// DataDir gives a command the --data-dir flag, which is required unless the service has a folder,
// and the variables in that folder's service.env.
func DataDir(command *cobra.Command, s service.Service, dir *string, usage string) {
	command.Flags().StringVar(dir, "data-dir", "", usage)
	_ = command.MarkFlagDirname("data-dir") // the flag exists
	if s.HasDir() {
		*dir, command.Flag("data-dir").DefValue = s.Dir(), s.Dir()
	} else {
		_ = command.MarkFlagRequired("data-dir")
	}
	command.PreRunE = func(*cobra.Command, []string) error {
		if *dir == "" {
			return nil
		}
		return service.LoadEnvironment(*dir)
	}
}

// Run completes the command that does the work, in the foreground or for the service manager.
func Run(command *cobra.Command, s service.Service, usage string, work func(ctx context.Context, dir string, host service.Host) error) *cobra.Command {
	var dir string
	DataDir(command, s, &dir, usage)
	managed := command.Flags().Bool(service.Flag, false, "report to the service manager")
	_ = command.Flags().MarkHidden(service.Flag) // the flag exists
	format := command.Flags().String("log-format", "", "text (default) or json; also $"+logFormatVariable)
	// Nothing may fail before the service manager has its answer and the log is open.
	command.PreRunE = nil
	whole := func(ctx context.Context, host service.Host) error {
		if err := service.LoadEnvironment(dir); err != nil {
			return err
		}
		switch chosen := cmp.Or(*format, os.Getenv(logFormatVariable), "text"); chosen {
		case "text":
		case "json":
			host.LogJSON()
		default:
			return fault.New(fault.Invalid, "%.40q is not a format for the log", chosen).Fix("Give --log-format or %s as text or json.", logFormatVariable)
		}
		return work(ctx, dir, host)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *managed {
			return s.Serve(command.Context(), whole)
		}
		return whole(command.Context(), service.Host{Log: cli.Log(), Ready: func() {}, Alive: func() {}})
	}
	return command
}

// Command returns a command that changes the service, and then reports its status followed by a note.
func Command(s service.Service, name, short string, change func(*cobra.Command) (note string, err error)) *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			note, err := change(command)
			if err == nil {
				_, err = report(command, s, note)
			}
			return err
		},
	})
}

// Controls returns start, stop and status.
func Controls(s service.Service) []*cobra.Command {
	return []*cobra.Command{
		Command(s, "start", "Start the service", func(command *cobra.Command) (string, error) { return "", s.Start(command.Context()) }),
		Command(s, "stop", "Stop the service; runs go on when it is started again", func(command *cobra.Command) (string, error) { return "", s.Stop(command.Context()) }),
		cli.Reporting(&cobra.Command{
			Use: "status", Short: "Show the service's state; the exit status is 0 only if it is running", Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				switch state, err := report(command, s, ""); {
				case err != nil || state == service.Running:
					return err
				case state == service.Absent:
					return fault.New(fault.NotFound, "there is no service").Fix("Install it with `%s`.", s.Command("install"))
				}
				return fault.New(fault.Failed, "the service is not running").Fix("Start it with `%s`.", s.Command("start"))
			},
		}),
	}
}

func report(command *cobra.Command, s service.Service, note string) (service.State, error) {
	status, err := s.Status()
	if err != nil {
		return "", err
	}
	return status.State, cli.Report(command, status, func(w io.Writer) {
		if command.Name() == "uninstall" { // where the bare state would read like a refusal
			fmt.Fprint(w, "Done: the service ")
		}
		fmt.Fprintf(w, "%s is %s.\n", s.Name, status.State)
		if status.State != service.Absent {
			fmt.Fprintf(w, "  account  %s\n  folder   %s\n  log      %s\n", status.Account, status.Dir, s.Logs())
		}
		if status.Failure != "" {
			fmt.Fprintf(w, "It last ended with: %s\n", cli.Printable(status.Failure, true))
		}
		if note != "" {
			fmt.Fprintln(w, note)
		}
	})
}
