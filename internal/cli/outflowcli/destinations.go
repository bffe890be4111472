package outflowcli

import (
	"io"

	"github.com/spf13/cobra"

	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/protocol/api"
)

func destinationsList() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List the destinations in relay.yaml", Args: cobra.NoArgs},
		func(command *cobra.Command, relay *client.Client, _ []string) error {
			all, err := relay.Destinations(command.Context())
			if err != nil {
				return err
			}
			return cli.Report(command, all, func(w io.Writer) {
				var rows [][]string
				for _, d := range all {
					rows = append(rows, []string{d.Name, d.URL, map[bool]string{true: "classic", false: "modern"}[d.Classic]})
				}
				printTable(w, []string{"NAME", "URL", "COMPATIBILITY"}, rows)
			})
		})
}

func destinationsCheck() *cobra.Command {
	return remote(&cobra.Command{Use: "check [NAME...]", Short: "Try all that a commit needs of some destinations, or of all"},
		func(command *cobra.Command, relay *client.Client, names []string) error {
			if len(names) == 0 {
				all, err := relay.Destinations(command.Context())
				if err != nil {
					return err
				}
				for _, d := range all {
					names = append(names, d.Name)
				}
			}
			var checks []api.Check
			for _, name := range names {
				check, err := relay.CheckDestination(command.Context(), name)
				if err != nil {
					return err
				}
				checks = append(checks, check)
			}
			return cli.ReportChecks(command, checks)
		})
}
