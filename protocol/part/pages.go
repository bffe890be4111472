package part

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

// decodeScratch is the working memory for decoding one page at a time.
type decodeScratch struct {
	assembler
	stored, page, joined []byte
	offsets              []uint32
	indexes, narrow      []int32
	// room is what the batch in hand may still take, and dictionaries what those have taken, in bytes.
	room, dictionaries int64
	limit              limit
}

func (s *decodeScratch) take(size int64) error {
	if s.room -= size; size < 0 || s.room < 0 {
		return errors.New("a batch of its rows takes more than 1 GiB")
	}
	return s.limit.check(maxDecoded-s.room, size)
}

// pageReader reads one leaf's pages.
type pageReader struct {
	*leaf
	codec       format.CompressionCodec
	offset, end int64
	numbers     []int64  // the dictionary, or
	entries     [][]byte // the same laid out as in Column.Bytes
}

var unzstd = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) // the option is a constant
	return decoder
})

// skip moves past the next page, and returns where its body is.
func (r *pageReader) skip(file io.ReaderAt) (header format.PageHeader, body int64, err error) {
	const longestHeader = 128
	start := make([]byte, min(longestHeader, r.end-r.offset))
	if _, err := file.ReadAt(start, r.offset); err != nil {
		return header, 0, err
	}
	unread := bytes.NewReader(start)
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(unread)).Decode(&header); err != nil {
		return header, 0, err
	}
	body = r.offset + int64(len(start)-unread.Len())
	if r.offset = body + int64(header.CompressedPageSize); r.offset < body || r.offset > r.end {
		return header, 0, errDamaged
	}
	return header, body, nil
}

// next leaves the next page, decompressed, in s.page.
func (r *pageReader) next(file io.ReaderAt, s *decodeScratch) (header format.PageHeader, err error) {
	header, body, err := r.skip(file)
	if err != nil {
		return header, err
	}
	stored, size := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	if err := s.take(int64(size)); err != nil {
		return header, err
	}
	s.stored, s.page = slices.Grow(s.stored[:0], stored)[:stored], slices.Grow(s.page[:0], size)[:size]
	if _, err := file.ReadAt(s.stored, body); err != nil {
		return header, err
	}
	if err = s.decompress(r.codec); err == nil && len(s.page) != size {
		err = errDamaged
	}
	return header, err
}

func (s *decodeScratch) decompress(codec format.CompressionCodec) (err error) {
	switch codec {
	case format.Uncompressed:
		s.page, s.stored = s.stored, s.page
	case format.Zstd:
		s.page, err = unzstd().DecodeAll(s.stored, s.page[:0])
	case format.Snappy:
		if size, _ := snappy.DecodedLen(s.stored); size != len(s.page) {
			return errDamaged
		}
		s.page, err = snappy.Decode(s.page, s.stored)
	case format.Gzip:
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(s.stored)); err == nil {
			_, err = io.ReadFull(r, s.page)
		}
	default:
		return errDamaged
	}
	return err
}

// readPage adds the next data page to the batch.
func (r *pageReader) readPage(file io.ReaderAt, s *decodeScratch, b *batch.Batch) error {
	header, err := r.next(file, s)
	if err == nil && header.Type == format.DictionaryPage {
		if err = r.readDictionary(s, int(header.DictionaryPageHeader.V.NumValues)); err == nil {
			header, err = r.next(file, s)
		}
	}
	if err != nil {
		return err
	}
	const perCell = 16 // its levels, index, state and number
	cells := int(header.DataPageHeader.V.NumValues)
	if err := s.take(int64(cells) * perCell * int64(len(r.route))); err != nil {
		return err
	}
	values := s.page
	if s.repetitions, values, err = readLevels(s.repetitions, values, r.maxRepetition, cells); err != nil {
		return err
	}
	if s.definitions, values, err = readLevels(s.definitions, values, r.maxDefinition, cells); err != nil {
		return err
	}
	column := &b.Columns[r.route[0]]
	if len(r.route) == 1 {
		column.States = append(column.States, s.definitions...)
	} else {
		for s.at = 0; s.at < cells; {
			s.cell(column, r.route[1:], false, 0, 0)
		}
		for _, child := range r.route[1:] {
			column = &column.Children[child]
		}
	}
	count := bytes.Count(column.States, []byte{batch.Present})
	switch header.DataPageHeader.V.Encoding {
	case format.Plain:
		return r.readPlain(column, values, count)
	case format.DeltaBinaryPacked:
		return r.readDeltas(s, column, values, count)
	case format.DeltaLengthByteArray:
		return r.readLengthsFirst(s, column, values, count)
	}
	return r.readIndexes(s, column, values, count)
}

func (r *pageReader) readDictionary(s *decodeScratch, count int) error {
	const perEntry = 32
	size := int64(len(s.page)) + perEntry*int64(count)
	var all batch.Column
	if s.dictionaries += size; count < 0 || s.take(size) != nil || r.readPlain(&all, s.page, count) != nil {
		return errDamaged
	}
	r.numbers = all.Numbers
	for rest := all.Bytes; len(rest) > 0; {
		length := batch.WideSize
		if r.physical == format.ByteArray {
			length = 4 + int(binary.LittleEndian.Uint32(rest))
		}
		r.entries, rest = append(r.entries, rest[:length]), rest[length:]
	}
	return nil
}

