package postgres

import (
	"net/url"
	"testing"

	"outflow/connectors/source"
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
