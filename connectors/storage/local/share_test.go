package local_test

import (
	"net/url"
	"testing"

	"outflow/connectors/storage/local"
	"outflow/connectors/storage/share"
	"outflow/connectors/storage/sharetest"
	"outflow/internal/fault"
)

func TestShareConformance(t *testing.T) {
	dir := t.TempDir()
	sharetest.Run(t, sharetest.Subject{Open: local.OpenShare, Dir: dir, Config: share.Config{URL: &url.URL{Scheme: "file", Path: dir}}})
}

func TestSettingsOfOtherSharesAreRefused(t *testing.T) {
	folder := &url.URL{Scheme: "file", Path: t.TempDir()}
	for _, config := range []share.Config{{URL: folder, Encrypt: true}, {URL: folder, HostKeys: []string{"x"}}} {
		if _, err := local.OpenShare(config); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
