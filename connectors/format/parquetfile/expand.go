package parquetfile

import (
	"bytes"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

var unzstd = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestPage)) // the option is a constant
	return decoder
})

// expand decompresses a page of the stated size, into the buffer if that has room. The library's codecs would take
// any amount of memory that a page asks for.
func expand(codec format.CompressionCodec, buffer, stored []byte, size int) (page []byte, err error) {
	switch codec {
	case format.Zstd:
		page, err = unzstd().DecodeAll(stored, buffer[:0])
	case format.Gzip, format.Brotli:
		var from io.Reader
		if codec == format.Brotli {
			from = brotli.NewReader(bytes.NewReader(stored))
		} else if from, err = gzip.NewReader(bytes.NewReader(stored)); err != nil {
			return nil, err
		}
		out := bytes.NewBuffer(buffer[:0])
		_, err = out.ReadFrom(io.LimitReader(from, int64(size)+1))
		page = out.Bytes()
	default:
		if claimed, _ := snappy.DecodedLen(stored); codec == format.Snappy && claimed > size {
			return nil, errPage
		}
		page, err = parquet.LookupCompressionCodec(codec).Decode(buffer, stored)
	}
	if err == nil && len(page) > size {
		return nil, errPage
	}
	return page, err
}
