package azure

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"outflow/connectors/storage"
	"outflow/connectors/storage/bucket"
	"outflow/internal/backoff"
	"outflow/internal/fault"
)

// An upload fills one block while it sends the other. A blob has at most 50,000.
const (
	blockSize = 1 << 20
	blocks    = 2
)

type service struct {
	client func(context.Context) (*container.Client, error)
	// seeks says that a listing can be trusted to start at a name.
	seeks bool
}

func (s service) blob(ctx context.Context, key string) (*blockblob.Client, error) {
	if strings.Contains(key, `\`) {
		return nil, fault.New(fault.Invalid, "Azure would take the backslash in this name for a slash").Fix("Choose a name without one.")
	}
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	return client.NewBlockBlobClient(key), nil
}

func value[T any](pointer *T) (zero T) {
	if pointer == nil {
		return zero
	}
	return *pointer
}

// lookUp ignores case, which headers do not keep.
func lookUp(metadata map[string]*string, name string) string {
	for key, found := range metadata {
		if strings.EqualFold(key, name) {
			return value(found)
		}
	}
	return ""
}

// isFolder recognises the empty blobs as which Data Lake Storage shows its directories.
func isFolder(metadata map[string]*string) bool {
	return strings.EqualFold(lookUp(metadata, "hdi_isfolder"), "true")
}

func (s service) Stat(ctx context.Context, key string) (storage.Object, string, error) {
	client, err := s.blob(ctx, key)
	if err != nil {
		return storage.Object{}, "", err
	}
	properties, err := client.GetProperties(ctx, nil)
	if err == nil && isFolder(properties.Metadata) {
		err = fs.ErrNotExist
	}
	return storage.Object{Size: value(properties.ContentLength), Modified: value(properties.LastModified)}, lookUp(properties.Metadata, bucket.MarkKey), err
}

func (s service) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	client, err := s.blob(ctx, key)
	if err != nil {
		return nil, err
	}
	download, err := client.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(length, 0)}})
	if err != nil {
		return nil, err
	}
	if isFolder(download.Metadata) {
		return nil, errors.Join(fs.ErrNotExist, download.Body.Close())
	}
	return download.Body, nil
}

func (s service) Put(ctx context.Context, key string, r io.Reader, mark string, ifAbsent bool) error {
	client, err := s.blob(ctx, key)
	if err != nil {
		return err
	}
	options := &blockblob.UploadStreamOptions{BlockSize: blockSize, Concurrency: blocks, Metadata: map[string]*string{bucket.MarkKey: &mark}}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err = client.UploadStream(ctx, r, options)
	return err
}

func (s service) Copy(ctx context.Context, from, to string) error {
	source, err := s.blob(ctx, from)
	if err != nil {
		return err
	}
	target, err := s.blob(ctx, to)
	if err != nil {
		return err
	}
	started, err := target.StartCopyFromURL(ctx, source.URL(), nil)
	status := value(started.CopyStatus)
	for err == nil && status == blob.CopyStatusTypePending {
		if err := backoff.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		var properties blob.GetPropertiesResponse
		properties, err = target.GetProperties(ctx, nil)
		status = value(properties.CopyStatus)
	}
	if err == nil && status != blob.CopyStatusTypeSuccess {
		return fault.New(fault.Transient, "Azure's copy ended as %q", status).Fix("Try again later.")
	}
	return err
}

func (s service) Delete(ctx context.Context, key string) error {
	client, err := s.blob(ctx, key)
	if err == nil {
		_, err = client.Delete(ctx, nil)
	}
	return err
}

func (service) Refusal(err error) bucket.Refusal {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return bucket.Refusal{}
	}
	refusal := bucket.Refusal{Status: answer.StatusCode, Reason: answer.ErrorCode}
	switch {
	case bloberror.HasCode(err, bloberror.BlobAlreadyExists):
		refusal.Status = http.StatusPreconditionFailed
	case bloberror.HasCode(err, bloberror.PendingCopyOperation):
		refusal.Status = http.StatusServiceUnavailable
	}
	return refusal
}
