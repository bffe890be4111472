package bucket_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"outflow/connectors/storage"
	"outflow/connectors/storage/azure"
	"outflow/connectors/storage/gcs"
	"outflow/connectors/storage/probe"
	"outflow/connectors/storage/s3"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func TestARotatedSecretIsTakenUp(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		server, stale := c.server(t), "c3RhbGUga2V5"
		if c.name == "gcs" { // whose emulator checks no token
			stale = serviceAccount(t, "stale")
			server = c.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.Header.Get("Authorization") != "Bearer token" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				server.ServeHTTP(w, r)
			})
		}
		var secret atomic.Value
		secret.Store(stale)
		store := must(c.open(newPlace(), server, func(context.Context) (string, error) { return secret.Load().(string), nil }))
		if err := listError(t, store); fault.KindOf(err) != fault.Denied || strings.Contains(err.Error(), stale) {
			t.Fatal(err)
		}
		secret.Store(c.secret(t) + "\n")
		testenv.Eventually(t, "the new secret is used", func() bool { return listError(t, store) == nil })
	})
}

func TestASecretThatCannotBeReadSaysWhy(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		store := must(c.open(newPlace(), c.server(t), func(context.Context) (string, error) {
			return "", fault.New(fault.Invalid, "the key: %w", fs.ErrNotExist).Fix("Put it there.")
		}))
		if err := probe.Check(t.Context(), store); fault.KindOf(err) != fault.Invalid || !strings.HasSuffix(err.Error(), "\nPut it there.") {
			t.Fatal(err)
		}
		if _, err := store.Stat(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	})
}

func TestKeysInTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": testenv.LakeUser, "AWS_SECRET_ACCESS_KEY": testenv.LakeSecret, "AWS_SESSION_TOKEN": "",
		"AZURE_STORAGE_ACCOUNT": testenv.LakeUser, "AZURE_STORAGE_KEY": testenv.LakeSecret,
	} {
		t.Setenv(name, value)
	}
	if err := errors.Join(
		probe.Check(t.Context(), must(s3.Open(must(url.Parse("s3://"+newPlace()+"?endpoint="+minio.server(t))), s3.Settings{}))),
		probe.Check(t.Context(), must(azure.Open(azureURL(newPlace(), azurite.server(t)), azure.Settings{}))),
	); err != nil {
		t.Fatal(err)
	}
}

func TestAzureWithASAS(t *testing.T) {
	t.Parallel()
	permissions := sas.ContainerPermissions{Read: true, Write: true, Delete: true, List: true}
	signed := must(sas.BlobSignatureValues{ContainerName: testenv.LakeBucket, Permissions: permissions.String(), ExpiryTime: time.Now().Add(time.Hour)}.
		SignWithSharedKey(must(container.NewSharedKeyCredential(testenv.LakeUser, testenv.LakeSecret))))
	settings := azure.Settings{SASToken: fixed("?" + signed.Encode())}
	location := must(url.Parse("abfss://lake@" + testenv.LakeUser + ".dfs.core.windows.net/sas?endpoint=" + azurite.server(t) + "/" + testenv.LakeUser))
	largeFiles(t, must(azure.Open(location, settings)), 1<<20)

	silent := azurite.behind(t, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	if err := listError(t, must(azure.Open(azureURL(newPlace(), silent), settings))); fault.KindOf(err) != fault.Transient || strings.Contains(err.Error(), "sig=") {
		t.Fatal(err)
	}
}

func TestWrongSettingsAreExplained(t *testing.T) {
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	open := func(location *url.URL) (storage.Storage, error) {
		switch location.Scheme {
		case "s3":
			return s3.Open(location, s3.Settings{AccessKeyID: fixed("id")})
		case "gs":
			return gcs.Open(location, gcs.Settings{ServiceAccountKey: fixed("{}")})
		}
		return azure.Open(location, azure.Settings{ClientSecret: fixed("x")})
	}
	for location, words := range map[string]string{
		"s3://id:hunter2@lake":                  "not written in the url",
		"s3://127.0.0.1:9000/lake":              "?endpoint=",
		"s3://lake/../x":                        "a bucket and a folder",
		"s3://lake?regoin=x":                    "Did you mean `region`?",
		"s3://lake":                             "region is not known",
		"s3://lake?region=x":                    "go together",
		"s3://lake?endpoint=127.0.0.1:9000":     "endpoint=https://",
		"s3://lake?use_path_style=sure":         "neither true nor false",
		"gs:///folder":                          "gs://BUCKET/FOLDER",
		"gs://lake?anonymous=true":              "cannot be combined",
		"azblob://lake":                         "no storage account",
		"azblob://lake?sig=hunter2":             "unknown parameter",
		"azblob://lake?storage_account=acme":    "tenant_id and client_id",
		"abfss://acme.dfs.core.windows.net/x":   "CONTAINER@ACCOUNT",
		"abfss://c:hunter2@acme.example.com/x/": "not written in the url",
	} {
		if _, err := open(must(url.Parse(location))); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", location, err, words)
		}
	}
}
