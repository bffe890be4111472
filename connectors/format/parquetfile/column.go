package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// windowCells is how many cells' levels and indexes a column decodes at a time.
const windowCells = 512

var errCount = errors.New("a row group does not have the number of rows that it states")

// column walks the cells of one leaf through a row group. It counts the NULLs of a page by their levels,
// since writers disagree on whether the number in a header includes NULL lists.
type column struct {
	*node
	pages   pages
	scratch *scratch
	unread  int64 // the cells of later pages

	page, levels          []byte
	left                  int // the page's cells after the window
	repeats, defines, ids runs
	own, dictionary       block
	from                  *block // one of those two, or truths
	indexed               bool
	next                  int // the next of from's values, unless indexed

	// The window. Only cells with a value have an index.
	repetitions, definitions []uint8
	indexes                  []uint32
	cell, index              int
}

// start moves to a row group.
func (c *column) start(meta *format.ColumnMetaData, size int64) error {
	first := meta.DataPageOffset
	if meta.DictionaryPageOffset > 0 && (meta.DictionaryPageOffset < first || first == 0) {
		first = meta.DictionaryPageOffset
	}
	if first < 0 || first > size || meta.TotalCompressedSize < 0 || meta.NumValues < 0 {
		return errors.New("a column lies outside the file")
	}
	c.pages.codec, c.pages.offset, c.pages.end, c.pages.unread = meta.Codec, first, first+min(meta.TotalCompressedSize, size-first), nil
	c.unread, c.dictionary.count = meta.NumValues, 0
	return nil
}

// done reports whether the row group has no more cells.
func (c *column) done() bool { return c.cell == len(c.definitions) && c.left == 0 && c.unread == 0 }

// ready makes sure that the window has a cell.
func (c *column) ready() error {
	if c.cell < len(c.definitions) {
		return nil
	}
	return c.slide()
}

func (c *column) slide() error {
	for c.left == 0 {
		if err := c.turn(); err != nil {
			return err
		}
	}
	count := min(c.left, windowCells)
	c.left, c.cell, c.index = c.left-count, 0, 0
	c.definitions = slices.Grow(c.definitions[:0], count)[:count]
	if err := levels(&c.defines, c.definitions, c.definition); err != nil {
		return err
	}
	if c.repetition > 0 {
		c.repetitions = slices.Grow(c.repetitions[:0], count)[:count]
		if err := levels(&c.repeats, c.repetitions, c.repetition); err != nil {
			return err
		}
	}
	present := bytes.Count(c.definitions, []byte{byte(c.definition)})
	if c.indexed {
		c.indexes = slices.Grow(c.indexes[:0], present)[:present]
		return unpack(&c.ids, c.indexes, c.from.count)
	} else if c.next+present > c.from.count {
		return errPage
	}
	return nil
}

func levels(from *runs, into []uint8, highest int) error {
	if highest == 0 {
		clear(into)
		return nil
	}
	return unpack(from, into, highest+1)
}

// turn reads the next page.
func (c *column) turn() error {
	if c.unread == 0 {
		return errCount
	}
	if c.repetition > 0 && len(c.own.starts) > 0 {
		c.page = nil // the row in hand may have values in it
	}
	if c.page == nil && !c.indexed && len(c.own.numbers) > 0 {
		c.page, c.scratch.page = c.scratch.page, nil
	}
	header, data, err := c.pages.next(c.scratch, c.page)
	if c.page = data; err != nil {
		return err
	}
	var repeats, defines []byte
	var encoding format.Encoding
	switch first, second := &header.DataPageHeader, &header.DataPageHeaderV2; {
	case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid:
		return c.readDictionary(int(header.DictionaryPageHeader.V.NumValues))
	case header.Type == format.DataPage && first.Valid:
		c.left, encoding = int(first.V.NumValues), first.V.Encoding
		if repeats, data, err = cutLevels(data, c.repetition, first.V.RepetitionLevelEncoding); err == nil {
			defines, data, err = cutLevels(data, c.definition, first.V.DefinitionLevelEncoding)
		}
	case header.Type == format.DataPageV2 && second.Valid:
		c.left, encoding = int(second.V.NumValues), second.V.Encoding
		repeats, data = data[:second.V.RepetitionLevelsByteLength], data[second.V.RepetitionLevelsByteLength:]
		defines, data = data[:second.V.DefinitionLevelsByteLength], data[second.V.DefinitionLevelsByteLength:]
	default:
		err = errPage
	}
	if c.unread -= int64(c.left); err != nil || c.left < 0 || c.unread < 0 {
		return errPage
	}
	c.repeats, c.defines = runs{rest: repeats, width: bits.Len(uint(c.repetition))}, runs{rest: defines, width: bits.Len(uint(c.definition))}
	return c.readValues(encoding, data)
}

func cutLevels(data []byte, highest int, encoding format.Encoding) (levels, rest []byte, err error) {
	if highest == 0 {
		return nil, data, nil
	}
	if encoding != format.RLE || len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errPage
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:], nil
}

func (c *column) readDictionary(count int) error {
	if count < 0 {
		return errPage
	}
	err := c.dictionary.read(c, format.Plain, c.page, count)
	if len(c.dictionary.starts) > 0 {
		c.page = nil // the dictionary keeps it
	}
	return err
}

func (c *column) readValues(encoding format.Encoding, data []byte) (err error) {
	c.from, c.indexed, c.next = &c.own, true, 0
	switch {
	case len(data) > 0 && (encoding == format.RLEDictionary || encoding == format.PlainDictionary): //nolint:staticcheck // old files have it
		if c.from, c.ids = &c.dictionary, (runs{rest: data[1:], width: int(data[0])}); data[0] > 32 {
			return errPage
		}
		return nil
	case c.physical == format.Boolean && encoding == format.Plain:
		c.ids = runs{width: 1, packed: data, left: 8 * len(data)}
	case c.physical == format.Boolean && encoding == format.RLE && len(data) >= 4:
		c.ids = runs{width: 1, rest: data[4:]}
	default:
		if c.indexed, err = false, c.own.read(c, encoding, data, c.left); len(c.own.starts) == 0 {
			// The numbers are out of the page, so the next column can use it.
			c.levels = append(append(c.levels[:0], c.repeats.rest...), c.defines.rest...)
			c.repeats.rest, c.defines.rest = c.levels[:len(c.repeats.rest)], c.levels[len(c.repeats.rest):]
			if cap(c.page) > cap(c.scratch.page) {
				c.scratch.page = c.page
			}
			c.page = nil
		}
		return err
	}
	return c.own.read(c, format.Plain, []byte{0b10}, 2) // false and true, which the bits then choose from
}

// take passes a cell that has a value.
func (c *column) take() (number int64, bytes []byte) {
	at := c.next
	if c.indexed {
		at = int(c.indexes[c.index])
	}
	c.cell, c.index, c.next = c.cell+1, c.index+1, c.next+1
	return c.from.at(at)
}
