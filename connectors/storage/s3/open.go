// Package s3 stores files in Amazon S3, or in a store that speaks its protocol.
package s3

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	gcaws "gocloud.dev/aws"

	"outflow/connectors/storage"
	"outflow/connectors/storage/bucket"
	"outflow/internal/fault"
)

// Settings are a destination's secrets. Without them, AWS's usual chain of credentials applies.
type Settings struct {
	AccessKeyID     bucket.Secret
	SecretAccessKey bucket.Secret
	SessionToken    bucket.Secret
	// SpoolDir is where uploads wait until their length is known. The default is the temporary folder.
	SpoolDir string
}

const (
	example = "s3://BUCKET/FOLDER?region=eu-west-3"
	access  = "The relay needs s3:ListBucket on the bucket, and s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload on the folder."
)

// sessionParameters are those that gocloud reads.
var sessionParameters = []string{
	"region", "profile", "anonymous", "fips", "dualstack", "role", "role_external_id", "role_session_name",
	"request_checksum_calculation", "response_checksum_validation",
}

// Open returns the store at an s3:// URL. It makes no request.
func Open(location *url.URL, settings Settings) (storage.Storage, error) {
	place, err := bucket.Locate(location, example, append([]string{"use_path_style", "ssetype", "kmskeyid"}, sessionParameters...)...)
	if err != nil {
		return nil, err
	}
	pathStyle, err := place.Flag("use_path_style", place.Endpoint != "")
	if err != nil {
		return nil, err
	}
	config, err := session(place)
	if err != nil {
		return nil, err
	}
	if config.Credentials, err = credentials(place, settings, config.Credentials); err != nil {
		return nil, err
	}
	s := &service{bucket: &place.Bucket, spoolDir: settings.SpoolDir, encryption: types.ServerSideEncryption(place.Parameters.Get("ssetype"))}
	if key := place.Parameters.Get("kmskeyid"); key != "" {
		s.kmsKey, s.encryption = &key, cmp.Or(s.encryption, types.ServerSideEncryptionAwsKms)
	}
	if s.encryption != "" && !slices.Contains(s.encryption.Values(), s.encryption) {
		return nil, fault.New(fault.Invalid, "the url's ssetype is unknown").Fix("Use AES256 or aws:kms, or leave it out for the bucket's default.")
	}
	s.client = s3.NewFromConfig(config, func(o *s3.Options) {
		o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped, o.HTTPSignerV4 = pathStyle, true, freshSigner{}
		o.Logger = logging.Nop{} // it would write to standard error, past the relay's log
		// After this conflict between two conditional writes, the name may still be free.
		o.Retryer = retry.AddWithMaxAttempts(retry.AddWithErrorCodes(o.Retryer, conflict), 4)
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = client.WithTransportOptions(bucket.Tune)
		}
		if place.Endpoint != "" {
			o.BaseEndpoint = &place.Endpoint
		}
	})
	return bucket.New(s, place, access), nil
}

func session(place bucket.Place) (aws.Config, error) {
	parameters := maps.Clone(place.Parameters)
	maps.DeleteFunc(parameters, func(name string, _ []string) bool { return !slices.Contains(sessionParameters, name) })
	if place.Endpoint != "" && !parameters.Has("request_checksum_calculation") {
		parameters.Set("request_checksum_calculation", "when_required") // many compatible stores know no trailing checksums
	}
	config, err := gcaws.V2ConfigFromURLParams(context.Background(), parameters)
	switch {
	case err != nil:
		return config, fault.New(fault.Invalid, "%w", err).Fix("Check the url's parameters and the AWS configuration files.")
	case config.Region == "" && place.Endpoint == "":
		return config, fault.New(fault.Invalid, "the bucket's region is not known").Fix("Write the url like %s, or set AWS_REGION.", example)
	}
	config.Region = cmp.Or(config.Region, "us-east-1")
	return config, nil
}

func credentials(place bucket.Place, settings Settings, usual aws.CredentialsProvider) (aws.CredentialsProvider, error) {
	if settings.AccessKeyID == nil && settings.SecretAccessKey == nil && settings.SessionToken == nil {
		if usual == nil || aws.IsCredentialsProvider(usual, aws.AnonymousCredentials{}) {
			return usual, nil
		}
		return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			found, err := usual.Retrieve(ctx)
			if err != nil {
				err = bucket.SignInFailed(err, "Give the relay an IAM role, or give the destination access_key_id and secret_access_key.")
			}
			return found, err
		}), nil
	}
	if settings.AccessKeyID == nil || settings.SecretAccessKey == nil {
		return nil, fault.New(fault.Invalid, "access_key_id and secret_access_key go together").Fix("Give both, or neither to use the relay's own AWS identity.")
	}
	if place.Parameters.Has("role") || place.Parameters.Has("anonymous") {
		return nil, fault.New(fault.Invalid, "the url's role or anonymous cannot be combined with an access key").Fix("Remove one of them.")
	}
	return aws.CredentialsProviderFunc(bucket.Renewing(func(values []string) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: values[0], SecretAccessKey: values[1], SessionToken: values[2]}, nil
	}, settings.AccessKeyID, settings.SecretAccessKey, settings.SessionToken)), nil
}

// freshSigner stands in for the SDK's, which keeps its key for a day by access key id, even if the secret changes.
type freshSigner struct{}

func (freshSigner) SignHTTP(ctx context.Context, keys aws.Credentials, r *http.Request, hash, service, region string, at time.Time, options ...func(*v4.SignerOptions)) error {
	return v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }).SignHTTP(ctx, keys, r, hash, service, region, at, options...)
}
