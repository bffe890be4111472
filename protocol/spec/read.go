package spec

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"outflow/internal/bytesize"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// Read says how files are parsed into a table. The zero value reads files as people usually save them.
type Read struct {
	Format      string `json:"format,omitempty" doc:"csv, tsv, fixed, json, jsonl, xml, xlsx, avro or parquet. The default goes by the extension."`
	Compression string `json:"compression,omitempty" doc:"none, gzip, zstd or zip. The default goes by the extension."`
	Entries     string `json:"entries,omitempty" doc:"A pattern for the files to read inside a zip archive. The default is all."`
	MaxExpanded string `json:"max_expanded,omitempty" doc:"The most that one compressed file may expand to, such as 500GiB."`
	Encoding    string `json:"encoding,omitempty" doc:"Such as windows-1252. The default is UTF-8; a byte order mark overrides it."`

	Delimiter string `json:"delimiter,omitempty" doc:"The default is whichever of comma, semicolon, tab and bar the file uses."`
	Quote     string `json:"quote,omitempty" doc:"One character, or none. The default is the double quote."`
	Escape    string `json:"escape,omitempty" doc:"A character, such as a backslash, that makes the next one plain text."`
	Comment   string `json:"comment,omitempty" doc:"Lines that start with this are left out."`
	Trim      bool   `json:"trim,omitempty" doc:"Drop spaces around values that are not quoted."`

	Header          *bool    `json:"header,omitempty" doc:"Whether a row names the columns. The default is true, but for fixed width."`
	Names           []string `json:"names,omitempty" doc:"The columns of a file without a header, in order."`
	SkipRows        *int     `json:"skip_rows,omitempty" doc:"The lines above the header. The default is to recognise a title."`
	SkipUnderHeader *int     `json:"skip_under_header,omitempty" doc:"The rows to leave out just under the header, such as one of units."`
	SkipFooter      *int     `json:"skip_footer,omitempty" doc:"The rows to leave out at the end, such as one of totals."`
	KeepEmptyRows   bool     `json:"keep_empty_rows,omitempty" doc:"Read an empty row as a row of NULLs."`
	PadShortRows    bool     `json:"pad_short_rows,omitempty" doc:"Read the fields that a row lacks at its end as NULL."`

	Fields []FixedField `json:"fields,omitempty" doc:"The columns of a fixed-width file."`
	Record string       `json:"record,omitempty" doc:"The path to the records in JSON or XML, such as orders/order."`
	Sheet  string       `json:"sheet,omitempty" doc:"A workbook's sheet, by name. The default is the only one with data."`
	Range  string       `json:"range,omitempty" doc:"The cells to read, header included, such as B3:F200 or B3:F."`
	Schema string       `json:"schema,omitempty" doc:"An Avro schema, as the text of an .avsc file, to resolve each file's own against."`

	NullValues  []string `json:"null_values,omitempty" doc:"What stands for NULL when not quoted. The default is an empty field."`
	DecimalMark string   `json:"decimal_mark,omitempty" doc:"point or comma."`
	DateOrder   string   `json:"date_order,omitempty" doc:"dmy, mdy or ymd."`
	YearsFrom   int      `json:"years_from,omitempty" doc:"The first of the hundred years that two digits stand for, such as 1950."`

	FileColumn          string   `json:"file_column,omitempty" doc:"Adds a column of this name with each row's file."`
	LineColumn          string   `json:"line_column,omitempty" doc:"Adds a column of this name with each row's line."`
	AllowMissingColumns bool     `json:"allow_missing_columns,omitempty" doc:"Read a column that a file lacks as NULL."`
	IgnoreExtraColumns  bool     `json:"ignore_extra_columns,omitempty" doc:"Leave out a file's columns that the table lacks."`
	MaxRejectedPercent  *float64 `json:"max_rejected_percent,omitempty" doc:"The share of rows that on_unfit: reject may set aside."`
}

// FixedField is a column of a fixed-width file. Positions count characters, from 1.
type FixedField struct {
	Name  string `json:"name"`
	Start int    `json:"start,omitempty" doc:"The default is just after the field before."`
	Width int    `json:"width"`
}

// CellRange matches Read.Range. Its groups are the first column and row, and the last column and row.
var CellRange = regexp.MustCompile(`^\$?([A-Za-z]{1,3})\$?([1-9]\d{0,6})?(?::\$?([A-Za-z]{1,3})\$?([1-9]\d{0,6})?)?$`)

