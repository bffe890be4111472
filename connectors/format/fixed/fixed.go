// Package fixed divides lines of fixed width into fields.
package fixed

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"outflow/connectors/format/grid"
	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/protocol/spec"
)

type span struct{ start, end int }

type reader struct {
	window   *text.Window
	settings spec.Read
	spans    []span
	width    int
	header   bool // it is still to come
	line     int64
	offsets  []int // of each character of a line after its ASCII prefix
	fields   []record.Value
}

// Open starts on a file. It returns io.EOF if there are no rows.
func Open(window *text.Window, settings spec.Read) (*record.Source, error) {
	if settings.SkipRows != nil {
		if err := window.SkipLines(*settings.SkipRows); err != nil {
			return nil, err
		}
	}
	r := &reader{window: window, settings: settings, header: settings.Header != nil && *settings.Header}
	settings.Names = nil
	at := 0
	for _, field := range settings.Fields {
		if field.Start > 0 {
			at = field.Start - 1
		}
		r.spans, settings.Names = append(r.spans, span{at, at + field.Width}), append(settings.Names, field.Name)
		at += field.Width
		r.width = max(r.width, at)
	}
	_, source, err := grid.Open(r, grid.Options{Settings: settings,
		Overflow: "Text follows the last field: check `read.fields` and `read.encoding`, or set `read.ignore_extra_columns: true`."})
	return source, err
}

func (r *reader) Line() int64 { return r.line }

// Next leaves out the fields that the line does not reach, and adds one for any text after the last.
func (r *reader) Next() ([]record.Value, error) {
	line, err := r.nextLine()
	if err != nil {
		return nil, err
	}
	plain := asciiPrefix(line)
	r.offsets = slices.Grow(r.offsets[:0], min(len(line), r.width+1))
	for offset := plain; offset < len(line) && plain+len(r.offsets) <= r.width; offset++ {
		if utf8.RuneStart(line[offset]) { // the text is valid
			r.offsets = append(r.offsets, offset)
		}
	}
	length := plain + len(r.offsets) // or more, which matters to no field
	offset := func(character int) int {
		if character >= length {
			return len(line)
		} else if character > plain {
			return r.offsets[character-plain]
		}
		return character
	}
	r.fields = slices.Grow(r.fields[:0], len(r.spans))[:len(r.spans)]
	for i, s := range r.spans {
		if s.start >= length && !r.settings.PadShortRows {
			r.fields = r.fields[:i]
			break
		}
		r.fields[i].Kind, r.fields[i].Text = record.Bare, trim(line[offset(s.start):offset(s.end)])
	}
	if rest := bytes.TrimSpace(line[offset(r.width):]); len(rest) > 0 && !r.settings.IgnoreExtraColumns || len(r.fields) == 0 {
		r.fields = append(r.fields, record.Value{Kind: record.Bare, Text: bytes.TrimSpace(line[offset(r.width*min(len(r.fields), 1)):])})
	}
	return r.fields, nil
}

// asciiPrefix returns the length of a start of the line that is ASCII.
func asciiPrefix(line []byte) (size int) {
	for size+8 <= len(line) && binary.LittleEndian.Uint64(line[size:])&0x8080808080808080 == 0 {
		size += 8
	}
	return size
}

func trim(field []byte) []byte {
	for len(field) > 0 && field[len(field)-1] == ' ' {
		field = field[:len(field)-1]
	}
	for len(field) > 0 && field[0] == ' ' {
		field = field[1:]
	}
	return field
}

func (r *reader) nextLine() ([]byte, error) {
	for {
		r.line = r.window.Lines + 1
		line, err := r.window.Line()
		switch comment := r.settings.Comment; {
		case err != nil:
			return nil, err
		case comment != "" && bytes.HasPrefix(line, []byte(comment)), string(line) == "\x1a":
		case r.header:
			r.header = len(bytes.TrimSpace(line)) == 0
		default:
			return line, nil
		}
	}
}
