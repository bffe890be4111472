package agentcli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"outflow/agent"
	"outflow/agent/config"
	"outflow/certs/identity"
	"outflow/connectors/source"
	"outflow/installer/service"
	"outflow/internal/atomicfile"
	"outflow/internal/cli"
	"outflow/internal/cli/servicecli"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
)

// dataDir gives a command the flag for the agent's folder.
func dataDir(command *cobra.Command, dir *string) {
	servicecli.DataDir(command, service.Agent, dir, dirUsage)
}

func serviceCommands(sources map[string]source.Opener) []*cobra.Command {
	return append(servicecli.Controls(service.Agent), run(sources), install(), uninstall())
}

func run(sources map[string]source.Opener) *cobra.Command {
	command := &cobra.Command{Use: "run", Short: "Run the agent in the foreground", Args: cobra.NoArgs}
	return servicecli.Run(command, service.Agent, dirUsage, func(ctx context.Context, dir string, host service.Host) error {
		return agent.Run(ctx, agent.Options{Dir: dir, Sources: sources, Log: host.Log, LimitMemory: memlimit.Apply, Ready: host.Ready, Alive: host.Alive})
	})
}

func install() *cobra.Command {
	join := joinFlags{forService: true}
	var setup service.Setup
	var passwordFile string
	command := servicecli.Command(service.Agent, "install", "Enrol, install the agent as a service and start it; or upgrade the service", func(command *cobra.Command) (note string, err error) {
		if passwordFile != "" {
			if setup.Password, err = cli.ReadSecret(command, passwordFile, "Account password"); err != nil {
				return "", err
			}
		}
		if join.tokenFile != "" {
			if join.token, err = cli.ReadSecret(command, join.tokenFile, "Join token"); err != nil {
				return "", err
			}
			if join.tokenFile = ""; join.token == "" {
				return "", fault.New(fault.Invalid, "the token file is empty").Fix("Fill it from `outflow agent token NAME`.")
			}
		}
		err = service.Agent.Install(command.Context(), setup, func(dir string) error {
			id, err := joinOnce(command, join, dir)
			if err == nil {
				note = fmt.Sprintf("It is enrolled as %s with the relay at %s.\nIts connections are in %s; add one with `outflow-agent connection add`.",
					id.Agent(), id.Relay, filepath.Join(dir, config.FileName))
			}
			return err
		})
		return note, err
	})
	join.add(command)
	command.Flags().StringVar(&setup.Account, "account", "", `the account that runs the service: a user or, on Windows, DOMAIN\name or DOMAIN\name$ (default: one of its own)`)
	command.Flags().StringVar(&passwordFile, "account-password-file", "", "on Windows, a file that holds the account's password, or - for standard input")
	return command
}

// joinOnce keeps the identity if the token is the one that gave it, so that the same command can be run again.
func joinOnce(command *cobra.Command, join joinFlags, dir string) (*identity.Identity, error) {
	path := filepath.Join(dir, "token.sha256")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSpace(join.token))))
	spent, _ := os.ReadFile(path) // there is none before the first enrolment
	_, err := identity.Load(dir)
	switch {
	case err == nil && string(spent) == digest:
		join.token = ""
	case fault.KindOf(err) == fault.Invalid && !join.hasToken():
		return nil, fault.New(fault.Invalid, "the first installation needs a join token").
			Fix("Get one with `outflow agent token NAME`, and give it with --token or --token-file.")
	}
	enrols := join.hasToken()
	id, err := join.apply(command, dir)
	if err == nil && enrols {
		err = atomicfile.WritePrivate(path, []byte(digest))
	}
	return id, err
}

func uninstall() *cobra.Command {
	var purge bool
	command := servicecli.Command(service.Agent, "uninstall", "Stop and remove the service", func(command *cobra.Command) (note string, err error) {
		if purge {
			return "Withdraw its identity at the relay with `outflow agent revoke`.", service.Agent.Purge(command.Context())
		}
		if service.Agent.HasDir() {
			note = "Its identity and settings stay in " + service.Agent.Dir() + "; --purge deletes them."
		}
		return note, service.Agent.Uninstall(command.Context())
	})
	command.Flags().BoolVar(&purge, "purge", false, "also delete the data folder, with the agent's identity and settings, and its own account")
	return command
}
