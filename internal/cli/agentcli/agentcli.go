// Package agentcli is the command line of outflow-agent.
package agentcli

import (
	"github.com/spf13/cobra"

	"outflow/connectors/source"
	"outflow/internal/cli"
)

const dirUsage = "the folder for agent.yaml and the agent's key"

// Root returns the program's commands. Sources are by URL scheme.
func Root(sources map[string]source.Opener) *cobra.Command {
	root := &cobra.Command{Use: "outflow-agent", Short: "Reads databases on site and sends them to an Outflow relay"}
	root.AddCommand(enroll(), connectionCommand(sources), doctorCommand(sources), selfTestCommand(sources), cli.VersionCommand())
	root.AddCommand(serviceCommands(sources)...)
	return root
}
