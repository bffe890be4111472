package postgres

import (
	"net/url"
	"testing"

	"outflow/connectors/source"
	"outflow/connectors/source/sourcetest"
)

func TestTLSIsVerifiedOffLoopbackUnlessTheURLSaysOtherwise(t *testing.T) {
	for address, verified := range map[string]bool{
		"postgres://db.example/erp": true, "postgres://192.0.2.1/erp?application_name=x": true, "postgres:///erp?host=db.example": true,
		"postgres://db.example/erp?sslmode=disable": false, "postgres://127.0.0.1/erp": false, "postgres://localhost/erp": false,
	} {
		location, _ := url.Parse(address)
		opened, err := Open(source.Config{URL: location}) // which does not connect
		if err != nil {
			t.Fatal(err)
		}
		config := opened.(*database).config
		if got := config.TLSConfig != nil && !config.TLSConfig.InsecureSkipVerify && len(config.Fallbacks) == 0; got != verified {
			t.Errorf("%s: verified is %v", address, got)
		}
	}
}

func TestARelativeAuthorityIsFoundInTheAgentsFolder(t *testing.T) {
	for _, authority := range []string{"corp%20ca.pem", "system"} {
		location, _ := url.Parse("postgres://db.example/erp?application_name=a%20b&sslrootcert=" + authority)
		opened, err := Open(source.Config{URL: location, Dir: sourcetest.FolderWithAuthority(t, "corp ca.pem")})
		if err != nil {
			t.Fatal(err)
		}
		if config := opened.(*database).config; config.TLSConfig.RootCAs == nil || config.RuntimeParams["application_name"] != "a b" {
			t.Errorf("%s: got %+v", authority, config)
		}
	}
}
