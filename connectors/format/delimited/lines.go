package delimited

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// block is how many bytes are looked at in one step, as the bits of a word.
const block = 64

// Lines is a run of lines that have the same number of fields, and quotes only around whole fields.
type Lines struct {
	Count int
	First int64  // the number of the first
	Text  []byte // starts with them

	fields []record.Span
	// starts has where each field starts, and then where the next line does.
	starts   []uint32
	width    int
	quote    byte // 0 if the text has none
	carriage bool // the lines end in CRLF
}

// Fields returns each line's field at a place, without its quotes. They are valid until the next call.
func (l *Lines) Fields(place int) []record.Span {
	l.fields = slices.Grow(l.fields[:0], l.Count)[:l.Count]
	fields, starts, width, after := l.fields, l.starts, l.width, uint32(1)
	if l.carriage && place == width-1 {
		after++
	}
	for line := range fields {
		at := line*width + place
		fields[line] = record.Span{Start: starts[at], Size: starts[at+1] - starts[at] - after}
	}
	if l.quote != 0 {
		for line, field := range fields {
			if l.Text[field.Start] == l.quote {
				fields[line] = record.Span{Start: field.Start + 1, Size: field.Size - 2}
			}
		}
	}
	return fields
}

// Kind returns what Next would say of one of the Fields.
func (l *Lines) Kind(field record.Span) record.Kind {
	if l.quote != 0 && l.Text[field.Start+field.Size] == l.quote {
		return record.Quoted
	}
	return record.Bare
}

// Size returns the bytes that the lines take.
func (l *Lines) Size() int { return int(l.starts[l.Count*l.width]) }

// Lines returns up to most of the next lines, which have width fields. It consumes nothing, and may return none.
func (s *Scanner) Lines(width, most int) *Lines {
	l := &s.lines
	*l = Lines{First: s.window.Lines + 1, Text: s.window.Data, fields: l.fields, starts: append(l.starts[:0], 0), width: width}
	text := l.Text[:min(max(len(l.Text)-batch.Slack, 0), batch.RunBytes)]
	end := bytes.IndexByte(text, '\n')
	if end < 0 || len(s.Delimiter) != 1 || len(s.Comment) > 0 || s.Escape != 0 || s.Trim {
		return l
	}
	if l.carriage = end > 0 && text[end-1] == '\r'; s.Quote != 0 && s.find(s.Quote, &s.quote) < len(text) {
		l.quote = s.Quote
	}
	l.divide(text, s.Delimiter[0])
	for at := width; at < len(l.starts) && l.Count < most; at += width {
		if next := l.starts[at]; text[next-1] != '\n' || l.carriage && (next < 2 || text[next-2] != '\r') {
			break
		}
		l.Count++
	}
	// Any other line end would be hiding inside a line.
	text, returns := text[:l.Size()], 0
	if l.carriage {
		returns = l.Count
	}
	if bytes.Count(text, []byte{'\n'}) != l.Count || bytes.Count(text, []byte{'\r'}) != returns {
		l.Count = 0
	}
	return l
}

// Skip consumes the lines.
func (s *Scanner) Skip(l *Lines) {
	s.window.Data = s.window.Data[l.Size():]
	s.window.Lines += int64(l.Count)
}

// divide fills starts, as far as whole blocks and plain quotes go.
func (l *Lines) divide(all []byte, delimiter byte) {
	starts := l.starts
	var quoting quoting
	for at, odd := 0, uint64(0); at+block <= len(all) && odd == 0; at += block {
		text := (*[block]byte)(all[at:])
		feeds := places(text, '\n')
		ends := feeds | places(text, delimiter)
		if l.quote != 0 {
			ends, odd = quoting.outside(text, l.quote, ends, feeds)
			ends &= odd&-odd - 1
		}
		had, count := len(starts), bits.OnesCount64(ends)
		starts = slices.Grow(starts, block)
		// Four at a time, needed or not, since the processor cannot foresee the count.
		for i, after := had, uint32(at+1); ends != 0; i += 4 {
			next := (*[4]uint32)(starts[i : i+4])
			next[0], ends = after+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			next[1], ends = after+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			next[2], ends = after+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			next[3], ends = after+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
		}
		starts = starts[:had+count]
	}
	l.starts = starts
}

// quoting is what one block tells the next, each in its lowest bit.
type quoting struct{ inside, inField, closed uint64 }

// outside returns the ends that are not between quotes, and the places that only Next can make sense of.
func (q *quoting) outside(text *[block]byte, quote byte, ends, feeds uint64) (_, odd uint64) {
	quotes := places(text, quote)
	inside := quotes
	for shift := 1; shift < block; shift *= 2 {
		inside ^= inside << shift
	}
	inside ^= -q.inside
	ends &^= inside
	opening, closing := quotes&inside, quotes&^inside
	odd = feeds&inside | opening&(^ends<<1|q.inField) | (closing<<1|q.closed)&^(ends|places(text, '\r'))
	*q = quoting{inside >> 63, ^ends >> 63, closing >> 63}
	return ends, odd
}

// places has a bit for each byte that is c.
func places(text *[block]byte, c byte) uint64 {
	pattern := 0x0101010101010101 * uint64(c)
	word := func(at int) uint64 {
		return zeros(binary.LittleEndian.Uint64(text[at:])^pattern) * 0x0002040810204081 >> 56 << at
	}
	return word(0) | word(8) | word(16) | word(24) | word(32) | word(40) | word(48) | word(56)
}

// zeros sets the top bit of each byte that is zero.
func zeros(word uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	return ^(word&low + low | word | low)
}
