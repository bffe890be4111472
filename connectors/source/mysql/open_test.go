package mysql

import (
	"net/url"
	"testing"
)

func TestTLSIsVerifiedOffLoopbackUnlessTheURLSaysOtherwise(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://db.example/shop": "true", "mysql://db.example/shop?tls=false": "false", "mysql://127.0.0.1:3307/shop": "", "mysql:///shop?socket=/run/s": "",
	} {
		location, _ := url.Parse(address)
		if config, err := driverConfig(location); err != nil || config.TLSConfig != want {
			t.Errorf("%s: got %+v, %v", address, config, err)
		}
	}
}
