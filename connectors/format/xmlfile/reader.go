// Package xmlfile reads the elements at a path of an XML document as records.
package xmlfile

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"outflow/connectors/format/record"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

const schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

type reader struct {
	tokens   *Tokens
	path     []string // empty for the children of the root
	anchored bool
	trim     bool
	open     []string
	name     string // of the first record
	stray    string // the path of an element that is where a record could be
	line     int64
	values   int
}

// Open starts on a file.
func Open(r io.Reader, settings spec.Read) (*record.Source, error) {
	tokens, err := NewTokens(r, settings.Encoding)
	if err != nil {
		return nil, err
	}
	path := strings.FieldsFunc(settings.Record, func(r rune) bool { return r == '/' })
	for i, name := range path {
		path[i] = name[strings.IndexByte(name, ':')+1:]
	}
	anchored := strings.HasPrefix(settings.Record, "/") && !strings.HasPrefix(settings.Record, "//")
	return &record.Source{Reader: &reader{tokens: tokens, path: path, anchored: anchored, trim: settings.Trim}, Unit: "line", Markup: true}, nil
}

func (r *reader) Line() int64 { return r.line }

func (r *reader) Next() ([]record.Value, error) {
	for {
		r.tokens.Renew()
		r.line = r.tokens.Line()
		token, err := r.tokens.Next()
		if errors.Is(err, io.EOF) && r.name == "" && r.stray != "" {
			return nil, fault.New(fault.Failed, "no element is at %s, but there is %s", strings.Join(r.path, "/"), r.stray).Fix("Correct `read.record`.")
		} else if err != nil {
			r.line = r.tokens.Line()
			return nil, err
		}
		switch token := token.(type) {
		case xml.CharData:
			if len(r.open) == 0 && len(bytes.TrimSpace(token)) > 0 {
				return nil, fault.New(fault.Failed, "this is not XML: there is text outside the root element").Fix("Check `read.format`.")
			}
		case xml.EndElement:
			r.open = r.open[:len(r.open)-1]
		case xml.StartElement:
			if r.open = append(r.open, token.Name.Local); r.atRecord() {
				r.open = r.open[:len(r.open)-1]
				return r.record(token)
			}
			r.noteStray()
		}
	}
}

func (r *reader) atRecord() bool {
	if len(r.path) == 0 {
		return len(r.open) == 2
	}
	return r.endsWith(r.open, r.path)
}

func (r *reader) endsWith(open, path []string) bool {
	above := len(open) - len(path)
	return above >= 0 && (above == 0 || !r.anchored) && slices.EqualFunc(open[above:], path, strings.EqualFold)
}

// noteStray remembers that the document is not just the empty elements that would hold the records.
func (r *reader) noteStray() {
	if r.name != "" || r.stray != "" || len(r.path) == 0 || len(r.open) == 1 {
		return
	}
	for length := 1; length < len(r.path); length++ {
		if r.endsWith(r.open, r.path[:length]) {
			return
		}
	}
	r.stray = strings.Join(r.open, "/")
}

func (r *reader) record(start xml.StartElement) ([]record.Value, error) {
	if r.name == "" {
		r.name = start.Name.Local
	} else if len(r.path) == 0 && !strings.EqualFold(r.name, start.Name.Local) {
		return nil, fault.New(fault.Failed, "the root element holds both <%s> and <%s>", r.name, start.Name.Local).
			Fix("Say which elements are the rows with `read.record`, such as orders/order.")
	}
	r.values = 0
	v, err := r.element(start)
	switch {
	case err != nil:
		r.line = r.tokens.Line()
		return nil, err
	case v.Kind == record.Object || len(bytes.TrimSpace(v.Text)) == 0:
		return v.Members, nil
	}
	v.Name = record.Content
	return []record.Value{v}, nil
}

// element reads up to the end of an element that has just started.
func (r *reader) element(start xml.StartElement) (record.Value, error) {
	v := record.Value{Kind: record.Quoted, Name: start.Name.Local}
	var children []record.Value
	if r.values += 1 + len(start.Attr); r.values > record.MaxValues {
		return v, record.ErrTooMany
	}
	for depth := r.tokens.Depth; r.tokens.Depth >= depth; {
		token, err := r.tokens.Next()
		if err != nil {
			return v, err
		}
		switch token := token.(type) {
		case xml.CharData:
			v.Text = append(v.Text, token...)
		case xml.StartElement:
			child, err := r.element(token)
			if err != nil {
				return v, err
			}
			children = append(children, child)
		}
	}
	if r.trim || len(children) > 0 || onOwnLines(v.Text) {
		v.Text = bytes.TrimSpace(v.Text)
	}
	children, places := gather(children)
	for _, attribute := range start.Attr {
		name := attribute.Name.Local
		switch space := attribute.Name.Space; {
		case space == "xmlns" || space == "" && name == "xmlns":
		case space == schemaInstance && name != "type":
			if name == "nil" && (attribute.Value == "true" || attribute.Value == "1") {
				v.Kind = record.Null
			}
		case space == schemaInstance && len(children) == 0:
		default:
			if _, taken := places[name]; taken || name == record.Content && len(v.Text) > 0 {
				name = "@" + name
			}
			v.Members = append(v.Members, record.Value{Kind: record.Quoted, Name: name, Text: []byte(attribute.Value)})
		}
	}
	if v.Members = append(v.Members, children...); len(v.Members) > 0 {
		if len(bytes.TrimSpace(v.Text)) > 0 {
			v.Members = append(v.Members, record.Value{Kind: record.Quoted, Name: record.Content, Text: v.Text})
		}
		v.Kind, v.Text = record.Object, nil
	}
	return v, nil
}

// onOwnLines reports whether text was set between its tags by a program that indents.
func onOwnLines(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\n")) && bytes.HasSuffix(bytes.TrimRight(text, " \t"), []byte("\n"))
}

// gather makes one list of the children that share a name, and returns the place of each name.
func gather(children []record.Value) ([]record.Value, map[string]int) {
	if len(children) == 0 {
		return nil, nil
	}
	places, gathered := make(map[string]int, min(len(children), 64)), children[:0]
	for _, child := range children {
		place, repeated := places[child.Name]
		if !repeated {
			places[child.Name], gathered = len(gathered), append(gathered, child)
			continue
		}
		list := &gathered[place]
		if list.Kind != record.List {
			*list = record.Value{Kind: record.List, Name: child.Name, Members: []record.Value{*list}}
		}
		list.Members = append(list.Members, child)
	}
	return gathered, places
}
