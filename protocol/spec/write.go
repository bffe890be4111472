package spec

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	utf16 "golang.org/x/text/encoding/unicode"

	"outflow/internal/fault"
)

// The formats that the relay writes by decoding parts.
const (
	CSV   Format = "csv"
	JSONL Format = "jsonl"
	Avro  Format = "avro"
)

// Output says how a format's files are written. It is comparable, and its zero value is the defaults.
type Output struct {
	Compression string     `json:"compression,omitempty" doc:"Parquet and Delta: zstd (default), snappy, gzip or none. CSV and JSON Lines: none (default) or gzip. Avro: deflate (default), snappy, zstd or none."`
	Loose       bool       `json:"loose,omitempty" doc:"Write straight into path, beside what is there, and replace only files of the same name."`
	CSV         CSVOutput  `json:"csv,omitzero" required:"false"`
	Avro        AvroOutput `json:"avro,omitzero" required:"false"`
}

// CSVOutput is a dialect of CSV.
type CSVOutput struct {
	Delimiter   string `json:"delimiter,omitempty" doc:"The text between values, or tab. The default is a comma."`
	Quote       string `json:"quote,omitempty" doc:"The character around values that need it, or none. The default is a double quote."`
	Escape      string `json:"escape,omitempty" doc:"The character before a quote inside a value, and before itself. The default is to double the quote."`
	QuoteAll    bool   `json:"quote_all,omitempty" doc:"Quote every value but NULL."`
	LineEnd     string `json:"line_end,omitempty" doc:"lf (default), crlf or cr."`
	Encoding    string `json:"encoding,omitempty" doc:"utf-8 (default), or another such as utf-16, windows-1252 or shift_jis."`
	NullAs      string `json:"null_as,omitempty" doc:"What stands for NULL. The default is nothing; text that equals it is quoted."`
	NoHeader    bool   `json:"no_header,omitempty" doc:"Leave out the line of column names."`
	Spreadsheet bool   `json:"spreadsheet,omitempty" doc:"Begin with a byte order mark, and put an apostrophe before text that would be taken for a formula."`
}

// AvroOutput describes Avro container files.
type AvroOutput struct {
	Schema string `json:"schema,omitempty" doc:"The text of an .avsc file, to which the rows are resolved. The default follows the columns."`
}

// MaxAvroSchema bounds the text of a supplied schema.
const MaxAvroSchema = 1 << 20

var compressions = map[Format][]string{
	Delta: {"zstd", "snappy", "gzip", "none"}, Parquet: {"zstd", "snappy", "gzip", "none"},
	CSV: {"none", "gzip"}, JSONL: {"none", "gzip"}, Avro: {"deflate", "snappy", "zstd", "none"},
}

// Validate checks the options for a format, which may be empty for the default. Errors name the setting.
func (o Output) Validate(format Format) error {
	format = cmp.Or(format, Delta)
	switch {
	case o.Compression != "" && compressions[format] == nil:
		return fault.New(fault.Invalid, "compression: the format %s has none to choose", format).Fix("Leave it out.")
	case o.CSV != CSVOutput{} && format != CSV:
		return fault.New(fault.Invalid, "csv: these settings do not apply to the format %s", format).Fix("Add `format: csv`, or leave them out.")
	case o.Avro != AvroOutput{} && format != Avro:
		return fault.New(fault.Invalid, "avro: these settings do not apply to the format %s", format).Fix("Add `format: avro`, or leave them out.")
	case len(o.Avro.Schema) > MaxAvroSchema:
		return fault.New(fault.Invalid, "avro.schema: it has more than %d bytes", MaxAvroSchema).Fix("Supply a smaller schema.")
	case o.Avro.Schema != "" && !json.Valid([]byte(o.Avro.Schema)):
		return fault.New(fault.Invalid, "avro.schema: it is not JSON").Fix("Give the text of the .avsc file, not its name.")
	}
	_, err := o.CSV.Dialect()
	return cmp.Or(oneOf("compression", o.Compression, compressions[format]...), within("csv", err))
}

