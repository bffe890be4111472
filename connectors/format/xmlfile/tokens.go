package xmlfile

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/internal/fault"
)

var declaration = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// Tokens reads XML within the limits on a record. It expands no entity that a document defines, and opens nothing that one names.
type Tokens struct {
	decoder *xml.Decoder
	text    io.Reader
	left    int
	// Depth counts the elements that are open.
	Depth int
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
	t := &Tokens{}
	if t.text, err = text.Decode(buffered, encoding); err != nil {
		return nil, err
	}
	t.decoder = xml.NewDecoder((*metered)(t))
	t.decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	t.Renew()
	return t, nil
}

type metered Tokens

func (m *metered) Read(p []byte) (int, error) {
	if m.left < 0 {
		return 0, record.ErrTooLong
	}
	n, err := m.text.Read(p)
	m.left -= n
	return n, err
}

// Renew starts the count of a record's bytes.
func (t *Tokens) Renew() { t.left = record.MaxBytes }

// Line returns the line that has been reached.
func (t *Tokens) Line() int64 {
	line, _ := t.decoder.InputPos()
	return int64(line)
}

// Next returns a token, which is valid until the next call, or io.EOF at the end of a whole document.
func (t *Tokens) Next() (xml.Token, error) {
	token, err := t.decoder.Token()
	switch token.(type) {
	case xml.StartElement:
		if t.Depth++; t.Depth > record.MaxDepth {
			return nil, record.ErrTooDeep
		}
	case xml.EndElement:
		t.Depth--
	}
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return nil, fault.New(fault.Failed, "this is not well-formed XML: %.200s", syntax.Msg).
			Fix("Correct the file or deliver it again. In text, & is written &amp; and < is written &lt;.")
	}
	return token, err
}

// Attribute returns the value of an element's attribute, in any namespace, or "".
func Attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name && attribute.Name.Space != "xmlns" {
			return attribute.Value
		}
	}
	return ""
}
