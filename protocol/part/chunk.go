package part

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"outflow/protocol/batch"
)

// fewValues is the count below which no encoding beats the plain one by enough to matter.
const fewValues = 32

// chunk is one leaf's pages in the part in hand. Its first page settles the codec, and whether
// there is a dictionary.
type chunk struct {
	*leaf
	classic bool
	codec   string
	arena   *arena
	// settled says that the codec is fixed, and that there is no dictionary.
	settled bool
	// foreseenPages is how many pages the chunk may get, or 0 if that is not known.
	foreseenPages int

	pages      [][]byte
	meta       format.ColumnMetaData
	dictionary dictionary
	measures   measures
	bounds     bounds
}

func (c *chunk) writePage(s *scratch, b *batch.Batch) error {
	column, repetitions, definitions := s.shred(b, c.leaf)
	cells, count := len(definitions), bytes.Count(definitions, []byte{c.maxDefinition})
	var units []int32
	if len(c.measures.pages) > 0 && count > 0 {
		if units = c.measures.count(c.leaf, column.Numbers, maxSpan); units == nil {
			if err := c.storeMeasures(s); err != nil {
				return err
			}
		}
	}
	first := c.atFirstPage() && len(c.measures.pages) == 0 && count >= fewValues
	indexed := c.index(s, column, count, first)
	if first && !indexed {
		units = c.measures.open(c.leaf, column.Numbers, c.foreseenPages*count)
	}
	s.page = s.page[:0]
	if err := s.appendLevels(repetitions, c.maxRepetition); err != nil {
		return err
	}
	if err := s.appendLevels(definitions, c.maxDefinition); err != nil {
		return err
	}
	encoding, err := format.Plain, error(nil)
	switch {
	case units != nil || len(c.measures.pages) > 0:
		c.measures.wait(s.page, cells, units)
		return nil
	case indexed:
		encoding, err = c.appendIndexes(s, s.indexes)
	case count > 0:
		encoding, err = c.appendValues(s, column, count)
	}
	if err != nil {
		return err
	}
	return c.storeData(s, encoding, cells, count)
}

func (c *chunk) atFirstPage() bool { return len(c.pages) == 0 && !c.settled }

// storeData stores s.page, which has that many cells, count of them not NULL.
func (c *chunk) storeData(s *scratch, encoding format.Encoding, cells, count int) (err error) {
	if c.atFirstPage() {
		c.meta.Codec = c.chooseCodec(s)
	}
	nulls := int64(cells - count)
	c.meta.NumValues += int64(cells)
	c.meta.Statistics.NullCount += nulls
	c.pages, err = c.store(s, c.pages, encoding, &format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(cells), Encoding: encoding, Statistics: format.Statistics{NullCount: nulls},
			DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		}),
	})
	return err
}

func (s *scratch) appendLevels(levels []uint8, highest uint8) (err error) {
	if highest == 0 {
		return nil
	}
	s.encoded, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(s.encoded, levels)
	s.page = append(binary.LittleEndian.AppendUint32(s.page, uint32(len(s.encoded))), s.encoded...)
	return err
}

// index reports whether the dictionary has taken the column's values, and left their indexes in s.indexes.
func (c *chunk) index(s *scratch, column *batch.Column, count int, first bool) bool {
	if first {
		c.dictionary.open(c.leaf)
	}
	if count == 0 || !c.dictionary.growing {
		return false
	}
	s.indexes = slices.Grow(s.indexes[:0], count)[:count]
	if c.dictionary.index(c.leaf, column, s.indexes) && (!first || c.dictionaryPays(s, column, count)) {
		c.dictionary.keep()
		return true
	}
	c.dictionary.close()
	return false
}

func (c *chunk) appendIndexes(s *scratch, indexes []int32) (_ format.Encoding, err error) {
	width := max(1, c.dictionary.indexWidth())
	s.encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(s.encoded, indexes)
	s.page = append(append(s.page, byte(width)), s.encoded...)
	return c.dictionaryEncoding(format.RLEDictionary), err
}

// appendValues adds the column's values to the page, in the encoding that suits them.
func (c *chunk) appendValues(s *scratch, column *batch.Column, count int) (format.Encoding, error) {
	c.bounds.include(c.leaf, column.Numbers, column.Bytes)
	if c.deltaPacks(count) && c.bounds.spanFits(c.leaf) {
		err := c.deltaPack(s, column.Numbers)
		s.page = append(s.page, s.encoded...)
		return format.DeltaBinaryPacked, err
	}
	if len(column.Bytes) >= largeValues {
		s.tail = column.Bytes
		return format.Plain, nil
	}
	if !c.classic && count >= fewValues && c.physical == format.ByteArray {
		return format.DeltaLengthByteArray, s.appendLengthsFirst(column.Bytes, count)
	}
	s.page = append(appendPlain(s.page, c.leaf, column.Numbers), column.Bytes...)
	return format.Plain, nil
}

// appendLengthsFirst keeps the lengths from between the values, where the codec would spend most of its time on them.
func (s *scratch) appendLengthsFirst(values []byte, count int) (err error) {
	s.narrow = slices.Grow(s.narrow[:0], count)[:count]
	for i, at := 0, 0; i < count; i++ {
		s.narrow[i] = int32(binary.LittleEndian.Uint32(values[at:]))
		at += 4 + int(s.narrow[i])
	}
	s.encoded, err = new(delta.BinaryPackedEncoding).EncodeInt32(s.encoded, s.narrow)
	s.page = append(slices.Grow(s.page, len(s.encoded)+len(values)), s.encoded...)
	s.textStart = len(s.page)
	page := s.page
	for _, length := range s.narrow {
		// A copy of a size that the processor foresees is quicker, even with too many bytes.
		page = append(page, values[4:min(4+int(length|63), len(values))]...)[:len(page)+int(length)]
		values = values[4+length:]
	}
	s.page = page
	return err
}

