package relay

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"outflow/certs/vault"
	"outflow/internal/atomicfile"
	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/internal/memlimit"
	"outflow/internal/yamlfile"
	"outflow/relay/alert"
	"outflow/relay/destination"
	"outflow/relay/notice"
	"outflow/relay/retention"
)

// config is relay.yaml.
type config struct {
	State         stateConfig                   `json:"state"`
	Destinations  map[string]destination.Config `json:"destinations"`
	Sources       map[string]sourceConfig       `json:"sources"`
	Notifications map[string]notice.Config      `json:"notifications"`
	Limits        struct {
		Memory string `json:"memory"`
	} `json:"limits"`
	CertificateLifetime string          `json:"certificate_lifetime"`
	CertificateGrace    string          `json:"certificate_grace"`
	Vault               *vault.Settings `json:"vault"`
	Issuer              struct {
		Vault string `json:"vault"`
	} `json:"issuer"`
	WebSocket    KeyPair          `json:"websocket"`
	API          apiSettings      `json:"api"`
	Alerts       alert.Config     `json:"alerts"`
	Retention    retention.Config `json:"retention"`
	StepSettings `json:",inline"`

	memory                                int64
	certificateLifetime, certificateGrace time.Duration
}

// File shows the keys of relay.yaml to the manual's index.
type File = config

const firstConfig = `# The relay reads this file when it starts.
destinations:
  lake: {url: "file://lake"}   # relative to this folder; file:///data/lake is absolute
`

func loadConfig(dir string) (*config, error) {
	path := filepath.Join(dir, configFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(firstConfig)
		err = atomicfile.WritePrivate(path, data)
	}
	if err != nil {
		return nil, err
	}
	return parseConfig(path, data)
}

func parseConfig(path string, data []byte) (c *config, err error) {
	c = new(config)
	if err := yamlfile.Decode(path, data, c); err != nil {
		return nil, err
	}
	// A folder of its own is of no use to a relay that shares its state.
	if _, named := c.Destinations["lake"]; !named && !c.State.shared() {
		if c.Destinations == nil {
			c.Destinations = map[string]destination.Config{}
		}
		c.Destinations["lake"] = destination.Config{URL: "file://lake"}
	}
	if c.certificateLifetime, err = time.ParseDuration(cmp.Or(c.CertificateLifetime, "168h")); err != nil || c.certificateLifetime < 3*time.Second {
		return nil, fault.New(fault.Invalid, "%s: certificate_lifetime %q is not usable", path, c.CertificateLifetime).Fix("Write it like 168h.")
	}
	if c.certificateGrace, err = time.ParseDuration(cmp.Or(c.CertificateGrace, "720h")); err != nil || c.certificateGrace < 0 {
		return nil, fault.New(fault.Invalid, "%s: certificate_grace %q is not usable", path, c.CertificateGrace).Fix("Write it like 720h.")
	}
	if c.Issuer.Vault != "" && c.Vault == nil {
		return nil, fault.New(fault.Invalid, "%s: the issuer is in Vault, and there is no `vault` section", path).Fix("Add its address and a way to sign in.")
	}
	c.memory, err = bytesize.Parse(path+": limits.memory", c.Limits.Memory, memlimit.Default, memlimit.Least)
	return c, err
}
