package jsonfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"outflow/connectors/format/record"
)

var errMore = errors.New("the value goes on beyond the window")

type syntaxError struct{ expected string }

func (e *syntaxError) Error() string { return "this is not valid JSON: " + e.expected }

// parser reads values from a window. Numbers stay text, so none is rounded.
type parser struct {
	data  []byte
	at    int
	final bool

	open    []record.Value // members of the arrays and objects being read
	closed  []record.Value // members of those that are complete
	scratch []byte
	names   map[string]*known
	last    *known // the name that was read last
}

// known is a name that has been met.
type known struct {
	name, written string // the latter from its first quote to its colon
	next          *known // what followed it last time
}

func (p *parser) restart(data []byte, final bool) {
	p.data, p.at, p.final = data, 0, final
	p.open, p.closed, p.scratch = p.open[:0], p.closed[:0], p.scratch[:0]
}

func (p *parser) skipSpace() {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return
		}
	}
}

func (p *parser) ended() error {
	if p.final {
		return &syntaxError{"it ends in the middle of a value"}
	}
	return errMore
}

func (p *parser) expected(what string) error { return &syntaxError{what + " should come here"} }

// peek returns the next byte that is not a space.
func (p *parser) peek() (byte, error) {
	if p.skipSpace(); p.at == len(p.data) {
		return 0, p.ended()
	}
	return p.data[p.at], nil
}

// separator passes the comma before a member, or the closing bracket, and reports which.
func (p *parser) separator(closer byte, started bool) (more bool, err error) {
	c, err := p.peek()
	switch {
	case err != nil:
		return false, err
	case c == closer || c == ',' && started:
		p.at++
		return c != closer, nil
	case started:
		return false, p.expected(fmt.Sprintf("a comma or %c", closer))
	}
	return true, nil
}

// name reads a member's name and the colon after it.
func (p *parser) name() (string, error) {
	if p.skipSpace(); p.last != nil && p.last.next != nil {
		if next, rest := p.last.next, p.data[p.at:]; len(rest) >= len(next.written) && string(rest[:len(next.written)]) == next.written {
			p.last, p.at = next, p.at+len(next.written)
			return next.name, nil
		}
	}
	if c, err := p.peek(); err != nil {
		return "", err
	} else if c != '"' {
		return "", p.expected("a name in double quotes")
	}
	var v record.Value
	start := p.at
	if err := p.text(&v); err != nil {
		return "", err
	}
	if c, err := p.peek(); err != nil {
		return "", err
	} else if c != ':' || v.Kind == record.Broken {
		return "", p.expected("a whole name and a colon")
	}
	p.at++
	met := p.names[string(p.data[start:p.at])]
	if met == nil {
		if len(p.names) >= 4096 || p.at-start > 256 {
			return string(v.Text), nil
		} else if p.names == nil {
			p.names = map[string]*known{}
		}
		met = &known{name: string(v.Text), written: string(p.data[start:p.at])}
		p.names[met.written] = met
	}
	if p.last != nil {
		p.last.next = met
	}
	p.last = met
	return met.name, nil
}

// value reads the next value, and adds it to open.
func (p *parser) value(name string, depth int) error {
	c, err := p.peek()
	if err != nil {
		return err
	} else if len(p.open)+len(p.closed) > record.MaxValues {
		return record.ErrTooMany
	}
	p.open = append(p.open, record.Value{Name: name})
	first := len(p.open)
	switch v := &p.open[first-1]; {
	case c == '"':
		return p.text(v)
	case c != '[' && c != '{':
		return p.literal(v)
	case depth == record.MaxDepth:
		return record.ErrTooDeep
	}
	for p.at++; ; {
		if started := len(p.open) > first; started && p.at < len(p.data) && p.data[p.at] == ',' {
			p.at++
		} else if more, err := p.separator(c+2, started); err != nil {
			return err
		} else if !more {
			break
		}
		if name = ""; c == '{' {
			if name, err = p.name(); err != nil {
				return err
			}
		}
		if err := p.value(name, depth+1); err != nil {
			return err
		}
	}
	v := &p.open[first-1]
	if v.Kind, v.Members = record.List, p.open[first:]; c == '{' {
		v.Kind = record.Object
	}
	if depth > 0 { // the members of the outermost can stay where they are
		start := len(p.closed)
		p.closed, p.open = append(p.closed, v.Members...), p.open[:first]
		v.Members = p.closed[start:]
	}
	return nil
}

