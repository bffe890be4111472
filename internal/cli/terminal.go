package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"outflow/certs/secret"
	"outflow/internal/fault"
	"outflow/protocol/api"
)

// PrintTable aligns rows under a header.
func PrintTable(w io.Writer, header []string, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		for i := range row {
			row[i] = Printable(row[i], false)
		}
		fmt.Fprintln(aligned, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = aligned.Flush() // a closed pipe needs no comment
}

// ReadSecret reads a file or, for "-", standard input: on a terminal after a prompt, and without echo.
func ReadSecret(command *cobra.Command, path, prompt string) (string, error) {
	if stdin := int(os.Stdin.Fd()); path == "-" && term.IsTerminal(stdin) {
		fmt.Fprint(command.ErrOrStderr(), prompt+": ")
		defer fmt.Fprintln(command.ErrOrStderr())
		typed, err := term.ReadPassword(stdin)
		return string(typed), err
	}
	return secret.ReadFile(path, command.InOrStdin())
}

// ReportChecks prints checks, and fails if any of them did.
func ReportChecks(command *cobra.Command, checks []api.Check) error {
	err := Report(command, checks, func(w io.Writer) {
		var rows [][]string
		for _, check := range checks {
			if rows = append(rows, []string{check.Name, string(check.Verdict), check.Detail}); check.Fix != "" {
				rows = append(rows, []string{"", "", "Fix: " + check.Fix})
			}
		}
		PrintTable(w, []string{"CHECK", "VERDICT", "DETAIL"}, rows)
	})
	if failed := slices.IndexFunc(checks, func(c api.Check) bool { return c.Verdict == api.Fail }); err == nil && failed >= 0 {
		return fault.New(fault.Failed, "the check of %s failed", checks[failed].Name)
	}
	return err
}