func (r *pageReader) readPlain(c *batch.Column, values []byte, count int) error {
	width := r.width()
	size := count * width
	switch r.physical {
	case format.Boolean:
		size = (count + 7) / 8
	case format.ByteArray:
		size = 0
		for range count {
			if size+4 > len(values) {
				return errDamaged
			}
			size += 4 + int(binary.LittleEndian.Uint32(values[size:]))
		}
	}
	if size != len(values) {
		return errDamaged
	}
	if r.physical == format.ByteArray || r.physical == format.FixedLenByteArray {
		c.Bytes = append(c.Bytes, values...)
		return nil
	}
	for i := range count {
		var n int64
		switch {
		case width == 8:
			n = int64(binary.LittleEndian.Uint64(values[8*i:]))
		case width == 1:
			n = int64(values[i/8] >> (i % 8) & 1)
		case r.float():
			n = int64(binary.LittleEndian.Uint32(values[4*i:]))
		default:
			n = int64(int32(binary.LittleEndian.Uint32(values[4*i:])))
		}
		c.Numbers = append(c.Numbers, n)
	}
	return nil
}

// states checks the count of delta-packed numbers, by which the library allocates.
func states(values []byte, count int) bool {
	var stated uint64
	for header, i := bytes.NewReader(values), 0; i < 3; i++ {
		stated, _ = binary.ReadUvarint(header)
	}
	return stated == uint64(count)
}

func (r *pageReader) readLengthsFirst(s *decodeScratch, c *batch.Column, values []byte, count int) (err error) {
	if r.physical != format.ByteArray || !states(values, count) {
		return errDamaged
	}
	if s.joined, s.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(s.joined, values, s.offsets); err != nil || len(s.offsets) != count+1 {
		return errDamaged
	}
	for i, start := range s.offsets[:count] {
		end := s.offsets[i+1]
		if start > end || int(end) > len(s.joined) {
			return errDamaged
		}
		c.Bytes = append(binary.LittleEndian.AppendUint32(c.Bytes, end-start), s.joined[start:end]...)
	}
	return nil
}

func (r *pageReader) readDeltas(s *decodeScratch, c *batch.Column, values []byte, count int) (err error) {
	switch {
	case !states(values, count):
		return errDamaged
	case r.physical == format.Int64:
		c.Numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(c.Numbers, values)
	case r.physical == format.Int32:
		s.narrow, err = new(delta.BinaryPackedEncoding).DecodeInt32(s.narrow, values)
		for _, n := range s.narrow {
			c.Numbers = append(c.Numbers, int64(n))
		}
	default:
		return errDamaged
	}
	if err == nil && len(c.Numbers) != count {
		return errDamaged
	}
	return err
}

func (r *pageReader) readIndexes(s *decodeScratch, c *batch.Column, values []byte, count int) (err error) {
	if len(values) == 0 || values[0] > 31 {
		return errDamaged
	}
	if s.indexes, err = readRuns(s.indexes, values[1:], int(values[0]), count); err != nil {
		return err
	}
	for _, index := range s.indexes {
		switch i := int(index); {
		case i < len(r.numbers):
			c.Numbers = append(c.Numbers, r.numbers[i])
		case i < len(r.entries) && s.take(int64(len(r.entries[i]))) == nil:
			c.Bytes = append(c.Bytes, r.entries[i]...)
		default:
			return errDamaged
		}
	}
	return nil
}

func readLevels(into, page []byte, highest uint8, count int) (levels, rest []byte, err error) {
	if highest == 0 {
		return into[:0], page, nil
	}
	if len(page) < 4 || int(binary.LittleEndian.Uint32(page)) > len(page)-4 {
		return nil, nil, errDamaged
	}
	runs, rest := batch.NextBytes(page)
	levels, err = readRuns(into, runs, bits.Len8(highest), count)
	return levels, rest, err
}

// readRuns decodes count values of Parquet's mix of repeated and bit-packed runs. The library's decoder takes
// no count, so a few bytes could make it allocate gigabytes.
func readRuns[T uint8 | int32](into []T, runs []byte, width, count int) ([]T, error) {
	into, mask := slices.Grow(into[:0], count), uint64(1)<<width-1
	for len(into) < count {
		header, n := binary.Uvarint(runs)
		length, size := int(header>>1), (width+7)/8
		if header&1 == 1 {
			length, size = 8*length, length*width
		}
		if n <= 0 || header > 1<<32 || size > len(runs)-n {
			return nil, errDamaged
		}
		run := runs[n:][:size]
		runs = runs[n+size:]
		start := len(into)
		into = into[:start+min(length, count-start)]
		var pending uint64
		var held int
		for i := start; i < len(into); i++ {
			for ; held < width; held, run = held+8, run[1:] {
				pending |= uint64(run[0]) << held
			}
			if into[i] = T(pending & mask); header&1 == 0 {
				for filled := start + 1; filled < len(into); {
					filled += copy(into[filled:], into[start:filled])
				}
				break
			}
			pending, held = pending>>width, held-width
		}
	}
	return into, nil
}