func (c *chunk) deltaPacks(count int) bool {
	return !c.classic && count >= fewValues && (c.physical == format.Int32 || c.physical == format.Int64)
}

// deltaPack leaves the encoded numbers in s.encoded.
func (c *chunk) deltaPack(s *scratch, numbers []int64) (err error) {
	if c.physical == format.Int64 {
		s.encoded, err = new(delta.BinaryPackedEncoding).EncodeInt64(s.encoded, numbers)
		return err
	}
	s.narrow = slices.Grow(s.narrow[:0], len(numbers))[:len(numbers)]
	for i, n := range numbers {
		s.narrow[i] = int32(n)
	}
	s.encoded, err = new(delta.BinaryPackedEncoding).EncodeInt32(s.encoded, s.narrow)
	return err
}

// dictionaryPays judges by the first page: values must repeat, and their indexes must beat delta packing.
func (c *chunk) dictionaryPays(s *scratch, column *batch.Column, count int) bool {
	if c.dictionary.entries > count/2 {
		return false
	}
	if !c.deltaPacks(count) || c.deltaPack(s, column.Numbers) != nil {
		return true
	}
	return count*c.dictionary.indexWidth()/8 < len(s.encoded)
}

// dictionaryEncoding returns the name that readers expect: format version 1 has one for both kinds of page.
func (c *chunk) dictionaryEncoding(modern format.Encoding) format.Encoding {
	if c.classic {
		return format.PlainDictionary //nolint:staticcheck // the old name is what old readers know
	}
	return modern
}

var codecs = map[string]format.CompressionCodec{"zstd": format.Zstd, "snappy": format.Snappy, "gzip": format.Gzip, "none": format.Uncompressed}

// chooseCodec, when left to itself, does not compress packed integers unless their first page shrinks by an eighth.
func (c *chunk) chooseCodec(s *scratch) format.CompressionCodec {
	if codec, chosen := codecs[c.codec]; chosen {
		return codec
	}
	if c.classic {
		return format.Snappy
	}
	packed := c.physical == format.Int32 || c.physical == format.Int64 || c.physical == format.Boolean
	if packed && (len(s.page) < 64 || len(s.compress(format.Zstd)) > len(s.page)*7/8) {
		return format.Uncompressed
	}
	return format.Zstd
}

// store compresses s.page, and appends its header and body to segments.
func (c *chunk) store(s *scratch, segments [][]byte, encoding format.Encoding, header *format.PageHeader) ([][]byte, error) {
	body, plain, stored := c.storeBody(s, s.body[:0])
	header.UncompressedPageSize, header.CompressedPageSize = int32(plain), int32(stored)
	s.header.Reset()
	if err := s.thrift.Encode(header); err != nil {
		return nil, err
	}
	c.count(header, s.header.Len(), encoding)
	segments, s.body = append(c.arena.store(segments, s.header.Bytes()), body...), body
	clear(body)
	return segments, nil
}

// count adds a page to what the footer says of the chunk.
func (c *chunk) count(header *format.PageHeader, headerSize int, encoding format.Encoding) {
	c.meta.TotalUncompressedSize += int64(headerSize) + int64(header.UncompressedPageSize)
	c.meta.TotalCompressedSize += int64(headerSize) + int64(header.CompressedPageSize)
	if !slices.Contains(c.meta.Encoding, encoding) {
		c.meta.Encoding = append(c.meta.Encoding, encoding)
	}
}

// finish appends the chunk to the part.
func (c *chunk) finish(s *scratch, p *Part) (format.ColumnMetaData, error) {
	if err := c.storeMeasures(s); err != nil {
		return c.meta, err
	}
	if c.dictionary.close(); c.dictionary.entries > 0 {
		c.bounds.include(c.leaf, c.dictionary.numbers, c.dictionary.bytes)
		s.page = append(appendPlain(s.page[:0], c.leaf, c.dictionary.numbers), c.dictionary.bytes...)
		encoding := c.dictionaryEncoding(format.Plain)
		page, err := c.store(s, nil, encoding, &format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(c.dictionary.entries), Encoding: encoding}),
		})
		if err != nil {
			return c.meta, err
		}
		c.meta.DictionaryPageOffset = p.Size
		p.add(page...)
	}
	c.meta.DataPageOffset = p.Size
	p.add(c.pages...)
	c.meta.Type, c.meta.PathInSchema = c.physical, c.path
	c.meta.Encoding = append(c.meta.Encoding, format.RLE)
	c.bounds.describe(c.leaf, &c.meta.Statistics)
	return c.meta, nil
}

func appendPlain(page []byte, l *leaf, numbers []int64) []byte {
	switch page = slices.Grow(page, l.width()*len(numbers)); l.width() {
	case 1:
		for eight := range slices.Chunk(numbers, 8) {
			var packed byte
			for i, n := range eight {
				packed |= byte(n) << i
			}
			page = append(page, packed)
		}
	case 4:
		for _, n := range numbers {
			page = binary.LittleEndian.AppendUint32(page, uint32(n))
		}
	default:
		for _, n := range numbers {
			page = binary.LittleEndian.AppendUint64(page, uint64(n))
		}
	}
	return page
}
