package parquetfile

import "encoding/binary"

// runs decodes Parquet's mix of repeated and bit-packed runs a few values at a time, since a few bytes can stand for billions.
type runs struct {
	rest  []byte
	width int // in bits, at most 32
	left  int // of the run in hand
	// The run in hand repeats value, or else is packed from this bit on.
	value  uint32
	packed []byte
	bit    int
}

func (r *runs) begin() error {
	header, n := binary.Uvarint(r.rest)
	if n <= 0 || header > 1<<32 {
		return errPage
	}
	r.rest, r.left, r.packed, r.bit = r.rest[n:], int(header>>1), nil, 0
	size := (r.width + 7) / 8
	if header&1 == 1 && r.width > 0 {
		size = min(r.left*r.width, len(r.rest)) // some writers leave out the padding of the last run
		r.packed, r.left = r.rest, size*8/r.width
	} else if header&1 == 1 {
		r.left *= 8
	}
	if size > len(r.rest) {
		return errPage
	}
	r.value, r.rest = uint32(word(r.rest[:size])), r.rest[size:]
	return nil
}

// word returns the first eight bytes, or as many as there are.
func word(bytes []byte) uint64 {
	if len(bytes) >= 8 {
		return binary.LittleEndian.Uint64(bytes)
	}
	var padded [8]byte
	copy(padded[:], bytes)
	return binary.LittleEndian.Uint64(padded[:])
}

// unpack fills into with the next values, which must be less than limit.
func unpack[T uint8 | uint32](r *runs, into []T, limit int) error {
	for len(into) > 0 {
		for r.left == 0 {
			if err := r.begin(); err != nil {
				return err
			}
		}
		run, highest := into[:min(r.left, len(into))], uint32(0)
		if r.packed == nil {
			run[0], highest = T(r.value), r.value
			for filled := 1; filled < len(run); {
				filled += copy(run[filled:], run[:filled])
			}
		} else {
			packed, bit, width, mask := r.packed, r.bit, r.width, uint32(1<<r.width-1)
			for i := range run {
				value := uint32(word(packed[bit>>3:])>>(bit&7)) & mask
				run[i], highest, bit = T(value), max(highest, value), bit+width
			}
			r.bit = bit
		}
		if into, r.left = into[len(run):], r.left-len(run); int(highest) >= limit {
			return errPage
		}
	}
	return nil
}
