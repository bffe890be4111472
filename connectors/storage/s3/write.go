package s3

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"outflow/connectors/storage/bucket"
	"outflow/internal/fault"
	"outflow/internal/scratch"
)

const (
	// S3 must be told a length first and takes no piece under 5 MiB, which is too much memory for
	// dozens of uploads. So whatever is larger than inMemory waits on disk, a piece at a time.
	inMemory  = 128 << 10
	pieceSize = 32 << 20
	maxPieces = 10_000
)

func (s *service) Put(ctx context.Context, key string, r io.Reader, mark string, ifAbsent bool) error {
	request := &s3.PutObjectInput{
		Bucket: s.bucket, Key: &key, Metadata: map[string]string{bucket.MarkKey: mark},
		ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey,
	}
	if ifAbsent {
		request.IfNoneMatch = aws.String("*")
	}
	putWhole := func(body io.ReadSeeker) error {
		request.Body = body
		_, err := s.client.PutObject(ctx, request)
		return err
	}
	start, err := io.ReadAll(io.LimitReader(r, inMemory))
	if err != nil {
		return err
	}
	if len(start) < inMemory {
		return putWhole(bytes.NewReader(start))
	}
	spool, err := scratch.Create(s.spoolDir)
	if err != nil {
		return spoolFailed(err)
	}
	defer spool.Close()
	r = io.MultiReader(bytes.NewReader(start), r)
	piece, err := fill(spool, r)
	if err != nil {
		return err
	}
	if piece.Size() < pieceSize {
		return putWhole(piece)
	}
	var checksum types.ChecksumAlgorithm
	if s.client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported {
		checksum = types.ChecksumAlgorithmCrc32
	}
	return s.inPieces(ctx, request, checksum, func(upload *string, number *int32) (types.CompletedPart, bool, error) {
		sent, err := s.client.UploadPart(ctx, &s3.UploadPartInput{Bucket: s.bucket, Key: &key, UploadId: upload, PartNumber: number, Body: piece, ChecksumAlgorithm: checksum})
		if err == nil {
			piece, err = fill(spool, r)
		}
		if err != nil {
			return types.CompletedPart{}, false, err
		}
		return types.CompletedPart{ETag: sent.ETag, ChecksumCRC32: sent.ChecksumCRC32}, piece.Size() > 0, nil
	})
}

// fill copies the next piece to the start of the spool.
func fill(spool *scratch.File, r io.Reader) (*io.SectionReader, error) {
	size, err := io.Copy(io.NewOffsetWriter(spool, 0), io.LimitReader(r, pieceSize))
	if err != nil {
		return nil, spoolFailed(err)
	}
	return io.NewSectionReader(spool, 0, size), nil
}

func spoolFailed(err error) error {
	return fault.New(fault.Transient, "keeping an upload on the relay's disk: %s", err.Error()).Fix("Check that the folder can be written to and has room.")
}

func (s *service) Copy(ctx context.Context, from, to string) error {
	object, _, err := s.Stat(ctx, from)
	if err != nil {
		return err
	}
	source := aws.String(httpbinding.EscapePath(*s.bucket+"/"+from, false))
	if object.Size <= pieceSize {
		_, err := s.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: s.bucket, Key: &to, CopySource: source, ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey})
		return err
	}
	// One request copies at most 5 GiB.
	return s.inPieces(ctx, &s3.PutObjectInput{Key: &to}, "", func(upload *string, number *int32) (types.CompletedPart, bool, error) {
		offset := int64(*number-1) * pieceSize
		copied, err := s.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket: s.bucket, Key: &to, UploadId: upload, PartNumber: number,
			CopySource: source, CopySourceRange: aws.String(bucket.Range(offset, min(pieceSize, object.Size-offset))),
		})
		if err != nil {
			return types.CompletedPart{}, false, err
		}
		return types.CompletedPart{ETag: copied.CopyPartResult.ETag}, offset+pieceSize < object.Size, nil
	})
}

// inPieces makes a multipart upload of what send adds, and aborts it on failure, since its pieces would be billed.
func (s *service) inPieces(ctx context.Context, object *s3.PutObjectInput, checksum types.ChecksumAlgorithm,
	send func(upload *string, number *int32) (piece types.CompletedPart, more bool, err error),
) (err error) {
	upload, err := s.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: s.bucket, Key: object.Key, Metadata: object.Metadata, ChecksumAlgorithm: checksum, ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey,
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			_, _ = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: s.bucket, Key: object.Key, UploadId: upload.UploadId})
		}
	}()
	var pieces []types.CompletedPart
	for more := true; more; {
		if len(pieces) == maxPieces {
			return fault.New(fault.Failed, "the file is larger than %d GiB", maxPieces*pieceSize>>30).Fix("Write it as several files.")
		}
		number := aws.Int32(int32(len(pieces) + 1))
		var piece types.CompletedPart
		if piece, more, err = send(upload.UploadId, number); err != nil {
			return err
		}
		piece.PartNumber = number
		pieces = append(pieces, piece)
	}
	_, err = s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: s.bucket, Key: object.Key, UploadId: upload.UploadId, IfNoneMatch: object.IfNoneMatch, MultipartUpload: &types.CompletedMultipartUpload{Parts: pieces},
	})
	return err
}