// Validate checks all that can be known without a file.
func (r Read) Validate() error {
	_, badEncoding := TextEncoding(cmp.Or(r.Encoding, "utf-8"))
	_, badSize := bytesize.Parse("max_expanded", r.MaxExpanded, 0, 1)
	separator, quote := r.Separator(), cmp.Or(r.Quote, `"`)
	return cmp.Or(
		oneOf("format", r.Format, "csv", "tsv", "fixed", "json", "jsonl", "xml", "xlsx", "avro", "parquet"),
		oneOf("compression", r.Compression, "none", "gzip", "zstd", "zip"),
		oneOf("decimal_mark", r.DecimalMark, "point", "comma", ".", ","),
		oneOf("date_order", r.DateOrder, "dmy", "mdy", "ymd"),
		badEncoding, badSize, r.validateFields(),
		demand(doublestar.ValidatePattern(r.Entries), "entries", "Write a pattern such as **/*.csv."),
		demand(r.Quote == "none" || isMark(quote), "quote", "Give one ASCII punctuation mark, or none."),
		demand(r.Escape == "" || isMark(r.Escape), "escape", "Give one ASCII punctuation mark."),
		demand(len(separator) <= 8 && utf8.ValidString(separator) && !strings.ContainsAny(separator, "\r\n"+r.Escape) && !strings.Contains(separator, quote),
			"delimiter", "Give comma, semicolon, tab, bar, space or up to 8 bytes of text, without a line end, the quote or the escape."),
		demand(!strings.ContainsAny(r.Comment, "\r\n"), "comment", "Give the text that starts a comment line, such as #."),
		demand(r.SkipRows == nil || *r.SkipRows >= 0, "skip_rows", "Give a number of lines, 0 or more."),
		demand(isFew(r.SkipUnderHeader), "skip_under_header", "Give 0 to 20 rows."),
		demand(isFew(r.SkipFooter), "skip_footer", "Give 0 to 20 rows."),
		demand(len(r.Names) == 0 || r.Header == nil || !*r.Header, "names", "They are for files without a header; rename a column with `as` under `columns`."),
		demand(r.Range == "" || CellRange.MatchString(r.Range), "range", "Write it like B3:F200, or B3:F for all rows from the third."),
		demand(r.YearsFrom == 0 || r.YearsFrom >= 1000 && r.YearsFrom <= 9900, "years_from", "Give a year such as 1950."),
		demand(r.FileColumn == "" || r.FileColumn != r.LineColumn, "line_column", "Give it another name than `file_column`."),
		demand(r.MaxRejectedPercent == nil || *r.MaxRejectedPercent >= 0 && *r.MaxRejectedPercent <= 100, "max_rejected_percent", "Give 0 to 100."),
	)
}

func (r Read) validateFields() error {
	const longest = 1 << 20
	for _, field := range r.Fields {
		if field.Name == "" || field.Width < 1 || field.Start < 0 || max(field.Width, field.Start) > longest {
			return demand(false, "fields", "Give each a `name`, a `width` of 1 or more and, if it does not follow the one before, a `start` from 1.")
		}
	}
	fixed := r.Format == "fixed" || r.Format == "" && len(r.Fields) > 0
	return demand(fixed == (len(r.Fields) > 0) && len(r.Fields) <= batch.MaxColumns, "fields",
		"They go with `format: fixed`, which needs them: fields: [{name: id, width: 6}, {name: city, width: 20}].")
}

// Separator returns the text that Delimiter names, or "" if it is left to the file.
func (r Read) Separator() string {
	named := map[string]string{"comma": ",", "semicolon": ";", "tab": "\t", `\t`: "\t", "bar": "|", "pipe": "|", "space": " "}
	return cmp.Or(named[strings.ToLower(r.Delimiter)], r.Delimiter)
}

// TextEncoding finds an encoding by its name on the web or at IANA.
func TextEncoding(name string) (encoding.Encoding, error) {
	if found, err := htmlindex.Get(name); err == nil && found != encoding.Replacement {
		return found, nil
	}
	if found, _ := ianaindex.IANA.Encoding(name); found != nil {
		return found, nil
	}
	return nil, fault.New(fault.Invalid, "encoding: %q is not supported", name).
		Fix("Use a name such as utf-8, utf-16le, windows-1252, iso-8859-2, ibm850, ibm037 or shift_jis.")
}

func isFew(rows *int) bool { return rows == nil || *rows >= 0 && *rows <= 20 }

func isMark(text string) bool {
	return len(text) == 1 && strings.ContainsAny(text, "!\"#$%&'*+/:<=>?@\\^_`~")
}

// demand returns the error for a setting unless it is valid.
func demand(valid bool, setting, remedy string) error {
	if valid {
		return nil
	}
	return fault.New(fault.Invalid, "%s: the setting is not valid", setting).Fix("%s", remedy)
}
