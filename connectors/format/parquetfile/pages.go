package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	largestPage   = 1 << 30
	largestHeader = 16 << 20 // its statistics can hold two whole values
)

var errPage = errors.New("a page does not hold what its header states")

// scratch is what all the columns of a file use in turn.
type scratch struct {
	stored, page, joined []byte
	offsets              []uint32
}

// pages reads the pages of one column of a row group.
type pages struct {
	file        io.ReaderAt
	codec       format.CompressionCodec
	offset, end int64  // of what has not been fetched
	ahead       int    // how much to fetch beyond a page, which spares the next header a request of its own
	unread      []byte // fetched, and not yet taken
	buffer      []byte
}

// peek returns the next bytes, which are fewer than size only at the end. They are valid until any column reads on.
func (p *pages) peek(s *scratch, size int) ([]byte, error) {
	if len(p.unread) >= size || p.offset == p.end {
		return p.unread, nil
	}
	held, more := len(p.unread), int(min(int64(size-len(p.unread)+p.ahead), p.end-p.offset))
	s.stored = append(slices.Grow(s.stored[:0], held+more), p.unread...)[:held+more]
	if n, err := p.file.ReadAt(s.stored[held:], p.offset); n < more {
		if err == io.EOF { // one that wraps it is the store's
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	p.offset += int64(more)
	return s.stored, nil
}

// keep holds on to the rest of what peek returned.
func (p *pages) keep(rest []byte) {
	if p.unread = rest; len(rest) > 0 {
		p.buffer = append(p.buffer[:0], rest...)
		p.unread = p.buffer
	}
}

func (p *pages) header(s *scratch) (header format.PageHeader, err error) {
	for size := 1; ; size *= 2 {
		start, err := p.peek(s, size)
		if err != nil {
			return header, err
		}
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(start)
		header = format.PageHeader{}
		if err = thrift.NewDecoder(reader).Decode(&header); err == nil {
			p.keep(start[reader.BytesRead():])
			return header, nil
		}
		if p.offset == p.end || size > largestHeader {
			return header, fmt.Errorf("a page has no valid header: %s", err.Error()) // its io.EOF is not the end of the rows
		}
		p.keep(start)
		size = len(start)
	}
}

// next returns the next page, decompressed, in place of what is in into.
func (p *pages) next(s *scratch, into []byte) (header format.PageHeader, page []byte, err error) {
	if header, err = p.header(s); err != nil {
		return header, nil, err
	}
	stored, size, codec, levels := int(header.CompressedPageSize), int(header.UncompressedPageSize), p.codec, 0
	if second := header.DataPageHeaderV2.V; header.Type == format.DataPageV2 {
		levels = int(second.RepetitionLevelsByteLength) + int(second.DefinitionLevelsByteLength)
		if second.IsCompressed.Valid && !second.IsCompressed.V || levels == stored {
			codec = format.Uncompressed
		}
	}
	if levels < 0 || min(stored, size) < levels || max(stored, size) > largestPage {
		return header, nil, errPage
	}
	body, err := p.peek(s, stored)
	switch {
	case err != nil:
		return header, nil, err
	case len(body) < stored:
		return header, nil, errPage
	case header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body[:stored]):
		return header, nil, errors.New("a page does not match its checksum")
	}
	defer p.keep(body[stored:])
	if codec == format.Uncompressed {
		return header, append(into[:0], body[:stored]...), nil
	}
	// The decoders copy faster with some slack, and make more room themselves, so an unlikely size need not be believed.
	const slack, likely = bytes.MinRead, 64
	page = append(slices.Grow(into[:0], min(size, likely*stored)+slack), body[:levels]...)
	expanded, err := expand(codec, page[levels:], body[levels:stored], size-levels)
	if err != nil {
		return header, nil, fmt.Errorf("a page cannot be decompressed: %s", err.Error())
	}
	if len(expanded) > 0 && &expanded[0] == &page[:levels+1][levels] {
		return header, page[:levels+len(expanded)], nil
	}
	return header, append(page, expanded...), nil
}
