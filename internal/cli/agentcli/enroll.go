package agentcli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"outflow/agent"
	"outflow/agent/config"
	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/internal/cli"
	"outflow/protocol/transport"
)

// joinFlags say which relay to join, and the way out to it.
type joinFlags struct {
	token, tokenFile                      string
	proxy, proxyPasswordFile, trustedRoot string
	// forService keeps the environment's proxy in agent.yaml, since a service will not have that environment.
	forService bool
}

func (f *joinFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.token, "token", "", "the join token")
	flags.StringVar(&f.tokenFile, "token-file", "", "a file that holds the join token, or - for standard input")
	flags.StringVar(&f.proxy, "proxy", "", "an HTTP proxy, as http://[USER@]HOST:PORT (default: HTTPS_PROXY)")
	flags.StringVar(&f.proxyPasswordFile, "proxy-password-file", "", "a file that holds the proxy's password")
	flags.StringVar(&f.trustedRoot, "trusted-root", "", "a PEM file with the authority of a proxy that inspects TLS")
	command.MarkFlagsMutuallyExclusive("token", "token-file")
}

func (f *joinFlags) hasToken() bool { return f.token != "" || f.tokenFile != "" }

// apply keeps the way out in the folder's agent.yaml, and enrols if there is a token.
// It returns the folder's identity, new or old.
func (f *joinFlags) apply(command *cobra.Command, dir string) (_ *identity.Identity, err error) {
	way := config.WayOut{Proxy: f.proxy, TrustedRoot: f.trustedRoot}
	if f.proxyPasswordFile != "" {
		if way.ProxyPassword, err = cli.ReadSecret(command, f.proxyPasswordFile, "Proxy password"); err != nil {
			return nil, err
		}
	}
	if !f.hasToken() {
		id, err := identity.Load(dir)
		if err != nil {
			return nil, err
		}
		return id, (&config.Watcher{Dir: dir}).SetWayOut(way)
	}
	if f.tokenFile != "" {
		if f.token, err = cli.ReadSecret(command, f.tokenFile, "Join token"); err != nil {
			return nil, err
		}
	}
	token, err := trust.ParseJoinToken(f.token)
	if err == nil && way.Proxy == "" && f.forService {
		way.Proxy, err = transport.EnvironmentProxy(token.Address)
	}
	if err != nil {
		return nil, err
	}
	return agent.Enrol(command.Context(), dir, token, way)
}

func enroll() *cobra.Command {
	var dir string
	var join joinFlags
	command := cli.Reporting(&cobra.Command{
		Use: "enroll", Aliases: []string{"enrol"}, Short: "Join a relay with a token from `outflow agent token`", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			id, err := join.apply(command, dir)
			if err != nil {
				return err
			}
			return cli.Report(command, map[string]string{"agent": id.Agent(), "relay": id.Relay}, func(w io.Writer) {
				fmt.Fprintf(w, "Enrolled as %s with the relay at %s.\nList its connections in %s, and start it with: outflow-agent run --data-dir %s\n",
					id.Agent(), id.Relay, filepath.Join(dir, config.FileName), dir)
			})
		},
	})
	dataDir(command, &dir)
	join.add(command)
	command.MarkFlagsOneRequired("token", "token-file")
	return command
}
