// Package csv writes a table as a folder of delimited text files.
package csv

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"outflow/connectors/sink"
	"outflow/connectors/sink/folder"
	"outflow/connectors/sink/render"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

const byteOrderMark = "\uFEFF"

// Open returns the sink.Opener for CSV with the given options.
func Open(options spec.Output) (sink.Opener, error) {
	if err := options.Validate(spec.CSV); err != nil {
		return nil, err
	}
	dialect, err := options.CSV.Dialect()
	encoding := "UTF-8"
	if dialect.Encoding != nil {
		encoding = fmt.Sprint(dialect.Encoding)
	}
	if options.CSV.Escape != "" {
		encoding += fmt.Sprintf(", escape %q", options.CSV.Escape)
	}
	return folder.Format{
		Extension: ".csv", Positional: true, Gzip: options.Compression == "gzip",
		Dialect: fmt.Sprintf("delimiter %q, quote %q, line_end %q, encoding %s, null_as %q, no_header %t, spreadsheet %t",
			dialect.Delimiter, dialect.Quote, dialect.LineEnd, encoding, options.CSV.NullAs, options.CSV.NoHeader, options.CSV.Spreadsheet),
		Begin: func(file io.Writer, schema batch.Schema, _ string) (folder.Writer, error) {
			w := &writer{dialect: dialect, options: options.CSV, file: file, schema: schema}
			return w, w.begin()
		},
	}.Opener(), err
}

type writer struct {
	dialect spec.Dialect
	options spec.CSVOutput
	schema  batch.Schema
	file    io.Writer
	encoder *transform.Writer // nil for UTF-8
	// special marks the bytes that a value is quoted for.
	special     [256]bool
	line, value []byte
	ends        []int // of the values in line
	fields      []field
}

// field is how a column is written. It is bare if none of its values can need quotes or an apostrophe.
type field struct {
	write        render.Func
	isText, bare bool
}

// alphabets have every character that values of a kind are written with.
var alphabets = map[batch.Kind]string{
	batch.Boolean: "truefals", batch.Int8: digits, batch.Int16: digits, batch.Int32: digits, batch.Int64: digits, batch.Decimal: digits + ".",
	batch.Date: digits, batch.Timestamp: digits + " :.Z", batch.TimestampNTZ: digits + " :.",
}

const digits = "-0123456789"

func (w *writer) begin() error {
	special := "\r\n" + w.dialect.Delimiter + w.dialect.Quote + w.options.Escape
	if w.options.Spreadsheet {
		special += ",;\t" // a spreadsheet may split at any of them
	}
	for _, c := range []byte(special) {
		w.special[c] = true
	}
	for _, column := range w.schema {
		alphabet, known := alphabets[column.Type.Kind]
		likeNull := w.options.NullAs != "" && strings.Trim(w.options.NullAs, alphabet) == ""
		bare := known && !likeNull && !w.options.QuoteAll && !strings.ContainsAny(special, alphabet)
		w.fields = append(w.fields, field{render.Text(column.Type), column.Type.Kind == batch.Text, bare})
	}
	if w.dialect.Encoding != nil {
		w.encoder = transform.NewWriter(w.file, w.dialect.Encoding.NewEncoder())
		w.file = w.encoder
	} else if w.options.Spreadsheet {
		if _, err := io.WriteString(w.file, byteOrderMark); err != nil {
			return err
		}
	}
	if w.options.NoHeader {
		return nil
	}
	for i, field := range w.schema {
		if err := w.add(i, []byte(field.Name), true); err != nil {
			return err
		}
	}
	return w.endLine()
}

func (w *writer) Row(columns []*batch.Cells) error {
	for i, column := range columns {
		number, text, present := column.Next()
		if !present {
			w.line = append(w.line, w.options.NullAs...)
			w.endValue()
			continue
		}
		field := &w.fields[i]
		if field.bare {
			w.line = field.write(w.line, column, number, text)
			w.endValue()
			continue
		}
		if !field.isText {
			w.value = field.write(w.value[:0], column, number, text)
			text = w.value
		}
		if err := w.add(i, text, field.isText || string(text) == "-Infinity"); err != nil {
			return err
		}
	}
	return w.endLine()
}

