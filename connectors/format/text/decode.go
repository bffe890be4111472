// Package text turns a file's bytes into UTF-8, and holds it for parsers a window at a time.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// Decode returns the text of r, in the encoding that its byte order mark or else the name says; "" is UTF-8.
// The reader fails at the first bytes that do not fit, after yielding all that precede them.
func Decode(r io.Reader, name string) (io.Reader, error) {
	name = cmp.Or(name, "UTF-8")
	named, err := spec.TextEncoding(name)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(r, 32<<10)
	head, err := buffered.Peek(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if Wide(head) {
		name = "UTF-16"
	} else if rest, marked := bytes.CutPrefix(head, []byte("\ufeff")); marked || named == unicode.UTF8 {
		_, _ = buffered.Discard(len(head) - len(rest)) // they were peeked
		return UTF8(buffered), nil
	}
	return &checked{r: transform.NewReader(buffered, unicode.BOMOverride(named.NewDecoder())), name: name, decoded: true}, nil
}

// Wide reports whether a file starts with the byte order mark of UTF-16.
func Wide(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
}

// UTF8 is Decode for text that needs only to be checked.
func UTF8(r io.Reader) io.Reader { return &checked{r: r, name: "UTF-8"} }

// checked yields whole, valid characters. It needs room for one in every call.
type checked struct {
	r       io.Reader
	name    string
	decoded bool   // by a decoder, which writes U+FFFD for what does not fit
	held    []byte // the start of a character
	err     error
}

func (c *checked) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	if len(p) < utf8.UTFMax {
		return 0, io.ErrShortBuffer
	}
	n := copy(p, c.held)
	more, err := c.r.Read(p[n:])
	n, c.err, c.held = n+more, err, c.held[:0]
	for back := 1; err != io.EOF && back < utf8.UTFMax && back <= n; back++ {
		if utf8.RuneStart(p[n-back]) {
			if !utf8.FullRune(p[n-back : n]) {
				c.held, n = append(c.held, p[n-back:n]...), n-back
			}
			break
		}
	}
	if utf8.Valid(p[:n]) && (!c.decoded || !bytes.ContainsRune(p[:n], utf8.RuneError)) {
		return n, c.err
	}
	c.err = fault.New(fault.Failed, "the bytes here are not %s text", c.name).
		Fix("Set `read.encoding` to the file's encoding, such as windows-1252 for a file from Excel in western Europe or America.")
	for at := 0; ; {
		r, size := utf8.DecodeRune(p[at:n])
		if r == utf8.RuneError && (size <= 1 || c.decoded) {
			return at, c.err
		}
		at += size
	}
}
