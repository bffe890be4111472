package mysql

import (
	"net/url"
	"testing"

	"outflow/connectors/source/sourcetest"
)

func TestTLSIsVerifiedOffLoopbackUnlessTheURLSaysOtherwise(t *testing.T) {
	for address, want := range map[string]bool{
		"mysql://db.example/shop": true, "mysql://db.example/shop?tls=false": false, "mysql://127.0.0.1:3307/shop": false, "mysql:///shop?socket=/run/s": false,
	} {
		location, _ := url.Parse(address)
		if config, err := parseAddress(location, ""); err != nil || (config.tls != nil) != want || want && config.tls.InsecureSkipVerify {
			t.Errorf("%s: got %+v, %v", address, config, err)
		}
	}
}

func TestARelativeAuthorityIsFoundInTheAgentsFolder(t *testing.T) {
	location, _ := url.Parse("mysql://db.example/shop?ca=corp.pem")
	if config, err := parseAddress(location, sourcetest.FolderWithAuthority(t, "corp.pem")); err != nil || config.tls.RootCAs == nil {
		t.Fatalf("got %+v, %v", config, err)
	}
}
