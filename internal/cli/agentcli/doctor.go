package agentcli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"outflow/agent/config"
	"outflow/agent/doctor"
	"outflow/certs/identity"
	"outflow/connectors/source"
	"outflow/internal/cli"
	"outflow/internal/fault"
)

// local completes a command that works on an agent's folder, whether or not the agent is running.
func local(command *cobra.Command, sources map[string]source.Opener, run func(*cobra.Command, *config.Watcher, []string) error) *cobra.Command {
	watcher := &config.Watcher{Sources: sources, Log: slog.New(slog.DiscardHandler)}
	dataDir(command, &watcher.Dir)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if _, err = os.ReadDir(watcher.Dir); err == nil {
			watcher.Dir, err = filepath.Abs(watcher.Dir)
		}
		if err != nil {
			return fault.New(fault.Invalid, "cannot use the agent's folder: %w", err).
				Fix("Install or enrol the agent first, run this as an administrator, or name the folder with --data-dir.")
		}
		defer watcher.Close()
		return run(command, watcher, args)
	}
	return cli.Reporting(command)
}

func doctorCommand(sources map[string]source.Opener) *cobra.Command {
	return local(&cobra.Command{
		Use: "doctor", Short: "Check the way to the relay, the certificate, Vault and every connection", Args: cobra.NoArgs,
		Long: "Check the way to the relay, the certificate, Vault and every connection, under your own account and environment.\n" +
			"`outflow agent check NAME` runs the same checks inside the service.",
	}, sources, func(command *cobra.Command, watcher *config.Watcher, _ []string) error {
		id, err := identity.Load(watcher.Dir)
		if err != nil && fault.KindOf(err) != fault.Invalid {
			return err
		}
		return cli.ReportChecks(command, doctor.Examine(command.Context(), watcher, id))
	})
}

func connectionCommand(sources map[string]source.Opener) *cobra.Command {
	parent := &cobra.Command{Use: "connection", Short: "Add, test and list the connections in agent.yaml"}
	parent.AddCommand(
		connectionAdd(sources),
		local(&cobra.Command{Use: "test [NAME...]", Short: "Sign in to connections, and show what they may read"}, sources, testConnections),
		local(&cobra.Command{Use: "list", Short: "List the connections", Args: cobra.NoArgs}, sources, listConnections),
	)
	return parent
}

func testConnections(command *cobra.Command, watcher *config.Watcher, names []string) error {
	settings, err := watcher.Current()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = settings.Names()
	}
	return cli.ReportChecks(command, doctor.Connections(command.Context(), settings, names))
}

func listConnections(command *cobra.Command, watcher *config.Watcher, _ []string) error {
	summaries, err := watcher.Summaries()
	if err != nil {
		return err
	}
	return cli.Report(command, summaries, func(w io.Writer) {
		var rows [][]string
		for _, s := range summaries {
			if s.Allow == nil {
				s.Allow = []string{"all"}
			}
			rows = append(rows, []string{s.Name, s.URL, strconv.FormatBool(s.Queries), strings.Join(s.Allow, ", "), strings.Join(s.Hide, ", ")})
		}
		cli.PrintTable(w, []string{"NAME", "URL", "QUERIES", "ALLOW", "HIDE"}, rows)
	})
}

func connectionAdd(sources map[string]source.Opener) *cobra.Command {
	var passwordFile, passwordEnv, passwordVault, credentialsVault string
	var allow, hide, more []string
	var queries, noTest bool
	command := local(&cobra.Command{
		Use: "add NAME URL", Short: "Add a connection, or replace the one of that name, and test it", Args: cobra.ExactArgs(2),
		Example: "  outflow-agent connection add erp postgres://reader@db1/erp --password-file - --allow 'sales.*'",
	}, sources, func(command *cobra.Command, watcher *config.Watcher, args []string) (err error) {
		var password string
		if passwordFile != "" {
			if password, err = cli.ReadSecret(command, passwordFile, "Password"); err != nil {
				return err
			}
		}
		var settings []string
		for form, value := range map[string]string{"password: {env: %q}": passwordEnv, "password: {vault: %q}": passwordVault, "credentials: {vault: %q}": credentialsVault} {
			if value != "" {
				settings = append(settings, fmt.Sprintf(form, value))
			}
		}
		settings = slices.Concat(settings, listSetting("allow", allow), listSetting("hide", hide))
		if queries {
			settings = append(settings, "queries: true")
		}
		if err := watcher.SetConnection(args[0], args[1], password, append(settings, more...)); err != nil {
			return err
		}
		fmt.Fprintf(command.ErrOrStderr(), "Connection %s is saved in %s.\n", args[0], filepath.Join(watcher.Dir, config.FileName))
		if noTest {
			return nil
		}
		return testConnections(command, watcher, args[:1])
	})
	flags := command.Flags()
	flags.StringVar(&passwordFile, "password-file", "", "keep the password from this file, or - to type it, in the agent's folder")
	flags.StringVar(&passwordEnv, "password-env", "", "take the password from this variable in the agent's environment")
	flags.StringVar(&passwordVault, "password-vault", "", "take the password from Vault, as in secret/erp#password")
	flags.StringVar(&credentialsVault, "credentials-vault", "", "take user and password from Vault, as in database/creds/reader")
	flags.StringArrayVar(&allow, "allow", nil, "a table or pattern that may be read; may be repeated (default: all)")
	flags.StringArrayVar(&hide, "hide", nil, "a column that never leaves; may be repeated")
	flags.BoolVar(&queries, "queries", false, "let requests carry their own SQL")
	flags.StringArrayVar(&more, "set", nil, "any other setting, as a line of YAML such as 'max_connections: 4'")
	flags.BoolVar(&noTest, "no-test", false, "only save it")
	command.MarkFlagsMutuallyExclusive("password-file", "password-env", "password-vault", "credentials-vault")
	return command
}

// listSetting returns a line for a list that has items. It quotes as Go does, whose escapes YAML shares.
func listSetting(key string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return []string{key + ": [" + strings.Join(quoted, ", ") + "]"}
}
