// Package outflowcli is the command line of outflow.
package outflowcli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"outflow/certs/trust"
	"outflow/connectors/source"
	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/relay/destination"
)

// Root returns the program's commands.
func Root(destinations destination.Connectors, demoSources map[string]source.Opener) *cobra.Command {
	root := &cobra.Command{
		Use: "outflow", Short: "Copies databases on site into a lake, through agents that only dial out",
		Long: "Outflow copies databases on site into a lake, through agents that only dial out.\n\n" +
			"Commands find the relay through the client.yaml that " + client.ConfigVariable + " names, or through `outflow login`.\n" +
			"Exit status: 0 done, 1 the run failed, 2 a wrong request, 3 relay unreachable or access refused.",
	}
	root.AddCommand(
		group("relay", "Run the relay", append(relayCommands(destinations), rotateAuthority(), relayRecover())...),
		group("agent", "Enrol and look after agents", agentToken(), agentList(), agentCheck(), agentRotate(), agentDrain(), agentUndrain(), agentRevoke()),
		group("destinations", "List and probe the lakes", destinationsList(), destinationsCheck()),
		queryCommand(), lineageCommand(),
		group("alert", "Try the webhooks that are told when something goes wrong", alertTest()),
		cursorCommands(), importCommands(),
		tableCommands(),
		triggerCommands(),
		verifyCommand(),
		group("capture", "List and remove what change capture keeps on a source", captureList(), captureRemove()),
		group("runs", "List, show, cancel and retry runs", runsList(), runsOverview(), runsUsage(), runsShow(), runsCancel(), runsRetry(), runsLogs()),
		login(), tables(), preview(), copyCommand(), runCommand(), demoCommand(destinations, demoSources), cli.VersionCommand(),
	)
	root.AddCommand(definitionCommands()...)
	root.AddCommand(accessCommands()...)
	return root
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short}
	parent.AddCommand(commands...)
	return parent
}

func connect() (*client.Client, error) {
	path, err := client.ConfigPath()
	if err != nil {
		return nil, err
	}
	config, err := client.LoadConfig(path)
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

// remote completes a command that calls the relay and reports a result.
func remote(command *cobra.Command, run func(*cobra.Command, *client.Client, []string) error) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) error {
		relay, err := connect()
		if err != nil {
			return err
		}
		return run(command, relay, args)
	}
	return cli.Reporting(command)
}

// completeFirst completes a command's first argument from what the relay knows.
func completeFirst(list func(*cobra.Command, *client.Client) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		relay, err := connect()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return list(command, relay), cobra.ShellCompDirectiveNoFileComp
	}
}

func parseFrom(text string) (spec.From, error) {
	agent, connection, complete := strings.Cut(text, "/")
	if !complete {
		return spec.From{}, fault.New(fault.Invalid, "%q does not name a source", text).Fix("Write it as AGENT/CONNECTION; `outflow agent list` shows both.")
	}
	from := spec.From{Agent: agent, Connection: connection}
	return from, from.Validate()
}

var printTable = cli.PrintTable

func login() *cobra.Command {
	var tokenFile, authority string
	command := cli.Reporting(&cobra.Command{
		Use: "login ADDRESS", Short: "Check and remember a relay's address and API token", Args: cobra.ExactArgs(1),
		Example: "  outflow login https://relay.example.com:8080 --authority FINGERPRINT --token-file token.txt",
		RunE: func(command *cobra.Command, args []string) error {
			token, err := cli.ReadSecret(command, tokenFile, "API token")
			if err != nil {
				return err
			}
			config := client.Config{Address: args[0], Token: strings.TrimSpace(token), Authority: trust.Fingerprint(strings.ToLower(authority))}
			relay, err := client.New(config)
			if err != nil {
				return err
			}
			me, err := relay.Me(command.Context())
			if err != nil {
				return err
			}
			path, err := client.ConfigPath()
			if err != nil {
				return err
			}
			if err := config.Save(path); err != nil {
				return err
			}
			return cli.Report(command, map[string]string{"address": config.Address, "config": path, "name": me.Name, "role": string(me.Role)}, func(w io.Writer) {
				fmt.Fprintf(w, "Logged in to %s as %s, with the role %s. The token is kept in %s.\n", config.Address, me.Name, me.Role, path)
			})
		},
	})
	command.Flags().StringVar(&tokenFile, "token-file", "-", "a file that holds the API token, or - for standard input")
	command.Flags().StringVar(&authority, "authority", "", "the fingerprint of the relay's authority, from its client.yaml")
	return command
}
