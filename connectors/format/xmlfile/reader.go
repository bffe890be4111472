// Package xmlfile reads the elements at a path of an XML document as records.
package xmlfile

import (
	"bytes"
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

	// The record in hand is built in these.
	pending, text  []byte         // of the elements that are open, and of all that is complete
	parts, members []record.Value // likewise
}

// Open starts on a file.
func Open(tokens *Tokens, settings spec.Read) *record.Source {
	path := strings.FieldsFunc(settings.Record, func(r rune) bool { return r == '/' })
	for i, name := range path {
		path[i] = name[strings.IndexByte(name, ':')+1:]
	}
	anchored := strings.HasPrefix(settings.Record, "/") && !strings.HasPrefix(settings.Record, "//")
	return &record.Source{Reader: &reader{tokens: tokens, path: path, anchored: anchored, trim: settings.Trim}, Unit: "line", Markup: true}
}

func (r *reader) Line() int64 { return r.line }

func (r *reader) Next() ([]record.Value, error) {
	for {
		r.tokens.Renew()
		r.line = r.tokens.Line()
		err := r.tokens.Next()
		if errors.Is(err, io.EOF) && r.name == "" && r.stray != "" {
			return nil, fault.New(fault.Failed, "no element is at %s, but there is %s", strings.Join(r.path, "/"), r.stray).Fix("Correct `read.record`.")
		} else if err != nil {
			r.line = r.tokens.Line()
			return nil, err
		}
		switch token := r.tokens; token.Kind {
		case Text:
			if len(r.open) == 0 && len(bytes.TrimSpace(token.Text)) > 0 {
				return nil, fault.New(fault.Failed, "this is not XML: there is text outside the root element").Fix("Check `read.format`.")
			}
		case End:
			r.open = r.open[:len(r.open)-1]
		case Start:
			if r.open = append(r.open, token.Name.Local); r.atRecord() {
				r.open = r.open[:len(r.open)-1]
				return r.record(token.Name.Local)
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

func (r *reader) record(name string) ([]record.Value, error) {
	if r.name == "" {
		r.name = name
	} else if len(r.path) == 0 && !strings.EqualFold(r.name, name) {
		return nil, fault.New(fault.Failed, "the root element holds both <%s> and <%s>", r.name, name).
			Fix("Say which elements are the rows with `read.record`, such as orders/order.")
	}
	r.values, r.pending, r.text, r.parts, r.members = 0, r.pending[:0], r.text[:0], r.parts[:0], r.members[:0]
	if err := r.element(); err != nil {
		r.line = r.tokens.Line()
		return nil, err
	}
	if v := &r.parts[0]; v.Kind == record.Object || len(bytes.TrimSpace(v.Text)) == 0 {
		return v.Members, nil
	}
	r.parts[0].Name = record.Content
	return r.parts, nil
}

// keep returns a copy that lasts as long as the record.
func (r *reader) keep(text []byte) []byte {
	r.text = append(r.text, text...)
	return r.text[len(r.text)-len(text):]
}

// element reads up to the end of an element that has just started, and adds it to parts.
func (r *reader) element() error {
	t, own, written := r.tokens, len(r.parts), len(r.pending)
	if r.values += 1 + len(t.Attrs); r.values > record.MaxValues {
		return record.ErrTooMany
	}
	r.parts = append(r.parts, record.Value{Kind: record.Quoted, Name: t.Name.Local})
	typed := r.attributes(own)
	first := len(r.parts) // of its children
	for depth := t.Depth; t.Depth >= depth; {
		err := t.Next()
		switch {
		case err != nil:
		case t.Kind == Text:
			r.pending = append(r.pending, t.Text...)
		case t.Kind == Start:
			err = r.element()
		}
		if err != nil {
			return err
		}
	}
	v, attributes, children, text := &r.parts[own], r.parts[own+1:first], r.parts[first:], r.pending[written:]
	if r.trim || len(children) > 0 || onOwnLines(text) {
		text = bytes.TrimSpace(text)
	}
	if len(children) == 0 && typed >= 0 {
		attributes = slices.Delete(attributes, typed, typed+1)
	}
	if v.Text = r.keep(text); len(attributes)+len(children) > 0 {
		r.compose(v, attributes, children)
	}
	r.parts, r.pending = r.parts[:own+1], r.pending[:written]
	return nil
}

// attributes adds those that are data to parts. It returns the place of xsi:type among them, or -1.
func (r *reader) attributes(own int) (typed int) {
	typed = -1
	for _, attribute := range r.tokens.Attrs {
		switch name := attribute.Local; {
		case attribute.Prefix == "xmlns" || attribute.whole == "xmlns":
			continue
		case r.tokens.spaces[attribute.Prefix] != schemaInstance:
		case name == "type":
			typed = len(r.parts) - own - 1
		default:
			if name == "nil" && (string(attribute.Value) == "true" || string(attribute.Value) == "1") {
				r.parts[own].Kind = record.Null
			}
			continue
		}
		r.parts = append(r.parts, record.Value{Kind: record.Quoted, Name: attribute.Local, Text: r.keep(attribute.Value)})
	}
	return typed
}

// compose makes an object of an element with attributes or children.
func (r *reader) compose(v *record.Value, attributes, children []record.Value) {
	children, places := gather(children)
	for i := range attributes {
		if name := attributes[i].Name; find(children, places, name) >= 0 || name == record.Content && len(v.Text) > 0 {
			attributes[i].Name = "@" + name
		}
	}
	start := len(r.members)
	if r.members = append(append(r.members, attributes...), children...); len(bytes.TrimSpace(v.Text)) > 0 {
		r.members = append(r.members, record.Value{Kind: record.Quoted, Name: record.Content, Text: v.Text})
	}
	v.Kind, v.Text, v.Members = record.Object, nil, r.members[start:]
}

// onOwnLines reports whether text was set between its tags by a program that indents.
func onOwnLines(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\n")) && bytes.HasSuffix(bytes.TrimRight(text, " \t"), []byte("\n"))
}

// gather makes one list of the children that share a name. Where there are many, it also returns the place of each name.
func gather(children []record.Value) (gathered []record.Value, places map[string]int) {
	const few = 32
	for i := range children {
		child := &children[i]
		place := find(gathered, places, child.Name)
		if place >= 0 {
			list := &gathered[place]
			if list.Kind != record.List {
				*list = record.Value{Kind: record.List, Name: child.Name, Members: []record.Value{*list}}
			}
			list.Members = append(list.Members, *child)
			continue
		}
		if gathered = children[:len(gathered)+1]; len(gathered) <= i {
			gathered[len(gathered)-1] = *child
		}
		if len(gathered) == few {
			places = make(map[string]int, 2*few)
		}
		for place := len(places); places != nil && place < len(gathered); place++ {
			places[gathered[place].Name] = place
		}
	}
	return gathered, places
}

func find(children []record.Value, places map[string]int, name string) int {
	if place, ok := places[name]; ok {
		return place
	}
	for i := 0; places == nil && i < len(children); i++ {
		if children[i].Name == name {
			return i
		}
	}
	return -1
}
