package xmlfile

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/internal/fault"
)

var declaration = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// Kind is a sort of token.
type Kind uint8

// The kinds. An element without content has both a Start and an End.
const (
	Other Kind = iota // a comment, a declaration or an instruction
	Start
	End
	Text
)

// Name is that of an element or an attribute.
type Name struct{ Prefix, Local, whole string }

// Attr is an attribute.
type Attr struct {
	*Name
	Value []byte
}

// Tokens reads XML within the limits on a record. It expands no entity that a document defines, and opens nothing that one names.
// It takes plain tags and text itself, and leaves each other token, and so each error in one, to encoding/xml.
type Tokens struct {
	// The token in hand, which is valid until the next.
	Kind  Kind
	Name  *Name
	Attrs []Attr
	Text  []byte
	// Depth counts the elements that are open.
	Depth int

	window   *text.Window
	at       int   // in its Data
	passed   int64 // the bytes before its Data
	limit    int64 // where the record in hand must end
	open     []*Name
	closing  bool // the element in hand has no content
	spaces   map[string]string
	shadowed []binding
	names    [256]*Name // the last of each hash
	scratch  []byte
}

// binding is what a prefix stood for outside the element at a depth.
type binding struct {
	prefix, space string
	depth         int
}

// NewTokens starts on a document. Its encoding is that of its byte order mark, or the one given, or the one it declares.
func NewTokens(r io.Reader, encoding string) (*Tokens, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(200)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
	if m := declaration.FindSubmatch(head); m != nil && encoding == "" && !strings.EqualFold(string(m[1]), "utf-16") {
		encoding = string(m[1])
	}
	decoded, err := text.Decode(buffered, encoding)
	if err != nil {
		return nil, err
	}
	return &Tokens{window: text.NewWindow(decoded), limit: record.MaxBytes}, nil
}

// Close ends the use of all tokens.
func (t *Tokens) Close() { t.window.Close() }

func (t *Tokens) offset() int64 { return t.passed + int64(t.at) }

// Renew starts the count of a record's bytes.
func (t *Tokens) Renew() { t.limit = t.offset() + record.MaxBytes }

// Line returns the line that has been reached.
func (t *Tokens) Line() int64 {
	w := t.window
	w.Lines += int64(bytes.Count(w.Data[:t.at], []byte{'\n'}))
	w.Data, t.passed, t.at = w.Data[t.at:], t.offset(), 0
	return w.Lines + 1
}

// Next moves to the next token. It returns io.EOF at the end of a whole document.
func (t *Tokens) Next() error {
	switch {
	case t.closing:
		t.Kind, t.closing = End, false
	case !t.plain():
		if err := t.unusual(); err != nil {
			return err
		}
	}
	if t.offset() > t.limit {
		return record.ErrTooLong
	}
	switch t.Kind {
	case Start:
		if t.open, t.Depth = append(t.open, t.Name), t.Depth+1; t.Depth > record.MaxDepth {
			return record.ErrTooDeep
		}
		for i := range t.Attrs {
			if a := &t.Attrs[i]; a.Prefix == "xmlns" {
				t.bind(a.Local, string(a.Value))
			}
		}
	case End:
		t.open, t.Depth = t.open[:t.Depth-1], t.Depth-1
		for last := len(t.shadowed) - 1; last >= 0 && t.shadowed[last].depth > t.Depth; last-- {
			if b := t.shadowed[last]; b.space == "" {
				delete(t.spaces, b.prefix)
			} else {
				t.spaces[b.prefix] = b.space
			}
			t.shadowed = t.shadowed[:last]
		}
	}
	return nil
}

func (t *Tokens) bind(prefix, space string) {
	if t.spaces == nil {
		t.spaces = map[string]string{}
	}
	t.shadowed = append(t.shadowed, binding{prefix, t.spaces[prefix], t.Depth})
	t.spaces[prefix] = space
}

// unusual has the library read one token.
func (t *Tokens) unusual() error {
	t.Line()
	decoder := xml.NewDecoder((*feed)(t))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	token, err := decoder.RawToken()
	t.at, t.Kind = int(decoder.InputOffset()), Other
	switch token := token.(type) {
	case xml.CharData:
		t.Kind, t.Text = Text, token
	case xml.StartElement:
		t.Kind, t.Name, t.Attrs, t.closing = Start, nameOf(token.Name), t.Attrs[:0], t.window.Data[t.at-2] == '/'
		for _, attribute := range token.Attr {
			t.Attrs = append(t.Attrs, Attr{nameOf(attribute.Name), []byte(attribute.Value)})
		}
	case xml.EndElement:
		if t.Kind, t.Name = End, nameOf(token.Name); t.Depth == 0 {
			return malformed(fmt.Sprintf("unexpected end element </%s>", t.Name.whole))
		} else if open := t.open[t.Depth-1].whole; open != t.Name.whole {
			return malformed(fmt.Sprintf("element <%s> closed by </%s>", open, t.Name.whole))
		}
	}
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return malformed(syntax.Msg)
	} else if err == io.EOF && t.Depth > 0 { //nolint:errorlint // one that wraps it is a failure
		return malformed("unexpected EOF")
	}
	return err
}

func malformed(reason string) error {
	return fault.New(fault.Failed, "this is not well-formed XML: %.200s", reason).
		Fix("Correct the file or deliver it again. In text, & is written &amp; and < is written &lt;.")
}

func nameOf(name xml.Name) *Name {
	if name.Space == "" {
		return &Name{Local: name.Local, whole: name.Local}
	}
	return &Name{name.Space, name.Local, name.Space + ":" + name.Local}
}

// feed gives the library the window a byte at a time, so that it takes no more than one token.
type feed Tokens

func (f *feed) ReadByte() (byte, error) {
	for f.at == len(f.window.Data) {
		if f.window.Final() {
			return 0, io.EOF
		} else if err := f.window.Fill(); err != nil {
			return 0, err
		}
	}
	f.at++
	return f.window.Data[f.at-1], nil
}

func (*feed) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Attribute returns the value of an attribute, in any namespace, of the element that has just started, or "".
func (t *Tokens) Attribute(name string) string {
	for _, attribute := range t.Attrs {
		if attribute.Local == name && attribute.Prefix != "xmlns" {
			return string(attribute.Value)
		}
	}
	return ""
}
