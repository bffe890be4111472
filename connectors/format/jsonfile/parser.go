package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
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

	root    record.Value
	open    []record.Value // members of the arrays and objects being read
	closed  []record.Value // members of those that are complete
	scratch []byte
	names   map[string]string
}

func (p *parser) restart(data []byte, final bool) {
	p.data, p.at, p.final = data, 0, final
	p.open, p.closed, p.scratch = p.open[:0], p.closed[:0], p.scratch[:0]
}

func (p *parser) skipSpace() {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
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
	if c, err := p.peek(); err != nil {
		return "", err
	} else if c != '"' {
		return "", p.expected("a name in double quotes")
	}
	v, err := p.text()
	if err != nil {
		return "", err
	}
	if c, err := p.peek(); err != nil {
		return "", err
	} else if c != ':' || v.Kind == record.Broken {
		return "", p.expected("a whole name and a colon")
	}
	p.at++
	name, known := p.names[string(v.Text)]
	if !known {
		if name = string(v.Text); p.names == nil {
			p.names = map[string]string{}
		}
		if len(p.names) < 4096 && len(name) < 256 {
			p.names[name] = name
		}
	}
	return name, nil
}

func (p *parser) value(depth int) (record.Value, error) {
	c, err := p.peek()
	switch {
	case err != nil:
		return record.Value{}, err
	case c == '"':
		return p.text()
	case c != '[' && c != '{':
		return p.literal()
	case depth == record.MaxDepth:
		return record.Value{}, record.ErrTooDeep
	}
	v, first := record.Value{Kind: record.List}, len(p.open)
	if p.at++; c == '{' {
		v.Kind = record.Object
	}
	for {
		if more, err := p.separator(c+2, len(p.open) > first); err != nil {
			return v, err
		} else if !more {
			break
		}
		var name string
		if c == '{' {
			if name, err = p.name(); err != nil {
				return v, err
			}
		}
		member, err := p.value(depth + 1)
		if err != nil {
			return v, err
		}
		if member.Name = name; len(p.open)+len(p.closed) >= record.MaxValues {
			return v, record.ErrTooMany
		}
		p.open = append(p.open, member)
	}
	start := len(p.closed)
	p.closed, p.open = append(p.closed, p.open[first:]...), p.open[:first]
	v.Members = p.closed[start:]
	return v, nil
}

func (p *parser) literal() (record.Value, error) {
	end := p.at
	for end < len(p.data) && (p.data[end]|0x20-'a' < 26 || p.data[end]-'0' <= 9 || strings.IndexByte("+-.", p.data[end]) >= 0) {
		end++
	}
	if end == len(p.data) && !p.final {
		return record.Value{}, errMore
	}
	v := record.Value{Kind: record.Literal, Text: p.data[p.at:end]}
	switch string(v.Text) {
	case "null":
		v = record.Value{}
	case "true", "false", "NaN", "Infinity", "-Infinity": // Python writes the last three
	default:
		if !isNumber(v.Text) {
			return v, p.expected("a value")
		}
	}
	p.at = end
	return v, nil
}

func isNumber(text []byte) bool {
	take := func(choices string) bool {
		taken := len(text) > 0 && strings.IndexByte(choices, text[0]) >= 0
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
	take("-")
	if !take("0") && !digits() || take(".") && !digits() {
		return false
	}
	if take("eE") {
		take("+-")
		return digits() && len(text) == 0
	}
	return len(text) == 0
}

func (p *parser) text() (record.Value, error) {
	start, escaped := p.at+1, false
	for at := start; at < len(p.data); at++ {
		switch c := p.data[at]; {
		case c == '"' && escaped:
			p.at = at + 1
			return p.unescape(p.data[start:at])
		case c == '"':
			p.at = at + 1
			return record.Value{Kind: record.Quoted, Text: p.data[start:at]}, nil
		case c == '\\':
			at, escaped = at+1, true
		case c < ' ':
			p.at = at
			return record.Value{}, p.expected("a closing quote or an escape")
		}
	}
	return record.Value{}, p.ended()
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
