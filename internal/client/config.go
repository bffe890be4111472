package client

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"

	"outflow/certs/trust"
	"outflow/internal/atomicfile"
	"outflow/internal/fault"
	"outflow/internal/yamlfile"
)

// ConfigVariable names the environment variable that points to a client.yaml.
const ConfigVariable = "OUTFLOW_CONFIG"

// Config is client.yaml: how to reach a relay's API.
type Config struct {
	Address string `json:"address"`
	Token   string `json:"token"`
	// Authority pins the relay's own authority. Without it, TLS is verified against the system's roots.
	Authority trust.Fingerprint `json:"authority,omitempty"`
}

// ConfigPath returns the file that OUTFLOW_CONFIG names, or else the user's own.
func ConfigPath() (string, error) {
	if path := os.Getenv(ConfigVariable); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fault.New(fault.Invalid, "%w", err).Fix("Set %s to a client.yaml.", ConfigVariable)
	}
	return filepath.Join(dir, "outflow", "client.yaml"), nil
}

// LoadConfig reads a client.yaml.
func LoadConfig(path string) (Config, error) {
	var c Config
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, fault.New(fault.Denied, "no relay is set up: %s does not exist", path).
			Fix("Set %s to the client.yaml in the relay's data folder, or use `outflow login`.", ConfigVariable)
	}
	if err != nil {
		return c, fault.New(fault.Denied, "%w", err).Fix("Run the command as that file's owner, or unset %s and use `outflow login` with a token of your own.", ConfigVariable)
	}
	return c, yamlfile.Decode(path, data, &c)
}

// Save writes the file so that only its owner can read it.
func (c Config) Save(path string) error {
	if err := atomicfile.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	text, err := yaml.Marshal(c)
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(path, text)
}
