package parquetfile

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"outflow/connectors/format/record"
	"outflow/protocol/batch"
)

// block is values, with the form that they take in a batch.Column of their own type.
type block struct {
	values
	judged, fits bool // whether all have such a form
	landed       values
	converted    batch.Column
	longest      int
}

func (b *block) read(c *column, encoding format.Encoding, data []byte, count int) error {
	b.judged = false
	return b.decode(c.scratch, c.layout, encoding, data, count)
}

func (b *block) judge(n *node, text *[]byte) {
	b.judged, b.landed, b.longest = true, b.values, 0
	switch {
	case n.same:
		b.fits = true
	case n.of.Kind == batch.Decimal && !n.of.Wide():
		b.fits = b.narrow(n.of)
	default:
		b.fits = b.convert(n, text)
	}
	for i := 1; i < len(b.landed.starts); i++ {
		b.longest = max(b.longest, int(b.landed.starts[i]-b.landed.starts[i-1]))
	}
	if n.same && n.of.Kind == batch.Text && b.count > 0 {
		b.fits = b.valid()
	}
}

// valid reports whether all values are UTF-8. Short ones can be checked at once, since the lengths between them are ASCII.
func (b *block) valid() bool {
	if b.prefix > 0 && b.longest < utf8.RuneSelf {
		return utf8.Valid(b.bytes[:b.starts[b.count]])
	}
	for i := range b.count {
		if _, value := b.at(i); !utf8.Valid(value) {
			return false
		}
	}
	return true
}

// narrow lands decimals of up to 18 digits.
func (b *block) narrow(of batch.Type) bool {
	if len(b.starts) > 0 {
		numbers := slices.Grow(b.converted.Numbers[:0], b.count)
		for i := range b.count {
			_, bytes := b.at(i)
			number, ok := record.Unscaled(bytes)
			if numbers = append(numbers, number); !ok {
				return false
			}
		}
		b.converted.Numbers, b.landed = numbers, values{numbers: numbers}
	}
	limit := int64(1)
	for range of.Precision {
		limit *= 10
	}
	return len(b.landed.numbers) == 0 || slices.Max(b.landed.numbers) < limit && slices.Min(b.landed.numbers) > -limit
}

func (b *block) convert(n *node, text *[]byte) bool {
	c, starts := &b.converted, []uint32{0}
	c.Type = n.of
	c.Rewind(batch.Mark{})
	for i := range b.count {
		*text = (*text)[:0]
		if v := n.convert(b.at(i)); v.Kind == record.Typed && v.Type.Kind != batch.Text && v.Type.Kind != batch.Binary {
			c.AppendNumber(v.Number)
		} else if c.AppendParsed(v.Text) != nil {
			return false
		}
		if len(c.Bytes) > 0 {
			starts = append(starts, uint32(len(c.Bytes)))
		}
	}
	if b.landed = (values{numbers: c.Numbers}); len(c.Bytes) > 0 {
		b.landed = values{bytes: c.Bytes, starts: starts}
	}
	return true
}

// Run implements record.Columnar.
func (r *Reader) Run() (rows, rowBytes int, err error) {
	defer survive(&err)
	if err := r.enter(); err != nil {
		return 0, 0, err
	}
	rows = int(min(r.left, 1<<30))
	for _, field := range r.wanted {
		if field.convert == nil || field.repeated {
			return 0, 0, nil
		}
		c := &r.columns[field.first]
		if err := c.ready(); err != nil {
			r.count++
			return 0, 0, err
		}
		if !c.from.judged {
			c.from.judge(field, &r.text)
		}
		if !c.from.fits {
			return 0, 0, nil
		}
		rows, rowBytes = min(rows, len(c.definitions)-c.cell+c.left), rowBytes+c.from.longest
	}
	return rows, rowBytes, nil
}

// AppendRun implements record.Columnar.
func (r *Reader) AppendRun(into []batch.Column, places []int, rows int) (size int, err error) {
	defer survive(&err)
	r.count, r.left = r.count+int64(rows), r.left-int64(rows)
	for i, place := range places {
		if place < 0 {
			into[i].States = append(into[i].States, make([]uint8, rows)...)
			continue
		}
		before := len(into[i].Bytes)
		if err := r.columns[r.root.children[place].first].appendTo(&into[i], rows); err != nil {
			return 0, err
		}
		size += len(into[i].Bytes) - before
	}
	return size, nil
}

var allPresent = bytes.Repeat([]byte{batch.Present}, windowCells)

func (c *column) appendTo(to *batch.Column, rows int) error {
	for landed := &c.from.landed; rows > 0; {
		if err := c.ready(); err != nil {
			return err
		}
		states := c.definitions[c.cell:min(c.cell+rows, len(c.definitions))]
		if c.definition == 0 {
			states = allPresent[:len(states)]
		}
		present := bytes.Count(states, allPresent[:1])
		switch numbers := len(landed.starts) == 0; {
		case present == 0:
		case c.indexed && numbers:
			to.Numbers = slices.Grow(to.Numbers, present)[:len(to.Numbers)+present]
			added := to.Numbers[len(to.Numbers)-present:]
			for i, index := range c.indexes[c.index:][:len(added)] {
				added[i] = landed.numbers[index]
			}
		case c.indexed:
			for _, index := range c.indexes[c.index:][:present] {
				to.Bytes = append(to.Bytes, landed.bytes[landed.starts[index]:landed.starts[index+1]]...)
			}
		case numbers:
			to.Numbers = append(to.Numbers, landed.numbers[c.next:][:present]...)
		default:
			to.Bytes = append(to.Bytes, landed.bytes[landed.starts[c.next]:landed.starts[c.next+present]]...)
		}
		to.States, rows = append(to.States, states...), rows-len(states)
		c.cell, c.index, c.next = c.cell+len(states), c.index+present, c.next+present
	}
	return nil
}
