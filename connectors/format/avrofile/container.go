package avrofile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro/ocf"
)

const (
	largestBlock = 64 << 20 // and the largest header
	markerSize   = 16
	// mostEmpty is how many records of a block may take no bytes, as those of only nulls do.
	mostEmpty = 4 << 10
)

var errBlock = errors.New("a block does not hold what it states")

// container reads a file's header and blocks. The library's reader gives out neither the blocks nor where they are.
type container struct {
	r      *bufio.Reader
	header []byte // as it is in the file; it ends with the marker
	meta   map[string]string

	codec            ocf.Codec
	inflater         io.ReadCloser
	stored, expanded bytes.Buffer
}

func unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // one that wraps it is the store's
		return io.ErrUnexpectedEOF
	}
	return err
}

// ReadByte adds a byte to the header.
func (c *container) ReadByte() (byte, error) {
	b, err := c.r.ReadByte()
	if c.header = append(c.header, b); len(c.header) > largestBlock {
		return 0, errors.New("its header is too long")
	}
	return b, unexpected(err)
}

func (c *container) take(size int64) (_ string, err error) {
	start := len(c.header)
	for i := int64(0); i < size && err == nil; i++ {
		_, err = c.ReadByte()
	}
	return string(c.header[start:]), err
}

func (c *container) text() (string, error) {
	size, err := binary.ReadVarint(c)
	if err != nil {
		return "", err
	} else if size < 0 {
		return "", errors.New("its header is not valid")
	}
	return c.take(size)
}

func openContainer(r io.Reader) (*container, error) {
	c := &container{r: bufio.NewReaderSize(r, 16<<10), meta: map[string]string{}}
	if magic, err := c.take(4); err != nil {
		return nil, err
	} else if magic != "Obj\x01" {
		return nil, fmt.Errorf("it starts with %q", magic)
	}
	for {
		count, err := binary.ReadVarint(c)
		if err == nil && count == 0 {
			_, err = c.take(markerSize)
			return c, err
		} else if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c) // the size of the entries
		}
		for ; count > 0 && err == nil; count-- {
			var key, value string
			if key, err = c.text(); err == nil {
				value, err = c.text()
			}
			if key == "avro.schema" || key == "avro.codec" {
				c.meta[key] = value
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func (c *container) chooseCodec() (err error) {
	switch name := c.meta["avro.codec"]; name {
	case "", "null":
	case "deflate":
		c.inflater = flate.NewReader(&c.stored)
	case "snappy":
		c.codec = ocf.SnappyCodec()
	case "zstandard":
		c.codec, err = ocf.ZstdCodec(nil, nil)
	default:
		err = fmt.Errorf("its codec %.80q is not known", name)
	}
	return err
}

// next returns the number of records in the next block, which it leaves in stored, or io.EOF.
func (c *container) next() (int64, error) {
	count, err := binary.ReadVarint(c.r)
	if err != nil {
		return 0, err
	}
	size, err := binary.ReadVarint(c.r)
	switch {
	case err != nil:
		return 0, unexpected(err)
	case count < 0 || size < 0:
		return 0, errBlock
	case size > largestBlock:
		return 0, errTooLarge
	}
	c.stored.Reset()
	if _, err := io.CopyN(&c.stored, c.r, size+markerSize); err != nil {
		return 0, unexpected(err)
	}
	if !bytes.HasSuffix(c.stored.Bytes(), c.header[len(c.header)-markerSize:]) {
		return 0, errors.New("a block does not end with the file's marker")
	}
	c.stored.Truncate(int(size))
	return count, nil
}

var errTooLarge = errors.New("a block is larger than the limit of 64 MiB")

// expand returns the records of the block in stored.
func (c *container) expand() ([]byte, error) {
	switch {
	case c.codec != nil:
		records, err := c.codec.(ocf.BoundedDecompressor).DecompressBounded(c.stored.Bytes(), largestBlock)
		return records, unexpected(err)
	case c.inflater == nil:
		return c.stored.Bytes(), nil
	}
	c.expanded.Reset()
	err := c.inflater.(flate.Resetter).Reset(&c.stored, nil)
	if err == nil {
		_, err = c.expanded.ReadFrom(io.LimitReader(c.inflater, largestBlock+1))
	}
	if c.expanded.Len() > largestBlock {
		return nil, errTooLarge
	}
	return c.expanded.Bytes(), err
}

// Header returns a file's header, and the marker that follows it and each block.
func (r *Reader) Header() (header, marker []byte) {
	return r.file.header, r.file.header[len(r.file.header)-markerSize:]
}

// Count returns the number of records in a file, which it does not decode.
func Count(r io.Reader) (total int64, err error) {
	c, err := openContainer(r)
	for err == nil {
		var count int64
		count, err = c.next()
		total += count
	}
	if err == io.EOF { //nolint:errorlint // one that wraps it is a failure
		err = nil
	}
	return total, err
}
