// Package agentcli is the command line of outflow-agent.
package agentcli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"outflow/agent"
	"outflow/agent/config"
	"outflow/certs/secret"
	"outflow/connectors/source"
	"outflow/internal/cli"
	"outflow/internal/memlimit"
)

const dirUsage = "the folder for agent.yaml and the agent's key"

// Root returns the program's commands. Sources are by URL scheme.
func Root(sources map[string]source.Opener) *cobra.Command {
	root := &cobra.Command{Use: "outflow-agent", Short: "Reads databases on site and sends them to an Outflow relay"}
	root.AddCommand(enroll(), run(sources))
	return root
}

func enroll() *cobra.Command {
	var dir, token, tokenFile string
	command := cli.Reporting(&cobra.Command{
		Use: "enroll", Aliases: []string{"enrol"}, Short: "Join a relay with a token from `outflow agent token`", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if tokenFile != "" {
				if token, err = secret.ReadFile(tokenFile, command.InOrStdin()); err != nil {
					return err
				}
			}
			id, err := agent.Enrol(command.Context(), dir, token)
			if err != nil {
				return err
			}
			return cli.Report(command, map[string]string{"agent": id.Agent(), "relay": id.Relay}, func(w io.Writer) {
				fmt.Fprintf(w, "Enrolled as %s with the relay at %s.\nList its connections in %s, and start it with: outflow-agent run --data-dir %s\n",
					id.Agent(), id.Relay, filepath.Join(dir, config.FileName), dir)
			})
		},
	})
	cli.DataDir(command, &dir, dirUsage)
	command.Flags().StringVar(&token, "token", "", "the join token")
	command.Flags().StringVar(&tokenFile, "token-file", "", "a file that holds the join token, or - for standard input")
	command.MarkFlagsOneRequired("token", "token-file")
	command.MarkFlagsMutuallyExclusive("token", "token-file")
	return command
}

func run(sources map[string]source.Opener) *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use: "run", Short: "Run the agent in the foreground", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return agent.Run(command.Context(), agent.Options{Dir: dir, Sources: sources, Log: cli.Log(), LimitMemory: memlimit.Apply})
		},
	}
	cli.DataDir(command, &dir, dirUsage)
	return command
}