func (w *writer) add(column int, value []byte, isText bool) error {
	if isText && w.options.Spreadsheet && formulaLike(value) {
		value = append([]byte{'\''}, value...)
	}
	quote := w.dialect.Quote
	switch {
	case quote == "":
		if err := w.checkBare(column, value); err != nil {
			return err
		}
		w.line = append(w.line, value...)
	case w.options.Escape != "" && (w.options.QuoteAll || w.needsQuotes(value)):
		escape := w.options.Escape
		value = bytes.ReplaceAll(bytes.ReplaceAll(value, []byte(escape), []byte(escape+escape)), []byte(quote), []byte(escape+quote))
		w.line = append(append(append(w.line, quote...), value...), quote...)
	case w.options.QuoteAll || w.needsQuotes(value):
		w.line = append(w.line, quote...)
		for piece := range bytes.SplitAfterSeq(value, []byte(quote)) {
			if w.line = append(w.line, piece...); bytes.HasSuffix(piece, []byte(quote)) {
				w.line = append(w.line, quote...)
			}
		}
		w.line = append(w.line, quote...)
	default:
		w.line = append(w.line, value...)
	}
	w.endValue()
	return nil
}

func (w *writer) endValue() {
	if w.ends = append(w.ends, len(w.line)); len(w.ends) == len(w.schema) {
		return
	}
	if delimiter := w.dialect.Delimiter; len(delimiter) == 1 {
		w.line = append(w.line, delimiter[0]) // without a call to copy it
	} else {
		w.line = append(w.line, delimiter...)
	}
}

// needsQuotes also holds for what some readers would trim, or take for a byte order mark or for the end of the data.
func (w *writer) needsQuotes(value []byte) bool {
	if len(value) == 0 || string(value) == w.options.NullAs || string(value) == `\.` ||
		value[0] <= ' ' || value[len(value)-1] <= ' ' || bytes.HasPrefix(value, []byte(byteOrderMark)) {
		return true
	}
	for _, c := range value {
		if w.special[c] {
			return true
		}
	}
	return false
}

// checkBare refuses a value that would be read as something else where there is no quote.
func (w *writer) checkBare(column int, value []byte) error {
	name, delimiter := w.schema[column].Name, w.dialect.Delimiter
	if string(value) == w.options.NullAs {
		return fault.New(fault.Failed, "column %s has the value %q, which without quotes cannot be told from NULL", name, value).
			Fix("Set `null_as` to text that no value equals, or leave out `quote: none`.")
	}
	// Part of a longer delimiter is harmless, except where it runs into the real one.
	if bytes.ContainsAny(value, "\r\n") || bytes.Contains(value, []byte(delimiter)) || len(bytes.Trim(value, delimiter)) < len(value) {
		return fault.New(fault.Failed, "column %s has a value with a line end or the delimiter in it", name).
			Fix("Choose another `delimiter`, or leave out `quote: none`.")
	}
	return nil
}

// formulaLike includes the full-width signs, which spreadsheets in East Asian locales accept.
func formulaLike(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }))
	return strings.ContainsRune("=+-@＝＋－＠", first) || len(text) > 0 && (text[0] == '\t' || text[0] == '\r')
}

func (w *writer) endLine() error {
	w.line = append(w.line, w.dialect.LineEnd...)
	if _, err := w.file.Write(w.line); err != nil {
		return w.explain(err)
	}
	w.line, w.ends = w.line[:0], w.ends[:0]
	return nil
}

// explain finds the character that the encoding lacks, if that is why the line could not be written.
func (w *writer) explain(err error) error {
	if w.encoder == nil {
		return err
	}
	start, encoder := 0, w.dialect.Encoding.NewEncoder()
	for column, end := range w.ends {
		for _, r := range string(w.line[start:end]) {
			if _, err := encoder.String(string(r)); err != nil {
				return fault.New(fault.Failed, "column %s has the character %#U, which %s lacks", w.schema[column].Name, r, w.options.Encoding).
					Fix("Set `encoding` to utf-8 or utf-16, which have every character.")
			}
		}
		start = end
	}
	return err
}

func (w *writer) Close() error {
	if w.encoder == nil {
		return nil
	}
	return w.encoder.Close()
}
