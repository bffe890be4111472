package config

import (
	"crypto/x509"
	"fmt"
	"slices"

	"outflow/certs/secret"
	"outflow/internal/certpool"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/yamlfile"
	"outflow/protocol/transport"
)

// Network is the part of agent.yaml that says how the relay is reached.
type Network struct {
	Transport transport.Kind `json:"transport"`
	Proxy     struct {
		URL      string     `json:"url"`
		Password secret.Ref `json:"password"`
	} `json:"proxy"`
	TrustedRoot string `json:"trusted_root"`
}

// Route returns the way out that the file gives, whatever it says of connections.
func (w *Watcher) Route() (transport.Route, error) {
	f, err := w.decode()
	if err != nil {
		return transport.Route{}, err
	}
	route, _, err := w.route(f)
	return route, err
}

func (w *Watcher) decode() (f file, err error) {
	content, err := w.read()
	if err != nil {
		return f, err
	}
	return f, yamlfile.Decode(FileName, content, &f)
}

// route also puts the file's secret store in force, which the proxy's password may need.
func (w *Watcher) route(f file) (route transport.Route, key string, err error) {
	if err := w.configureSecrets(f.SecretsSection); err != nil {
		return route, "", err
	}
	if route.Transport = f.Transport; !slices.Contains(append(transport.Kinds(), transport.Auto, ""), f.Transport) {
		return route, "", fault.New(fault.Invalid, "there is no transport %q", f.Transport).Fix("Use auto, tcp, websocket or quic.")
	}
	if f.Proxy.URL != "" {
		if route.Proxy, err = transport.ParseProxy(f.Proxy.URL); err != nil {
			return route, "", err
		}
		if route.Transport == transport.QUIC && route.Proxy.Address != "" {
			return route, "", fault.New(fault.Invalid, "QUIC cannot go through a proxy").Fix("Use `transport: auto`, or remove the proxy.")
		}
	}
	if f.Proxy.Password != (secret.Ref{}) {
		if route.Proxy == nil {
			return route, "", fault.New(fault.Invalid, "the proxy has a password and no url").Fix("Add one like http://USER@proxy.corp:3128.")
		}
		if route.Proxy.Password, err = w.secret(f.Proxy.Password); err != nil {
			return route, "", err
		}
	}
	if f.TrustedRoot != "" {
		route.Roots, err = withRoot(fileurl.From(w.Dir, f.TrustedRoot))
	}
	return route, fmt.Sprint(f.Network), err
}

// withRoot returns the system's roots and those in a file.
func withRoot(path string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !certpool.AddFile(roots, path) {
		return nil, fault.New(fault.Invalid, "no certificate could be read from the trusted root %s", path).Fix("Name a PEM or DER file that the agent may read.")
	}
	return roots, nil
}