// PartCodec returns the codec that the agent gives its parts, for part.Encoder.SetCodec.
// It is empty where the relay decodes them anyway.
func (o Output) PartCodec(format Format) string {
	if format.IsParquet() {
		return o.Compression
	}
	return ""
}

// Dialect is a CSVOutput with its names looked up and its defaults filled in.
type Dialect struct {
	Delimiter, Quote, LineEnd string            // Quote is empty for none
	Encoding                  encoding.Encoding // nil for UTF-8
}

// Dialect checks that files written with these settings can be read back in only one way.
func (c CSVOutput) Dialect() (d Dialect, err error) {
	d.Delimiter = cmp.Or(map[string]string{"": ",", "tab": "\t", `\t`: "\t"}[c.Delimiter], c.Delimiter)
	d.LineEnd = map[string]string{"": "\n", "lf": "\n", "crlf": "\r\n", "cr": "\r", "\n": "\n", "\r\n": "\r\n", "\r": "\r"}[strings.ToLower(c.LineEnd)]
	if c.Quote != "none" {
		d.Quote = cmp.Or(c.Quote, `"`)
	}
	reserved := "\r\n" + d.Quote
	wordy := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	switch {
	case d.LineEnd == "":
		return d, oneOf("line_end", c.LineEnd, "lf", "crlf", "cr")
	case utf8.RuneCountInString(d.Quote) > 1 || strings.ContainsAny(d.Quote, "\r\n") || strings.ContainsFunc(d.Quote, wordy):
		return d, fault.New(fault.Invalid, "quote: %q cannot be one", c.Quote).Fix("Give one character that is not a letter or digit, or `none`.")
	case c.Escape != "" && (!isMark(c.Escape) || d.Quote == "" || strings.Contains(d.Delimiter+d.Quote+c.NullAs, c.Escape)):
		return d, fault.New(fault.Invalid, "escape: %q cannot be one", c.Escape).Fix("Give one ASCII punctuation mark that no other setting uses, and keep a `quote`.")
	case len(d.Delimiter) > 16 || strings.ContainsAny(d.Delimiter, reserved) || strings.ContainsFunc(d.Delimiter, wordy):
		return d, fault.New(fault.Invalid, "delimiter: %q cannot be one", c.Delimiter).
			Fix("Give `tab`, or up to 16 bytes without letters, digits, line ends or the quote.")
	case len(c.NullAs) > 64 || strings.ContainsAny(c.NullAs, reserved+d.Delimiter):
		return d, fault.New(fault.Invalid, "null_as: %q cannot be told from a value", c.NullAs).
			Fix("Give up to 64 bytes without line ends, the delimiter or the quote.")
	case d.Quote == "" && (c.QuoteAll || c.Spreadsheet):
		return d, fault.New(fault.Invalid, "quote_all and spreadsheet need a quote").Fix("Leave out `quote: none`.")
	}
	d.Encoding, err = outputEncoding(c.Encoding)
	if d.Encoding != nil {
		if _, err := d.Encoding.NewEncoder().String(d.Delimiter + d.Quote + c.NullAs); err != nil {
			return d, fault.New(fault.Invalid, "encoding: %s lacks a character of the delimiter, the quote or null_as", c.Encoding).Fix("Choose other characters.")
		}
	}
	return d, err
}

// outputEncoding goes by IANA's names, since those of the web would write windows-1252 when asked for ASCII or Latin-1.
func outputEncoding(name string) (encoding.Encoding, error) {
	name = strings.ToLower(name)
	if name == "" || name == "utf-8" || name == "utf8" {
		return nil, nil
	}
	if name == "utf-16" || name == "utf16" { // as Windows writes it
		return utf16.UTF16(utf16.LittleEndian, utf16.UseBOM), nil
	}
	if page, ok := strings.CutPrefix(name, "cp125"); ok {
		name = "windows-125" + page
	}
	found, err := ianaindex.IANA.Encoding(cmp.Or(map[string]string{"ascii": "us-ascii", "latin-1": "latin1"}[name], name))
	if err != nil || found == nil {
		return nil, fault.New(fault.Invalid, "encoding: %q is not supported", name).Fix("Use a name such as utf-8, utf-16, windows-1252, iso-8859-1 or shift_jis.")
	}
	return found, nil
}
