package outflowcli

import (
	"context"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"outflow/installer/service"
	"outflow/internal/backoff"
	"outflow/internal/child"
	"outflow/internal/cli/servicecli"
	"outflow/internal/client"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
	"outflow/relay"
	"outflow/relay/access"
	"outflow/relay/destination"
	stepcommand "outflow/relay/step/command"
)

func relayCommands(destinations destination.Connectors) []*cobra.Command {
	commands := []*cobra.Command{relayRun(destinations), relayBackup(), relayRestore(), relayMigrate(), relayAttend(), relayConfine()}
	if runtime.GOOS == "linux" {
		commands = append(append(commands, relayInstall(), relayUninstall()), servicecli.Controls(service.Relay)...)
	}
	return commands
}

func relayRun(destinations destination.Connectors) *cobra.Command {
	options := relay.Options{Connectors: destinations, Agent: runBuiltIn}
	command := &cobra.Command{
		Use: "run", Short: "Run the relay in the foreground", Args: cobra.NoArgs,
		Long: "Run the relay in the foreground. The first start creates, in the data folder, its authority, its state,\n" +
			"relay.yaml with the destination \"lake\", and client.yaml with the API's address and token.",
	}
	command.Flags().AddFlagSet(addressFlags(&options))
	return servicecli.Run(command, service.Relay, "the folder for the relay's settings, keys and state", func(ctx context.Context, dir string, host service.Host) error {
		options.Dir, options.Log = dir, host.Log
		options.Ready = func(ctx context.Context, running relay.Running) error {
			memlimit.Apply(max(running.Memory, memlimit.LeastCollected))
			if _, err := keepClientConfig(ctx, dir, running); err != nil {
				return err
			}
			host.Ready()
			go watchState(ctx, running, host.Alive)
			return nil
		}
		return relay.Run(ctx, options)
	})
}

func relayAttend() *cobra.Command {
	return &cobra.Command{
		Use: relay.AttendCommand, Short: "Run one program for a relay's command step", Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return stepcommand.Attend(c.Context(), c.InOrStdin()) },
	}
}

func relayConfine() *cobra.Command {
	return &cobra.Command{
		Use: relay.ConfineCommand, Short: "Become a relay's confined DuckDB", Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return child.Enter(args) },
	}
}

func addressFlags(options *relay.Options) *pflag.FlagSet {
	flags := new(pflag.FlagSet)
	flags.StringVar(&options.Listen, "listen", ":8443", "where agents connect")
	flags.StringVar(&options.Advertise, "advertise", "", "the host and port that agents dial, or those of several relays with commas between (default: this host's name, or that of --listen)")
	flags.StringVar(&options.APIListen, "api-listen", "127.0.0.1:8080", "where the API is served; with TLS unless on loopback")
	return flags
}

// watchState calls alive for as long as the relay's state answers, as it must for any request.
func watchState(ctx context.Context, running relay.Running, alive func()) {
	for backoff.Sleep(ctx, 10*time.Second) == nil {
		if fault.KindOf(running.Store.CheckAPIToken(ctx, "")) == fault.Denied {
			alive()
		}
	}
}

func relayInstall() *cobra.Command {
	setup := service.Setup{Flags: map[string]string{}}
	addresses := addressFlags(new(relay.Options))
	command := servicecli.Command(service.Relay, "install", "Install the relay as a service and start it; or upgrade the service", func(command *cobra.Command) (string, error) {
		addresses.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				setup.Flags[flag.Name] = flag.Value.String()
			}
		})
		note := "To use it, as root: export " + client.ConfigVariable + "=" + filepath.Join(service.Relay.Dir(), "client.yaml")
		return note, service.Relay.Install(command.Context(), setup, func(string) error { return nil })
	})
	command.Flags().AddFlagSet(addresses)
	command.Flags().StringVar(&setup.Account, "account", "", "the user that runs the service (default: one of its own)")
	return command
}

func relayUninstall() *cobra.Command {
	return servicecli.Command(service.Relay, "uninstall", "Stop and remove the service, and keep its data folder", func(command *cobra.Command) (note string, err error) {
		if service.Relay.HasDir() {
			note = "Its authority, state and lake stay in " + service.Relay.Dir() + "."
		}
		return note, service.Relay.Uninstall(command.Context())
	})
}

// keepClientConfig brings the data folder's client.yaml up to date. If its token is gone or not valid,
// a new one replaces it, so deleting the file is how the token is changed.
func keepClientConfig(ctx context.Context, dir string, running relay.Running) (client.Config, error) {
	path := filepath.Join(dir, "client.yaml")
	config, _ := client.LoadConfig(path)
	err := running.Store.CheckAPIToken(ctx, config.Token)
	if fault.KindOf(err) == fault.Denied {
		config.Token, err = access.RenewFolderToken(ctx, running.Store)
	}
	if err != nil {
		return config, err
	}
	config.Address, config.Authority = running.APIURL, running.Authority
	return config, config.Save(path)
}
