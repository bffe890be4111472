package parquetfile

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

// values are those of a page or of a dictionary: numbers as batch.Column keeps them, or else bytes in the plain layout.
type values struct {
	count   int
	numbers []int64
	bytes   []byte
	starts  []uint32 // of each value in bytes, and the end of the last
	prefix  uint32   // the size of the length before each
}

func (v *values) at(i int) (number int64, bytes []byte) {
	if len(v.starts) == 0 {
		return v.numbers[i], nil
	}
	return 0, v.bytes[v.starts[i]+v.prefix : v.starts[i+1]]
}

// layout is a physical type, with the size of its values unless they are of any length or single bits.
type layout struct {
	physical format.Type
	width    int
}

// decode reads all that a page holds in an encoding without runs, which is at most count values. It may keep data.
func (v *values) decode(s *scratch, of layout, encoding format.Encoding, data []byte, count int) (err error) {
	v.numbers, v.starts, v.prefix = v.numbers[:0], v.starts[:0], 0
	switch fixed := of.physical == format.FixedLenByteArray; {
	case encoding == format.Plain || len(data) == 0:
		err = v.plain(of, data, count)
	case encoding == format.ByteStreamSplit && of.width > 0 && len(data)%of.width == 0:
		s.joined = append(s.joined[:0], data...)
		for place, stream := range slices.Collect(slices.Chunk(s.joined, len(data)/of.width)) {
			for i, b := range stream {
				data[i*of.width+place] = b
			}
		}
		err = v.plain(of, data, count)
	case encoding == format.DeltaBinaryPacked && (of.physical == format.Int32 || of.physical == format.Int64):
		// DuckDB packs the differences of 32-bit numbers in up to 33 bits, which the library's decoder for them misreads.
		v.numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(v.numbers, data)
		for i := 0; of.physical == format.Int32 && i < len(v.numbers); i++ {
			v.numbers[i] = int64(int32(v.numbers[i]))
		}
	case encoding == format.DeltaLengthByteArray && of.physical == format.ByteArray:
		if s.joined, s.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(s.joined[:0], data, s.offsets[:0]); err == nil {
			err = v.plain(of, s.withLengths(), count)
		}
	case encoding == format.DeltaByteArray && of.physical == format.ByteArray:
		if s.joined, s.offsets, err = new(delta.ByteArrayEncoding).DecodeByteArray(s.joined[:0], data, s.offsets[:0]); err == nil {
			err = v.plain(of, s.withLengths(), count)
		}
	case encoding == format.DeltaByteArray && fixed:
		if data, err = new(delta.ByteArrayEncoding).DecodeFixedLenByteArray(nil, data, of.width); err == nil {
			err = v.plain(of, data, count)
		}
	default:
		err = fmt.Errorf("the encoding %s is not known for %s", encoding, of.physical)
	}
	if v.count = max(len(v.numbers), len(v.starts)-1); err != nil {
		return fmt.Errorf("a page cannot be decoded: %s", err.Error()) // its io.EOF is not the end of the rows
	}
	return nil
}

// withLengths lays joined values out plainly.
func (s *scratch) withLengths() []byte {
	out := make([]byte, 0, len(s.joined)+4*len(s.offsets))
	for i := 1; i < len(s.offsets); i++ {
		value := s.joined[s.offsets[i-1]:s.offsets[i]]
		out = append(binary.LittleEndian.AppendUint32(out, uint32(len(value))), value...)
	}
	return out
}

func (v *values) plain(of layout, data []byte, count int) error {
	if of.width > 0 {
		count = min(count, len(data)/of.width)
	}
	switch of.physical {
	case format.Boolean:
		for i := range min(count, 8*len(data)) {
			v.numbers = append(v.numbers, int64(data[i/8]>>(i%8)&1))
		}
	case format.Int32, format.Float:
		mask := int64(-1)
		if of.physical == format.Float {
			mask = 1<<32 - 1
		}
		v.numbers = slices.Grow(v.numbers, count)[:count]
		for i := range v.numbers {
			v.numbers[i] = int64(int32(binary.LittleEndian.Uint32(data[4*i:]))) & mask
		}
	case format.Int64, format.Double:
		v.numbers = slices.Grow(v.numbers, count)[:count]
		for i := range v.numbers {
			v.numbers[i] = int64(binary.LittleEndian.Uint64(data[8*i:]))
		}
	default:
		if of.physical == format.ByteArray {
			v.prefix = 4
		} else if of.width == 0 {
			return errPage
		}
		v.bytes, v.starts = data, append(slices.Grow(v.starts, min(count, len(data)/4)+1), 0)
		for at := 0; len(v.starts) <= count && at+int(v.prefix) <= len(data); {
			if at += of.width; v.prefix > 0 {
				at += 4 + int(binary.LittleEndian.Uint32(data[at:]))
			}
			if at > len(data) {
				return errPage
			}
			v.starts = append(v.starts, uint32(at))
		}
	}
	return nil
}
