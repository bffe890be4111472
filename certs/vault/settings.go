package vault

import (
	"crypto/tls"
	"net/url"

	"outflow/certs/secret"
	"outflow/certs/trust"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
)

// Settings is the `vault:` section of agent.yaml and relay.yaml. It has exactly one way to sign in.
type Settings struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	// CA is a PEM file of the authorities that are trusted in place of the system's.
	CA string `json:"ca"`

	Token      *secret.Ref `json:"token"`
	AppRole    *AppRole    `json:"approle"`
	Cert       *Cert       `json:"cert"`
	Kubernetes *Kubernetes `json:"kubernetes"`
}

// AppRole signs in with a role ID and a secret ID, which may come wrapped.
type AppRole struct {
	Mount           string      `json:"mount"`
	RoleID          string      `json:"role_id"`
	SecretID        *secret.Ref `json:"secret_id"`
	WrappedSecretID *secret.Ref `json:"wrapped_secret_id"`
}

// Cert signs in with a TLS client certificate.
type Cert struct {
	Mount    string `json:"mount"`
	Role     string `json:"role"`
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// Kubernetes signs in with the pod's service account.
type Kubernetes struct {
	Mount     string `json:"mount"`
	Role      string `json:"role"`
	TokenFile string `json:"token_file"`
}

// methods names the ways to sign in that are set.
func (s *Settings) methods() (names []string) {
	for name, set := range map[string]bool{"token": s.Token != nil, "approle": s.AppRole != nil, "cert": s.Cert != nil, "kubernetes": s.Kubernetes != nil} {
		if set {
			names = append(names, name)
		}
	}
	return names
}

func (s *Settings) check() error {
	address, err := url.Parse(s.Address)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return fault.New(fault.Invalid, "vault.address is not the URL of a server").Fix("Write it like https://vault.corp:8200.")
	}
	if address.Scheme == "http" && (!loopback.Host(address.Hostname()) || s.Cert != nil) {
		return fault.New(fault.Invalid, "vault.address is not encrypted").Fix("Use https://, and name a private authority under vault.ca.")
	}
	refs := []*secret.Ref{s.Token}
	switch {
	case len(s.methods()) != 1:
		return fault.New(fault.Invalid, "vault needs exactly one way to sign in").Fix("Give one of token, approle, cert and kubernetes.")
	case s.AppRole != nil:
		if s.AppRole.RoleID == "" || s.AppRole.SecretID != nil && s.AppRole.WrappedSecretID != nil {
			return fault.New(fault.Invalid, "vault.approle is incomplete or ambiguous").Fix("Give role_id, and either secret_id or wrapped_secret_id.")
		}
		refs = append(refs, s.AppRole.SecretID, s.AppRole.WrappedSecretID)
	case s.Cert != nil && (s.Cert.CertFile == "" || s.Cert.KeyFile == ""):
		return fault.New(fault.Invalid, "vault.cert is incomplete").Fix("Give cert_file and key_file.")
	case s.Kubernetes != nil && s.Kubernetes.Role == "":
		return fault.New(fault.Invalid, "vault.kubernetes has no role").Fix("Give the name of the role in Vault.")
	}
	for _, ref := range refs {
		if ref != nil && ref.Vault != "" {
			return fault.New(fault.Invalid, "the secret for signing in to Vault cannot itself be in Vault").Fix("Use {file: PATH} or {env: NAME}.")
		}
	}
	return nil
}

func (c *Client) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.settings.CA != "" {
		var err error
		if config.RootCAs, err = trust.ReadAuthorities("vault.ca", fileurl.From(c.dir, c.settings.CA)); err != nil {
			return nil, err
		}
	}
	if cert := c.settings.Cert; cert != nil {
		// The files are read for each connection, so a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(fileurl.From(c.dir, cert.CertFile), fileurl.From(c.dir, cert.KeyFile))
			if err != nil {
				return nil, fault.New(fault.Invalid, "reading vault.cert: %w", err).Fix("Name a PEM certificate and its key that this account may read.")
			}
			return &pair, nil
		}
	}
	return config, nil
}
