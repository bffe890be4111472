package xmlfile

import (
	"bytes"
	"strings"
)

// The classes of a byte.
const (
	inText     = 1 << iota // it stands for itself in text and in values
	inName                 // it is ASCII, and may follow the start of a name
	startsName             // nor is it a colon, a digit, a point or a hyphen
	blank
)

var classes = func() (classes [256]uint8) {
	for i := range classes {
		c := byte(i)
		// 0xEF starts the two characters beyond ASCII that UTF-8 has and XML forbids.
		if c >= ' ' && strings.IndexByte("<>&\xef", c) < 0 || c == '\t' || c == '\n' {
			classes[c] |= inText
		}
		switch {
		case c|0x20-'a' < 26 || c == '_':
			classes[c] |= inName | startsName
		case c-'0' <= 9 || c == '.' || c == '-' || c == ':':
			classes[c] |= inName
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			classes[c] |= blank
		}
	}
	return classes
}()

func span(data []byte, at int, class uint8) int {
	for at < len(data) && classes[data[at]]&class != 0 {
		at++
	}
	return at
}

// plain takes the next token if it is all in the window, and is text without references or a tag with ASCII names.
func (t *Tokens) plain() bool {
	data, at := t.window.Data, t.at
	switch {
	case at+2 >= len(data):
		return false
	case data[at] != '<':
		return t.plainText(data)
	case data[at+1] != '/':
		return t.plainStart(data)
	case t.Depth == 0:
		return false
	}
	name := t.open[t.Depth-1]
	end := at + 2 + len(name.whole)
	if end >= len(data) || data[end] != '>' || string(data[at+2:end]) != name.whole {
		return false
	}
	t.Kind, t.Name, t.at = End, name, end+1
	return true
}

func (t *Tokens) plainText(data []byte) bool {
	end := span(data, t.at, inText)
	if t.Text = data[t.at:end]; end < len(data) && data[end] == '\r' {
		t.scratch = append(t.scratch[:0], t.Text...)
		for bytes.HasPrefix(data[end:], []byte("\r\n")) {
			start := end + 1
			end = span(data, start, inText)
			t.scratch = append(t.scratch, data[start:end]...)
		}
		t.Text = t.scratch
	}
	if end == len(data) || data[end] != '<' {
		return false
	}
	t.Kind, t.at = Text, end
	return true
}

func (t *Tokens) plainStart(data []byte) bool {
	name, at := t.plainName(data, t.at+1)
	for t.Attrs = t.Attrs[:0]; name != nil; {
		if at = span(data, at, blank); at+1 >= len(data) {
			break
		}
		if empty := data[at] == '/'; data[at] == '>' || empty && data[at+1] == '>' {
			if t.Kind, t.Name, t.closing, t.at = Start, name, empty, at+1; empty {
				t.at++
			}
			return true
		}
		attribute, equals := t.plainName(data, at)
		if attribute == nil || equals+1 >= len(data) || data[equals] != '=' || data[equals+1] != '"' && data[equals+1] != '\'' {
			break
		}
		quote, end := data[equals+1], equals+2
		for end < len(data) && data[end] != quote && classes[data[end]]&inText != 0 {
			end++
		}
		if end == len(data) || data[end] != quote {
			break
		}
		t.Attrs, at = append(t.Attrs, Attr{attribute, data[equals+2 : end]}), end+1
	}
	return false
}

// plainName returns nil unless a name starts here, with at most one colon inside it. What follows it is for the caller to check.
func (t *Tokens) plainName(data []byte, start int) (name *Name, end int) {
	if classes[data[start]]&startsName == 0 {
		return nil, 0
	}
	hash := uint32(0)
	for end = start; end < len(data) && classes[data[end]]&inName != 0; end++ {
		hash = hash*33 + uint32(data[end])
	}
	slot := &t.names[hash*2654435761>>24]
	if *slot != nil && (*slot).whole == string(data[start:end]) {
		return *slot, end
	}
	whole := string(data[start:end])
	prefix, local, prefixed := strings.Cut(whole, ":")
	if !prefixed {
		prefix, local = "", whole
	} else if local == "" || strings.Contains(local, ":") {
		return nil, 0
	}
	if name = (&Name{prefix, local, whole}); len(whole) < 256 {
		*slot = name
	}
	return name, end
}
