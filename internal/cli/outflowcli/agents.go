package outflowcli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/internal/fault"
)

func agentToken() *cobra.Command {
	var lifetime time.Duration
	command := remote(&cobra.Command{
		Use: "token NAME", Short: "Print a one-time token with which a machine enrols as the agent NAME", Args: cobra.ExactArgs(1),
	}, func(command *cobra.Command, relay *client.Client, args []string) error {
		if lifetime <= 0 {
			return fault.New(fault.Invalid, "a join token cannot last %s", lifetime).Fix("Give --ttl a time such as 1h.")
		}
		token, err := relay.JoinToken(command.Context(), args[0], lifetime)
		if err != nil {
			return err
		}
		return cli.Report(command, token, func(w io.Writer) { fmt.Fprintln(w, token.Token) })
	})
	command.Flags().DurationVar(&lifetime, "ttl", time.Hour, "how long the token lasts")
	return command
}

func agentList() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List the enrolled machines", Args: cobra.NoArgs},
		func(command *cobra.Command, relay *client.Client, _ []string) error {
			agents, err := relay.Agents(command.Context())
			if err != nil {
				return err
			}
			return cli.Report(command, agents, func(w io.Writer) {
				if len(agents) == 0 {
					fmt.Fprintln(w, "No agent is enrolled. Start with: outflow agent token NAME")
					return
				}
				var rows [][]string
				for _, a := range agents {
					seen := "never"
					if !a.LastSeen.IsZero() {
						seen = humanize.Time(a.LastSeen)
					}
					rows = append(rows, []string{a.Name, a.Status, a.Host, a.Version, seen, humanize.Time(a.CertificateExpires), strings.Join(a.Connections, ", ")})
				}
				printTable(w, []string{"NAME", "STATUS", "HOST", "VERSION", "LAST SEEN", "CERTIFICATE ENDS", "CONNECTIONS"}, rows)
			})
		})
}

func agentRevoke() *cobra.Command {
	return remote(&cobra.Command{
		Use: "revoke NAME", Short: "Shut an agent out at once, and fail its open runs", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completeFirst(func(command *cobra.Command, relay *client.Client) (names []string) {
			agents, _ := relay.Agents(command.Context())
			for _, agent := range agents {
				names = append(names, agent.Name)
			}
			return slices.Compact(names)
		}),
	}, func(command *cobra.Command, relay *client.Client, args []string) error {
		revocation, err := relay.Revoke(command.Context(), args[0])
		if err != nil {
			return err
		}
		return cli.Report(command, revocation, func(w io.Writer) { fmt.Fprintf(w, "Agent %s is revoked.\n", revocation.Agent) })
	})
}