func (p *parser) literal(v *record.Value) error {
	rest, size := p.data[p.at:], 0
	for size < len(rest) && rest[size]-'0' <= 9 {
		size++
	}
	digits := size
	for size < len(rest) && (rest[size]-'0' <= 9 || rest[size]|0x20-'a' < 26 || rest[size] == '.' || rest[size] == '-' || rest[size] == '+') {
		size++
	}
	if size == len(rest) && !p.final {
		return errMore
	}
	if v.Kind, v.Text = record.Literal, rest[:size]; digits == 0 || digits < size || rest[0] == '0' {
		switch string(v.Text) {
		case "null":
			v.Kind, v.Text = record.Null, nil
		case "true", "false", "NaN", "Infinity", "-Infinity": // Python writes the last three
		default:
			if !isNumber(v.Text) {
				return p.expected("a value")
			}
		}
	}
	p.at += size
	return nil
}

func isNumber(text []byte) bool {
	take := func(one, other byte) bool {
		taken := len(text) > 0 && (text[0] == one || text[0] == other)
		if taken {
			text = text[1:]
		}
		return taken
	}
	digits := func() bool {
		before := len(text)
		for len(text) > 0 && text[0]-'0' <= 9 {
			text = text[1:]
		}
		return len(text) < before
	}
	take('-', '-')
	if !take('0', '0') && !digits() || take('.', '.') && !digits() {
		return false
	}
	if take('e', 'E') {
		take('+', '-')
		return digits() && len(text) == 0
	}
	return len(text) == 0
}

// skipPlain passes bytes that stand for themselves in a string, eight at a time. It may stop early near the end.
func skipPlain(data []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		if found := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')) &^ word & tops; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	return min(at, len(data))
}

func (p *parser) text(v *record.Value) error {
	start, escaped := p.at+1, false
	for at := skipPlain(p.data, start); at < len(p.data); at = skipPlain(p.data, at+1) {
		switch c := p.data[at]; {
		case c == '"' && escaped:
			p.at = at + 1
			plain, err := p.unescape(p.data[start:at])
			v.Kind, v.Text = plain.Kind, plain.Text
			return err
		case c == '"':
			v.Kind, v.Text, p.at = record.Quoted, p.data[start:at], at+1
			return nil
		case c == '\\':
			at, escaped = at+1, true
		case c < ' ':
			p.at = at
			return p.expected("a closing quote or an escape")
		}
	}
	return p.ended()
}

func (p *parser) unescape(text []byte) (record.Value, error) {
	start := len(p.scratch)
	for {
		plain, rest, more := bytes.Cut(text, []byte{'\\'})
		if p.scratch = append(p.scratch, plain...); !more {
			return record.Value{Kind: record.Quoted, Text: p.scratch[start:]}, nil
		}
		if simple := strings.IndexByte(`"\/bfnrt`, rest[0]); simple >= 0 {
			p.scratch, text = append(p.scratch, "\"\\/\b\f\n\r\t"[simple]), rest[1:]
			continue
		}
		r, ok := codeUnit(text[len(plain):])
		if !ok {
			return record.Value{}, p.expected(`an escape such as \\, \n or \u00e9`)
		}
		if text = rest[5:]; utf16.IsSurrogate(r) {
			low, _ := codeUnit(text)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return record.Value{Kind: record.Broken, Text: []byte(`stands for text with half a character, such as \ud83d alone`)}, nil
			}
			text = text[6:]
		}
		p.scratch = utf8.AppendRune(p.scratch, r)
	}
}

// codeUnit reads an escape of the form \u00e9.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}
