package outflowcli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"outflow/installer/service"
	"outflow/internal/calendar"
	"outflow/internal/cli"
	"outflow/internal/cli/servicecli"
	"outflow/internal/client"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/relay"
)

func accessCommands() []*cobra.Command {
	return []*cobra.Command{
		group("token", "Create, list and revoke API tokens", tokenCreate(), tokenList(), tokenRevoke()),
		consoleCommand(), signOutCommand(), auditCommand(),
	}
}

func tokenCreate() *cobra.Command {
	var role, lifetime string
	command := remote(&cobra.Command{
		Use: "create NAME", Short: "Print a new API token, which cannot be shown again", Args: cobra.ExactArgs(1),
		Example: "  outflow token create ci --role operator --ttl 30d",
	}, func(command *cobra.Command, relay *client.Client, args []string) error {
		seconds, err := parseLifetime(lifetime)
		if err != nil {
			return err
		}
		token, err := relay.CreateToken(command.Context(), api.NewToken{Name: args[0], Role: api.Role(role), Seconds: seconds})
		if err != nil {
			return err
		}
		return reportToken(command, token)
	})
	command.Flags().StringVar(&role, "role", string(api.Viewer), "viewer, operator or admin")
	command.Flags().StringVar(&lifetime, "ttl", "90d", "how long the token lasts, such as 12h or 365d")
	return command
}

func parseLifetime(text string) (seconds int64, err error) {
	lifetime, err := calendar.Span("--ttl", text)
	if err != nil {
		return 0, fault.New(fault.Invalid, "a token cannot last %q", text).Fix("Give --ttl a time such as 12h or 90d.")
	}
	return int64(lifetime / time.Second), nil
}

func tokenList() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List the API tokens", Args: cobra.NoArgs},
		func(command *cobra.Command, relay *client.Client, _ []string) error {
			tokens, err := relay.Tokens(command.Context())
			if err != nil {
				return err
			}
			return cli.Report(command, tokens, func(w io.Writer) {
				var rows [][]string
				for _, t := range tokens {
					ends := "-"
					if !t.ExpiresAt.IsZero() && t.Status != "revoked" {
						ends = t.ExpiresAt.Format(time.RFC3339)
					}
					rows = append(rows, []string{t.Name, string(t.Role), t.Status, ends, relative(t.LastUsed), cmp.Or(t.CreatedBy, "the relay")})
				}
				printTable(w, []string{"NAME", "ROLE", "STATUS", "ENDS", "LAST USED", "CREATED BY"}, rows)
			})
		})
}

func tokenRevoke() *cobra.Command {
	return remote(&cobra.Command{
		Use: "revoke NAME", Short: "End an API token at once, and the console sessions that it opened", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completeFirst(func(command *cobra.Command, relay *client.Client) (names []string) {
			tokens, _ := relay.Tokens(command.Context())
			for _, token := range tokens {
				names = append(names, token.Name)
			}
			return names
		}),
	}, func(command *cobra.Command, relay *client.Client, args []string) error {
		token, err := relay.RevokeToken(command.Context(), args[0])
		if err != nil {
			return err
		}
		return cli.Report(command, token, func(w io.Writer) { fmt.Fprintf(w, "Token %s is revoked.\n", token.Name) })
	})
}

func relayRecover() *cobra.Command {
	var dir string
	command := cli.Reporting(&cobra.Command{
		Use: "recover", Short: "Print an admin's token for a day, for someone who has the data folder and has lost all tokens", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			token, err := relay.RecoveryToken(command.Context(), dir, cli.Log())
			if err != nil {
				return err
			}
			return reportToken(command, token)
		},
	})
	servicecli.DataDir(command, service.Relay, &dir, "the relay's data folder")
	return command
}

func reportToken(command *cobra.Command, token api.Token) error {
	return cli.Report(command, token, func(w io.Writer) {
		fmt.Fprintln(w, token.Secret)
		fmt.Fprintf(command.ErrOrStderr(), "Token %s has the role %s until %s.\n", token.Name, token.Role, token.ExpiresAt.Format(time.RFC3339))
	})
}

func consoleCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "console", Short: "Print a link that opens the console once, with your token's role", Args: cobra.NoArgs},
		func(command *cobra.Command, relay *client.Client, _ []string) error {
			link, err := relay.SignInLink(command.Context())
			if err != nil {
				return err
			}
			return cli.Report(command, link, func(w io.Writer) { fmt.Fprintln(w, link.URL) })
		})
}

func signOutCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use: "sign-out USER", Short: "End the console sessions of someone who signed in through the identity provider", Args: cobra.ExactArgs(1),
	}, func(command *cobra.Command, relay *client.Client, args []string) error {
		ended, err := relay.SignOut(command.Context(), args[0])
		if err != nil {
			return err
		}
		return cli.Report(command, ended, func(w io.Writer) { fmt.Fprintf(w, "Sessions of %s that were ended: %d.\n", ended.User, ended.Sessions) })
	})
}

func auditCommand() *cobra.Command {
	var filter api.AuditFilter
	command := remote(&cobra.Command{
		Use: "audit", Short: "List who did what, newest first", Args: cobra.NoArgs,
		Example: "  outflow audit --action preview-table\n  outflow audit --actor token:ci --outcome refused",
	}, func(command *cobra.Command, relay *client.Client, _ []string) error {
		entries, err := relay.Audit(command.Context(), filter)
		if err != nil {
			return err
		}
		return cli.Report(command, entries, func(w io.Writer) {
			var rows [][]string
			for _, e := range entries {
				rows = append(rows, []string{e.At.Format(time.RFC3339), cmp.Or(e.Actor, "-"), e.Via, e.Address, e.Action, e.Outcome, e.Target, e.Detail})
			}
			printTable(w, []string{"TIME", "ACTOR", "VIA", "FROM", "ACTION", "OUTCOME", "TARGET", "DETAIL"}, rows)
			if len(entries) > 0 && len(entries) == filter.Limit {
				fmt.Fprintf(command.ErrOrStderr(), "\nFor older entries, add --before %s\n", entries[len(entries)-1].ID)
			}
		})
	})
	command.Flags().StringVar(&filter.Actor, "actor", "", "only this caller's, such as token:ci or user:ada@example.com")
	command.Flags().StringVar(&filter.Action, "action", "", "only this action, such as preview-table")
	command.Flags().StringVar(&filter.Outcome, "outcome", "", "only done, failed, refused or started")
	command.Flags().StringVar(&filter.Before, "before", "", "list the entries older than this one")
	command.Flags().IntVarP(&filter.Limit, "limit", "n", 50, "how many entries to list")
	return command
}
