package postgres

import (
	"encoding/binary"
	"math"
	"slices"

	"outflow/connectors/source"
	"outflow/protocol/batch"
)

// arrayGrowth is how many times its size an array of small elements takes in a column.
const arrayGrowth = 3

// run is whole rows that have arrived. It is decoded a column at a time.
type run struct {
	data []byte
	// next has where each row's next cell starts, and ends where the row ends.
	next, ends []int
}

// addRun returns how many rows it has added.
func (d *rowDecoder) addRun(in *source.Taker) (rows int, err error) {
	r, width := &d.run, len(d.formats)
	size := r.find(in.Unread(), min(batch.RunBytes, d.into.MaxRowBytes()/arrayGrowth), d.into.Room(0), width)
	weight := size - 4*width*len(r.ends)
	if slices.Contains(d.formats, asArray) {
		weight *= arrayGrowth
	}
	added, err := d.runs.Add(d.into, len(r.ends), weight, func(i int, column *batch.Column) bool {
		return d.addColumn(i, column) && (i < width-1 || slices.Equal(r.next, r.ends))
	})
	if !added {
		return 0, nil
	}
	in.Skip(size)
	return len(r.ends), err
}

// find notes the rows at the start of data, and returns their size.
func (r *run) find(data []byte, mostBytes, mostRows, width int) (size int) {
	const header = 1 + 4 + 2
	r.data, r.next, r.ends = data, r.next[:0], r.ends[:0]
	for limit := min(mostBytes, len(data)-batch.Slack); len(r.ends) < mostRows && size < limit && data[size] == 'D'; {
		end := size + 1 + int(binary.BigEndian.Uint32(data[size+1:]))
		if end > limit || end < size+header+4*width || int(binary.BigEndian.Uint16(data[size+5:])) != width {
			break
		}
		r.next, r.ends, size = append(r.next, size+header), append(r.ends, end), end
	}
	return size
}

// addColumn reports whether all of a column's values were plain.
func (d *rowDecoder) addColumn(i int, column *batch.Column) bool {
	r, format, selected := &d.run, d.formats[i], &d.selection.Columns[i]
	switch format {
	case asBytes:
		return r.addBytes(column)
	case asBits64:
		return r.addFixed(column, 8, math.MinInt64, math.MaxInt64, 0)
	case asTimestamp:
		return r.addFixed(column, 8, math.MinInt64+1, math.MaxInt64-epochMicros-1, epochMicros)
	case asInt32:
		return r.addFixed(column, 4, math.MinInt32, math.MaxInt32, 0)
	case asDate:
		return r.addFixed(column, 4, math.MinInt32+1, math.MaxInt32-1, epochDays)
	case asInt16:
		return r.addFixed(column, 2, math.MinInt16, math.MaxInt16, 0)
	case asBoolean:
		return r.addFixed(column, 1, 0, 1, 0)
	}
	data, next := r.data, r.next
	for row, at := range next {
		length := int(int32(binary.BigEndian.Uint32(data[at:])))
		if next[row] = at + 4 + max(length, 0); next[row] > len(data)-batch.Slack {
			return false
		} else if length < 0 {
			column.AppendNull()
			continue
		}
		var err error
		switch value := data[at+4:][:length]; {
		case format == asNumeric:
			err = appendNumeric(column, value)
		case format == asArray:
			err = appendArray(column, d.element(i), value)
		case format != asConverted:
			err = appendValue(column, format, value)
		case selected.Counted && selected.Misfits(value):
			return false
		default:
			err = column.AppendParsed(value)
		}
		if err != nil {
			return false
		}
	}
	return true
}

// addFixed adds integers of that size, each from least to most, plus shift.
func (r *run) addFixed(column *batch.Column, size int, least, most, shift int64) bool {
	states, numbers := column.Extend(len(r.next))
	data, next, count, spare := r.data, r.next[:len(states)], 0, uint(64-8*size)&63
	for row, at := range next {
		if at > len(data)-batch.Slack {
			return false
		}
		cell := (*[12]byte)(data[at:])
		length, n := int(int32(binary.BigEndian.Uint32(cell[:]))), int64(binary.BigEndian.Uint64(cell[4:]))>>spare
		switch {
		case length == size && n >= least && n <= most:
			next[row], numbers[count] = at+4+size, n+shift
			count++
		case length < 0:
			next[row], states[row] = at+4, batch.Null
		default:
			return false
		}
	}
	column.Numbers = column.Numbers[:len(column.Numbers)-len(states)+count]
	return true
}

func (r *run) addBytes(column *batch.Column) bool {
	states := column.ExtendStates(len(r.next))
	data, next, values := r.data, r.next[:len(states)], column.Bytes
	for row, at := range next {
		if at > len(data)-batch.Slack {
			return false
		}
		length := int(int32(binary.BigEndian.Uint32(data[at:])))
		if length < 0 {
			next[row], states[row] = at+4, batch.Null
			continue
		}
		if next[row] = at + 4 + length; next[row] > len(data)-batch.Slack {
			return false
		}
		values = batch.AppendWithSlack(values, data[at+4:], length)
	}
	column.Bytes = values
	return true
}
