package parquetfile

import (
	"bytes"
	"errors"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func TestAPageExpandsToNoMoreThanItStates(t *testing.T) {
	page := bytes.Repeat([]byte("abc"), 100_000)
	for _, codec := range []format.CompressionCodec{format.Zstd, format.Gzip, format.Brotli, format.Snappy, format.Lz4Raw} {
		stored, err := parquet.LookupCompressionCodec(codec).Encode(nil, page)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := expand(codec, nil, stored, len(page)); err != nil || !bytes.Equal(got, page) {
			t.Errorf("%s: %d bytes, %v", codec, len(got), err)
		}
		if _, err := expand(codec, nil, stored, 1000); !errors.Is(err, errPage) {
			t.Errorf("%s: %v", codec, err)
		}
	}
}
