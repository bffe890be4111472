// Package delimited divides CSV and other delimited text into fields.
package delimited

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/internal/fault"
)

// Dialect is how a file sets its fields apart. Quote and Escape are 0 if there is none.
type Dialect struct {
	Delimiter, Comment []byte
	Quote, Escape      byte
	Trim               bool
}

// After either of these nobody can tell where the row ends, so it cannot be set aside.
var (
	errUnclosed = fault.New(fault.Failed, "a quote opens a field and is never closed").
			Fix("The file may be cut short. If its quotes are plain text, set `read.quote: none`.")
	errAfterQuote = fault.New(fault.Failed, "a quoted field goes on after its closing quote").
			Fix("Double each quote inside a field. Set `read.escape: \\` if the file writes \\\", or `read.quote: none` if its quotes are plain text; or check `read.delimiter`.")
	errMore = errors.New("the record goes on beyond the window")
)

// Scanner is a record.Reader of every line's fields, empty lines included.
type Scanner struct {
	Dialect
	window  *text.Window
	line    int64
	fields  []record.Value
	lines   Lines
	scratch []byte // fields that differ from their bytes in the file
	// For each byte that ends a plain line, how much of the window is left at its next occurrence, or -1.
	// Keeping them saves searching the window again for a byte that the file does not use.
	feed, carriage, quote int
}

// NewScanner returns a scanner that starts at the start of the window's data.
func NewScanner(window *text.Window, dialect Dialect) *Scanner {
	return &Scanner{Dialect: dialect, window: window, feed: -1, carriage: -1, quote: -1}
}

// Line implements record.Reader.
func (s *Scanner) Line() int64 { return s.line }

// Next implements record.Reader.
func (s *Scanner) Next() ([]record.Value, error) {
	w := s.window
	for {
		s.line = w.Lines + 1
		if len(w.Data) == 0 && w.Final() || len(w.Data) == 1 && w.Final() && w.Data[0] == endOfDOSFile {
			return nil, io.EOF
		}
		end := min(s.find('\n', &s.feed), s.find('\r', &s.carriage))
		size, known := w.LineEnd(end)
		err := errMore
		switch {
		case !known:
		case len(s.Comment) > 0 && bytes.HasPrefix(w.Data[:end], s.Comment):
			w.Data = w.Data[end+size:]
			w.Lines++
			continue
		case len(s.Delimiter) == 1 && s.Escape == 0 && !s.Trim && end < record.MaxValues && (s.Quote == 0 || s.find(s.Quote, &s.quote) >= end):
			s.split(w.Data[:end])
			w.Data = w.Data[end+size:]
			w.Lines++
			return s.fields, nil
		default:
			if err = s.parse(); err == nil {
				return s.fields, nil
			}
		}
		if !errors.Is(err, errMore) {
			return nil, err
		}
		if err := w.Fill(); err != nil {
			if !errors.Is(err, record.ErrTooLong) {
				s.line += text.CountLines(w.Data)
			}
			return nil, err
		}
		s.feed, s.carriage, s.quote = -1, -1, -1
	}
}

const endOfDOSFile = 0x1a

// find returns the position of the next c in the window, or the window's length.
func (s *Scanner) find(c byte, left *int) int {
	data := s.window.Data
	if uint(*left) > uint(len(data)) {
		*left = 0
		if at := bytes.IndexByte(data, c); at >= 0 {
			*left = len(data) - at
		}
	}
	return len(data) - *left
}

// split divides a line without quotes, looking at eight bytes at a time.
func (s *Scanner) split(line []byte) {
	delimiter := s.Delimiter[0]
	pattern := 0x0101010101010101 * uint64(delimiter)
	fields, start, at := s.fields[:0], 0, 0
	for ; at+8 <= len(line); at += 8 {
		for found := zeros(binary.LittleEndian.Uint64(line[at:]) ^ pattern); found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)>>3
			fields, start = add(fields, record.Bare, line[start:end]), end+1
		}
	}
	for ; at < len(line); at++ {
		if line[at] == delimiter {
			fields, start = add(fields, record.Bare, line[start:at]), at+1
		}
	}
	s.fields = add(fields, record.Bare, line[start:])
}

