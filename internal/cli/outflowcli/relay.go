package outflowcli

import (
	"context"
	"crypto/rand"
	"path/filepath"

	"github.com/spf13/cobra"

	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
	"outflow/relay"
	"outflow/relay/destination"
)

func relayCommands(destinations destination.Connectors) []*cobra.Command {
	return []*cobra.Command{relayRun(destinations)}
}

func relayRun(destinations destination.Connectors) *cobra.Command {
	options := relay.Options{Connectors: destinations}
	command := &cobra.Command{
		Use: "run", Short: "Run the relay in the foreground", Args: cobra.NoArgs,
		Long: "Run the relay in the foreground. The first start creates, in the data folder, its authority, its state,\n" +
			"relay.yaml with the destination \"lake\", and client.yaml with the API's address and token.",
		RunE: func(command *cobra.Command, _ []string) error {
			options.Log = cli.Log()
			options.Ready = func(ctx context.Context, running relay.Running) error {
				memlimit.Apply(running.Memory)
				_, err := keepClientConfig(ctx, options.Dir, running)
				return err
			}
			return relay.Run(command.Context(), options)
		},
	}
	cli.DataDir(command, &options.Dir, "the folder for the relay's settings, keys and state")
	command.Flags().StringVar(&options.Listen, "listen", ":8443", "where agents connect")
	command.Flags().StringVar(&options.Advertise, "advertise", "", "the host and port that agents dial (default: this host's name, or that of --listen)")
	command.Flags().StringVar(&options.APIListen, "api-listen", "127.0.0.1:8080", "where the API is served; with TLS unless on loopback")
	return command
}

// keepClientConfig brings the data folder's client.yaml up to date. If its token is gone or not valid,
// a new one replaces it, so deleting the file is how the token is changed.
func keepClientConfig(ctx context.Context, dir string, running relay.Running) (client.Config, error) {
	path := filepath.Join(dir, "client.yaml")
	config, _ := client.LoadConfig(path)
	err := running.Store.CheckAPIToken(ctx, config.Token)
	if fault.KindOf(err) == fault.Denied {
		config.Token = "ofa1_" + rand.Text()
		err = running.Store.ReplaceAPIToken(ctx, "admin", config.Token)
	}
	if err != nil {
		return config, err
	}
	config.Address, config.Authority = running.APIURL, running.Authority
	return config, config.Save(path)
}
