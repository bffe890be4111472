package agentcli

import (
	"github.com/spf13/cobra"

	"outflow/agent"
	"outflow/connectors/source"
	"outflow/internal/cli"
	"outflow/internal/memlimit"
)

// dataDir gives a command the flag for the agent's folder.
func dataDir(command *cobra.Command, dir *string) { cli.DataDir(command, dir, dirUsage) }

func serviceCommands(sources map[string]source.Opener) []*cobra.Command {
	return []*cobra.Command{run(sources)}
}

func run(sources map[string]source.Opener) *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use: "run", Short: "Run the agent in the foreground", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return agent.Run(command.Context(), agent.Options{Dir: dir, Sources: sources, Log: cli.Log(), LimitMemory: memlimit.Apply})
		},
	}
	dataDir(command, &dir)
	return command
}
