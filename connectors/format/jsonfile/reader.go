// Package jsonfile reads the objects of a JSON array, of JSON Lines, or at a path inside a document.
package jsonfile

import (
	"errors"
	"io"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/internal/fault"
)

// frame is an array or object that leads to records.
type frame struct {
	closer  byte
	matched int // how much of the path leads to it
	started bool
}

type reader struct {
	parser
	window *text.Window
	path   []string
	lines  bool // each record has a line of its own, so reading can go on after a bad one
	frames []frame
	line   int64
	// A file in which the path leads nowhere is an error, unless it is empty.
	began, found bool
}

// Open starts on a file. The path's names are set apart by slashes or, if there are none, by dots.
func Open(window *text.Window, path string, lines bool) *record.Source {
	separator := '/'
	if !strings.Contains(path, "/") {
		separator, path = '.', strings.TrimPrefix(path, "$.")
	}
	names := strings.FieldsFunc(path, func(r rune) bool { return r == separator })
	return &record.Source{Reader: &reader{window: window, path: names, lines: lines}, Unit: "line"}
}

func (r *reader) Line() int64 { return r.line }

func (r *reader) Next() ([]record.Value, error) {
	w := r.window
	for {
		r.restart(w.Data, w.Final())
		if r.skipSpace(); r.at > 0 && (r.at < len(r.data) || r.data[r.at-1] != '\r') {
			r.consume(r.at)
			r.restart(w.Data, w.Final())
		}
		start, v, err := r.step()
		r.line = w.Lines + 1 + text.CountLines(w.Data[:start])
		syntax, malformed := errors.AsType[*syntaxError](err)
		switch {
		case errors.Is(err, errMore):
			if err = w.Fill(); err == nil {
				continue
			}
			if !errors.Is(err, record.ErrTooLong) {
				r.line = w.Lines + 1 + text.CountLines(w.Data)
			}
			return nil, err
		case malformed && r.lines && len(r.frames) == 0:
			return nil, r.skipLine(start, syntax)
		case malformed:
			r.line = w.Lines + 1 + text.CountLines(w.Data[:r.at])
			return nil, fault.New(fault.Failed, "%w", err).Fix("Correct the file or deliver it again. JSON has no comments, single quotes or trailing commas.")
		case err != nil:
			return nil, err
		}
		r.consume(r.at)
		if v != nil && v.Kind == record.Object {
			return v.Members, nil
		} else if v != nil {
			return nil, &record.BadRow{Reason: "the record is not a JSON object", Remedy: "Check `read.record`.", Fields: []record.Value{*v}}
		}
	}
}

func (r *reader) consume(size int) {
	r.window.Lines += text.CountLines(r.window.Data[:size])
	r.window.Data = r.window.Data[size:]
}

func (r *reader) skipLine(start int, cause error) error {
	r.consume(start)
	line, err := r.window.Line()
	if err != nil {
		return err
	}
	return &record.BadRow{Reason: cause.Error(), Remedy: "Correct the line.", Fields: []record.Value{{Kind: record.Quoted, Text: line}}}
}

// step passes one record, which it returns with its start, or one thing between records.
// It changes the frames only if it succeeds.
func (r *reader) step() (start int, v *record.Value, err error) {
	if len(r.frames) == 0 {
		if r.skipSpace(); r.at < len(r.data) || !r.final {
			r.began = r.began || r.at < len(r.data)
			return r.enter(0, false)
		}
		if r.began && !r.found {
			return 0, nil, fault.New(fault.Failed, "there is nothing at %s", strings.Join(r.path, "/")).Fix("Correct `read.record`.")
		}
		return 0, nil, io.EOF
	}
	depth := len(r.frames) - 1
	top := r.frames[depth]
	if more, err := r.separator(top.closer, top.started); err != nil {
		return 0, nil, err
	} else if !more {
		r.frames, r.found = r.frames[:depth], r.found || top.closer == ']' && !top.started
		return 0, nil, nil
	}
	matched := top.matched
	if top.closer == '}' {
		name, err := r.name()
		if err != nil {
			return 0, nil, err
		}
		if matched++; record.Key(name) != record.Key(r.path[top.matched]) {
			matched = -1
		}
	}
	if start, v, err = r.enter(matched, top.closer == ']'); err == nil {
		r.frames[depth].started = true
	}
	return start, v, err
}

// enter passes or opens a value to which that much of the path leads; -1 if it is off the path.
func (r *reader) enter(matched int, inArray bool) (start int, v *record.Value, err error) {
	c, err := r.peek()
	if err != nil {
		return 0, nil, err
	}
	start, arrived := r.at, matched == len(r.path)
	r.found = r.found || arrived
	if matched >= 0 && (c == '[' && (!arrived || !inArray) || c == '{' && !arrived) {
		if len(r.frames) == record.MaxDepth {
			return start, nil, record.ErrTooDeep
		}
		r.frames, r.at = append(r.frames, frame{closer: c + 2, matched: matched}), r.at+1
		return start, nil, nil
	}
	if err = r.value("", 0); err != nil || !arrived || r.open[0].Kind == record.Null && !inArray && matched > 0 {
		return start, nil, err
	}
	return start, &r.open[0], nil
}
