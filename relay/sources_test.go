package relay

import (
	"path/filepath"
	"strings"
	"testing"

	"outflow/internal/fault"
)

func TestAFolderThatHoldsAKeyOfTheRelayIsNotRead(t *testing.T) {
	for _, settings := range []string{
		"api: {certificate: api.pem, key: KEY}",
		"api: {oidc: {client_secret: {file: KEY}}}",
		"websocket: {certificate: outer.pem, key: KEY}",
		"vault: {cert: {key_file: KEY}}",
	} {
		folder := t.TempDir()
		c, err := parseConfig(configFile, []byte(strings.Replace(settings, "KEY", "'"+filepath.Join(folder, "key")+"'", 1)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := checkFolder(folder, false, c.privateFiles(t.TempDir())); fault.KindOf(err) != fault.Denied {
			t.Errorf("with %s: %v", settings, err)
		}
	}
}
