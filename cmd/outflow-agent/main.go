// Command outflow-agent runs on site, and sends what agent.yaml allows to a relay.
package main

import (
	"os"

	"outflow/connectors/source"
	"outflow/connectors/source/mysql"
	"outflow/connectors/source/postgres"
	"outflow/connectors/source/sqlite"
	"outflow/internal/cli"
	"outflow/internal/cli/agentcli"
)

func main() {
	os.Exit(cli.Main(agentcli.Root(map[string]source.Opener{
		"postgres": postgres.Open, "postgresql": postgres.Open,
		"mysql": mysql.Open, "mariadb": mysql.Open,
		"sqlite": sqlite.Open,
	})))
}
