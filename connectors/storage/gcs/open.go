// Package gcs stores files in Google Cloud Storage, through its JSON API.
package gcs

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	api "google.golang.org/api/storage/v1"

	"outflow/connectors/storage"
	"outflow/connectors/storage/bucket"
	"outflow/internal/fault"
)

// Settings are a destination's secrets. Without them, Application Default Credentials apply.
type Settings struct {
	// ServiceAccountKey is the whole JSON key file.
	ServiceAccountKey bucket.Secret
}

const (
	access       = "The relay needs the role Storage Object User on the bucket."
	signInRemedy = "Attach a service account to the relay's machine, set GOOGLE_APPLICATION_CREDENTIALS, or give the destination a valid service_account_key."
)

// Open returns the store at a gs:// URL. It makes no request.
func Open(location *url.URL, settings Settings) (storage.Storage, error) {
	place, err := bucket.Locate(location, "gs://BUCKET/FOLDER", "anonymous")
	if err != nil {
		return nil, err
	}
	anonymous, err := place.Flag("anonymous", false)
	if err != nil {
		return nil, err
	}
	if anonymous && settings.ServiceAccountKey != nil {
		return nil, fault.New(fault.Invalid, "the url's anonymous cannot be combined with service_account_key").Fix("Remove one of them.")
	}
	client := Client(settings.ServiceAccountKey, anonymous, api.DevstorageReadWriteScope)
	endpoint := cmp.Or(place.Endpoint, "https://storage.googleapis.com") + "/storage/v1/"
	opened, err := api.NewService(context.Background(), option.WithHTTPClient(client), option.WithEndpoint(endpoint))
	if err != nil {
		return nil, err
	}
	return bucket.New(service{opened.Objects, place.Bucket}, place, access), nil
}

// Client signs its requests with a service account's key, or if that is nil with Application Default Credentials.
func Client(key bucket.Secret, anonymous bool, scope string) *http.Client {
	tokens := bucket.Renewing(func(values []string) (oauth2.TokenSource, error) { return tokenSource(values[0], scope) }, key)
	return bucket.Editing(func(request *http.Request) error {
		if request.URL.Query().Get("alt") == "media" {
			request.Header.Set("Accept-Encoding", "gzip") // or an object stored compressed would be unpacked, and ranges ignored
		}
		if anonymous {
			return nil
		}
		source, err := tokens(request.Context())
		if err != nil {
			return err
		}
		token, err := source.Token()
		if err != nil {
			return bucket.SignInFailed(err, signInRemedy)
		}
		token.SetAuthHeader(request)
		return nil
	})
}

func tokenSource(key, scope string) (oauth2.TokenSource, error) {
	// The source keeps this context for all its renewals.
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 30 * time.Second})
	if key == "" {
		source, err := google.DefaultTokenSource(ctx, api.CloudPlatformScope)
		if err != nil {
			return nil, bucket.SignInFailed(err, signInRemedy)
		}
		return source, nil
	}
	config, err := google.JWTConfigFromJSON([]byte(key), scope)
	if err != nil {
		return nil, fault.New(fault.Invalid, "service_account_key is not a service account's key").Fix("Refer to the whole JSON file that Google issued.")
	}
	return config.TokenSource(ctx), nil
}
