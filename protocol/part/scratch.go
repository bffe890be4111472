package part

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"outflow/internal/reuse"
)

// scratch is the working memory for encoding one page at a time.
type scratch struct {
	shredder
	page, encoded      []byte
	tail               []byte   // follows page
	body               [][]byte // where the page was stored
	textStart          int      // in page, if lengths precede the text
	indexes, narrow    []int32
	zstd               *zstd.Encoder
	gzip               *gzip.Writer
	header, compressed bytes.Buffer
	thrift             *thrift.Encoder
}

var scratches = reuse.Pool[scratch]{New: func() *scratch {
	s := new(scratch)
	s.thrift = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&s.header))
	// The options are constants, so they cannot be refused. The part's checksum covers the pages.
	s.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(512<<10), zstd.WithLowerEncoderMem(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	return s
}}

func takeScratch() *scratch { return scratches.Get() }

func (s *scratch) giveBack() {
	const mostKept = 6 << 20 // an unusually large value must not keep its buffers alive
	if cap(s.page) > mostKept {
		s.page, s.compressed = nil, bytes.Buffer{}
	}
	scratches.Put(s)
}

// compress returns s.page in bytes that are valid until the next call.
func (s *scratch) compress(codec format.CompressionCodec) []byte {
	const leastBlock = 512
	head := s.textStart
	s.textStart = 0
	s.compressed.Reset()
	// Writing to memory cannot fail.
	switch codec {
	case format.Zstd:
		s.zstd.ResetContentSize(&s.compressed, int64(len(s.page)))
		// Packed lengths get a block of their own, so that they do not spoil the text's Huffman code.
		if _, _ = s.zstd.Write(s.page[:head]); head >= leastBlock {
			_ = s.zstd.Flush()
		}
		_, _ = s.zstd.Write(s.page[head:])
		_ = s.zstd.Close()
	case format.Snappy:
		s.compressed.Grow(snappy.MaxEncodedLen(len(s.page)))
		return snappy.Encode(s.compressed.AvailableBuffer()[:s.compressed.Available()], s.page)
	case format.Gzip:
		if s.gzip == nil {
			s.gzip = gzip.NewWriter(nil)
		}
		s.gzip.Reset(&s.compressed)
		_, _ = s.gzip.Write(s.page)
		_ = s.gzip.Close()
	default:
		return s.page
	}
	return s.compressed.Bytes()
}
