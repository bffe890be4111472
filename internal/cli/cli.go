// Package cli is what the two programs' command lines share: exit statuses, errors, logs and the version command.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"outflow/internal/fault"
	"outflow/internal/version"
	"outflow/protocol/wire"
)

// The exit statuses.
const (
	exitFailed  = 1
	exitWrong   = 2
	exitRefused = 3
)

// Main runs a program and returns its exit status. The first interrupt cancels the command's context.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version.Version
	started := false
	markStart(root, &started)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		err = fault.New(fault.Invalid, "%w", err).Fix("See `%s --help`.", command.CommandPath())
	}
	fmt.Fprintln(os.Stderr, "Error: "+Printable(err.Error(), true))
	switch fault.KindOf(err) {
	case fault.Invalid, fault.NotFound:
		return exitWrong
	case fault.Denied, fault.Revoked, fault.Transient:
		return exitRefused
	}
	return exitFailed
}

// markStart tells a command's own errors from those about its arguments, and makes an unknown subcommand one of the latter.
func markStart(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return run(command, args)
		}
	} else if command.HasParent() {
		command.RunE = func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("unknown command " + args[0])
			}
			return command.Help()
		}
	}
	for _, child := range command.Commands() {
		markStart(child, started)
	}
}

// Printable replaces control characters, so that text from a source cannot steer the terminal.
func Printable(text string, keepLines bool) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' && keepLines:
			return r
		case r == '\n' || r == '\t':
			return ' '
		case unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Log returns the logger of a long-running command.
func Log() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }

// Report prints a result: as JSON if the command was given --json, and otherwise through plain.
func Report(command *cobra.Command, result any, plain func(io.Writer)) error {
	if asJSON, _ := command.Flags().GetBool("json"); !asJSON {
		plain(command.OutOrStdout())
		return nil
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Reporting gives a command the --json flag.
func Reporting(command *cobra.Command) *cobra.Command {
	command.Flags().Bool("json", false, "print the result as JSON")
	return command
}

// VersionCommand returns the command that both programs have.
func VersionCommand() *cobra.Command {
	return Reporting(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return Report(command, map[string]any{"version": version.Version, "protocol": wire.Version, "platform": platform}, func(w io.Writer) {
				fmt.Fprintf(w, "%s %s (protocol %d, %s)\n", command.Root().Name(), version.Version, wire.Version, platform)
			})
		},
	})
}