// add is append that writes only the parts of a value that a scanner ever sets.
func add(fields []record.Value, kind record.Kind, text []byte) []record.Value {
	n := len(fields)
	if n == cap(fields) {
		fields = append(fields, record.Value{})
	}
	fields = fields[:n+1]
	fields[n].Kind, fields[n].Text = kind, text
	return fields
}

// parse divides any record. It consumes nothing unless it succeeds.
func (s *Scanner) parse() (err error) {
	w := s.window
	s.fields, s.scratch = s.fields[:0], s.scratch[:0]
	for at := 0; len(s.fields) < record.MaxValues; at += len(s.Delimiter) {
		if s.Trim {
			at = s.skipSpaces(at)
		}
		if s.Quote != 0 && at < len(w.Data) && w.Data[at] == s.Quote {
			at, err = s.quoted(at + 1)
		} else {
			at = s.bare(at)
		}
		switch {
		case err != nil:
			return err
		case s.delimiterAt(at):
			continue
		case at < len(w.Data) && w.Data[at] != '\n' && w.Data[at] != '\r':
			if len(w.Data)-at < len(s.Delimiter) && !w.Final() {
				return errMore
			}
			return errAfterQuote
		}
		size, known := w.LineEnd(at)
		if !known {
			return errMore
		}
		if w.Lines++; at > min(s.find('\n', &s.feed), s.find('\r', &s.carriage)) {
			w.Lines += text.CountLines(w.Data[:at])
		}
		w.Data = w.Data[at+size:]
		return nil
	}
	return record.ErrTooMany
}

func (s *Scanner) delimiterAt(at int) bool {
	data := s.window.Data
	return at < len(data) && data[at] == s.Delimiter[0] && (len(s.Delimiter) == 1 || bytes.HasPrefix(data[at:], s.Delimiter))
}

func (s *Scanner) skipSpaces(at int) int {
	for data := s.window.Data; at < len(data) && data[at] == ' ' && !s.delimiterAt(at); {
		at++
	}
	return at
}

// bare adds the field that starts at start, and returns its end.
func (s *Scanner) bare(start int) int {
	data, first, escaped := s.window.Data, s.Delimiter[0], false
	at := start
	for ; at < len(data); at++ {
		c := data[at]
		if c == '\n' || c == '\r' || c == first && s.delimiterAt(at) {
			break
		}
		if c == s.Escape && c != 0 && at+1 < len(data) {
			at, escaped = at+1, true
		}
	}
	field := data[start:at]
	if s.Trim {
		field = bytes.TrimRight(field, " ")
	}
	// \N is how databases that escape write NULL.
	if escaped && len(field) == 2 && field[1] == 'N' {
		s.fields = add(s.fields, record.Null, nil)
		return at
	}
	if escaped {
		field = s.unescape(field, 0)
	}
	s.fields = add(s.fields, record.Bare, field)
	return at
}

// quoted adds the field whose text starts at start, and returns its end.
func (s *Scanner) quoted(start int) (int, error) {
	data, escaped := s.window.Data, false
	for at := start; at < len(data); at++ {
		if s.Escape == 0 {
			next := bytes.IndexByte(data[at:], s.Quote)
			if next < 0 {
				break
			}
			at += next
		}
		switch c := data[at]; {
		case c == s.Quote && (at+1 == len(data) || data[at+1] != s.Quote):
			field := data[start:at]
			if escaped {
				field = s.unescape(field, s.Quote)
			}
			s.fields = add(s.fields, record.Quoted, field)
			return s.skipSpaces(at + 1), nil
		case c == s.Quote || c == s.Escape:
			at, escaped = at+1, true
		}
	}
	if s.window.Final() {
		return 0, errUnclosed
	}
	return 0, errMore
}

var controls = [256]byte{'n': '\n', 'r': '\r', 't': '\t'}

func (s *Scanner) unescape(field []byte, quote byte) []byte {
	start := len(s.scratch)
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c != 0 && (c == quote || c == s.Escape) && i+1 < len(field) {
			i++
			if c = field[i]; controls[c] != 0 {
				c = controls[c]
			} else if c == '0' {
				c = 0
			}
		}
		s.scratch = append(s.scratch, c)
	}
	return s.scratch[start:]
}
