package azure

import (
	"net/url"
	"testing"
)

func TestEveryURLLeadsToTheBlobEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"azblob://lake/x?storage_account=acme":                              "acme https://acme.blob.core.windows.net/lake",
		"abfss://lake@acme.dfs.core.usgovcloudapi.net/x":                    "acme https://acme.blob.core.usgovcloudapi.net/lake",
		"abfss://Sales@onelake.dfs.fabric.microsoft.com/a.Lakehouse/Tables": "onelake https://onelake.blob.fabric.microsoft.com/Sales",
	} {
		location, _ := url.Parse(text)
		place, account, err := locate(location)
		if got := account + " " + place.Endpoint + "/" + place.Bucket; err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
