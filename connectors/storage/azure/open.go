// Package azure stores files in Azure Blob Storage, Data Lake Storage Gen2 and OneLake, all through the Blob endpoint.
package azure

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"outflow/connectors/storage"
	"outflow/connectors/storage/bucket"
	"outflow/internal/fault"
)

// Settings are a destination's secrets, of which at most one is set. Without any, Azure's usual credentials apply.
type Settings struct {
	AccountKey bucket.Secret
	SASToken   bucket.Secret
	// ClientSecret is that of the service principal which the URL's tenant_id and client_id name.
	ClientSecret bucket.Secret
}

const (
	example = "azblob://CONTAINER/FOLDER?storage_account=ACCOUNT or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER"
	access  = "The relay needs the role Storage Blob Data Contributor (Contributor in a OneLake workspace), or a SAS that may read, write, delete and list."
)

var accountName = regexp.MustCompile(`^[a-z0-9-]+$`)

// Open returns the store at an azblob:// or abfss:// URL. It makes no request.
func Open(location *url.URL, settings Settings) (storage.Storage, error) {
	place, account, err := locate(location)
	if err != nil {
		return nil, err
	}
	client, err := clients(place, account, settings)
	if err != nil {
		return nil, err
	}
	return bucket.New(service{client, seeks(place.Endpoint)}, place, access), nil
}

// locate returns a place whose endpoint is set.
func locate(location *url.URL) (place bucket.Place, account string, err error) {
	plain, host := *location, ""
	if _, password := location.User.Password(); location.Scheme == "abfss" && !password {
		plain.User, plain.Host, host = nil, location.User.Username(), strings.Replace(strings.ToLower(location.Host), ".dfs.", ".blob.", 1)
	}
	if place, err = bucket.Locate(&plain, example, "storage_account", "tenant_id", "client_id"); err != nil {
		return place, "", err
	}
	account, _, _ = strings.Cut(host, ".")
	if account = cmp.Or(account, place.Parameters.Get("storage_account"), os.Getenv("AZURE_STORAGE_ACCOUNT")); !accountName.MatchString(account) {
		return place, "", fault.New(fault.Invalid, "the url names no storage account in lower-case letters and digits").Fix("Write it like %s.", example)
	}
	place.Endpoint = cmp.Or(place.Endpoint, "https://"+cmp.Or(host, account+".blob.core.windows.net"))
	return place, account, nil
}

func fromEnvironment(name string) bucket.Secret {
	if os.Getenv(name) == "" {
		return nil
	}
	return func(context.Context) (string, error) { return os.Getenv(name), nil }
}

// clients returns a function that gives a client with the present credentials.
func clients(place bucket.Place, account string, settings Settings) (func(context.Context) (*container.Client, error), error) {
	tenant, principal := place.Parameters.Get("tenant_id"), place.Parameters.Get("client_id")
	given := 0
	for _, secret := range []bucket.Secret{settings.AccountKey, settings.SASToken, settings.ClientSecret} {
		if secret != nil {
			given++
		}
	}
	switch {
	case given > 1:
		return nil, fault.New(fault.Invalid, "account_key, sas_token and client_secret exclude each other").Fix("Keep one of them.")
	case settings.ClientSecret != nil && (tenant == "" || principal == ""):
		return nil, fault.New(fault.Invalid, "client_secret needs to know whose it is").Fix("Add tenant_id and client_id to the url's parameters.")
	case given == 0 && principal == "" && cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), account) == account:
		settings.AccountKey, settings.SASToken = fromEnvironment("AZURE_STORAGE_KEY"), fromEnvironment("AZURE_STORAGE_SAS_TOKEN")
	}
	address := place.Endpoint + "/" + url.PathEscape(place.Bucket)
	return bucket.Renewing(func(values []string) (*container.Client, error) {
		key, sas, secret := values[0], strings.TrimPrefix(values[1], "?"), values[2]
		options := &container.ClientOptions{}
		options.Retry.RetryDelay, options.Transport = 300*time.Millisecond, bucket.Editing(func(*http.Request) error { return nil })
		switch {
		case key != "":
			credential, err := container.NewSharedKeyCredential(account, key)
			if err != nil {
				return nil, fault.New(fault.Invalid, "the account key is not Base64").Fix("Give the key alone, not the whole connection string.")
			}
			return container.NewClientWithSharedKeyCredential(address, credential, options)
		case sas != "":
			if fields, err := url.ParseQuery(sas); err != nil || !fields.Has("sig") || strings.Contains(sas, "?") {
				return nil, fault.New(fault.Invalid, "the SAS token is not one").Fix("Give the part of the SAS URL that follows the question mark.")
			}
			options.Transport = bucket.Editing(func(request *http.Request) error { sign(request, sas); return nil })
			return container.NewClientWithNoCredential(address, options)
		}
		credential, err := identity(tenant, principal, secret)
		if err != nil {
			return nil, bucket.SignInFailed(err, signInRemedy)
		}
		return container.NewClient(address, explained{credential}, options)
	}, settings.AccountKey, settings.SASToken, settings.ClientSecret), nil
}

// sign adds a SAS only as the request leaves, so that no error message can show it.
func sign(request *http.Request, sas string) {
	request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+sas, "&")
	for name, values := range request.Header {
		if strings.EqualFold(name, "x-ms-copy-source") {
			values[0] += "?" + sas
		}
	}
}

func identity(tenant, principal, secret string) (azcore.TokenCredential, error) {
	switch {
	case secret != "":
		return azidentity.NewClientSecretCredential(tenant, principal, secret, nil)
	case principal != "":
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: azidentity.ClientID(principal)})
	}
	return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{TenantID: tenant})
}

const signInRemedy = "Give the relay a managed identity, or give the destination a valid account_key, sas_token or client_secret."

type explained struct{ azcore.TokenCredential }

func (e explained) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := e.TokenCredential.GetToken(ctx, options)
	if err != nil {
		err = bucket.SignInFailed(err, signInRemedy)
	}
	return token, err
}
