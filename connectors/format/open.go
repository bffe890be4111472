package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"outflow/connectors/format/delimited"
	"outflow/connectors/format/fixed"
	"outflow/connectors/format/grid"
	"outflow/connectors/format/jsonfile"
	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/connectors/format/xmlfile"
	"outflow/internal/fault"
)

var formatsByExtension = map[string]string{
	".csv": "csv", ".txt": "csv", ".psv": "csv", ".tsv": "tsv", ".tab": "tsv",
	".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".xml": "xml",
	".xlsx": "xlsx", ".xlsm": "xlsx", ".avro": "avro", ".parquet": "parquet", ".pq": "parquet",
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// formatOf returns the format of a file whose name has no extension for compression, or "".
func (t *Table) formatOf(name string) string {
	if len(t.options.Read.Fields) > 0 {
		return "fixed"
	}
	format := cmp.Or(t.options.Read.Format, formatsByExtension[extension(name)])
	if format == "" && t.options.Read.Delimiter != "" {
		return "csv"
	}
	return format
}

// opened is a file, or an entry of an archive, whose records can be read.
type opened struct {
	*record.Source
	name string
	// above counts the lines before a piece, which takes reading them.
	above func() (int64, error)
	// These are set for delimited text.
	table   *grid.Table
	scanner *delimited.Scanner
	sampled int64 // the bytes that were read to find the header
}

// place names a line of the file.
func (o *opened) place(line int64) string {
	if o.above != nil {
		above, err := o.above()
		if err != nil {
			return o.name
		}
		line += above
	}
	return fmt.Sprintf("%s, %s %d", o.name, o.Unit, line)
}

// fail adds the current line to an error.
func (o *opened) fail(err error) error { return fmt.Errorf("%s: %w", o.place(o.Line()), err) }

// each calls visit for the piece, or for each entry if it is an archive. It passes over what is empty.
func (t *Table) each(ctx context.Context, piece Piece, visit func(*opened) error) error {
	if piece.Offset > 0 && piece.frame == nil && t.plainFormat(piece.File.Path) != "parquet" {
		return t.resume(ctx, piece, visit)
	}
	return t.unpack(ctx, piece, func(in *input) error {
		file, err := t.open(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if at, ok := errors.AsType[*record.LineError](err); ok {
			return fmt.Errorf("%s: %w", file.place(at.Line), at.Err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		if piece.Offset > 0 && piece.frame != nil {
			file.above = sync.OnceValues(func() (int64, error) { return t.above(ctx, piece) })
		}
		if file.Note != "" {
			t.note("%s", file.Note)
		}
		return visit(file)
	})
}

// open starts the parser for the input's format. It returns io.EOF for an empty file, and a file that can name lines with any error.
func (t *Table) open(in *input) (*opened, error) {
	file := &opened{name: in.name, Source: &record.Source{Unit: "line"}}
	source, err := t.parse(in, file)
	if err == nil {
		file.Source = source
	}
	return file, err
}

func (t *Table) parse(in *input, file *opened) (source *record.Source, err error) {
	settings, format := t.options.Read, t.formatOf(in.plainName)
	layout := grid.Options{Settings: settings, Expected: t.expected()}
	switch format {
	case "":
		return nil, fault.New(fault.Invalid, "the name does not say what format the file has").
			Fix("Set `read.format`, or narrow `match` (`read.entries` inside a zip archive). Save an .xls or .ods workbook as .xlsx first.")
	case "xlsx":
		file.Unit = "row"
		if source, err = openWorkbook(in, layout); err == nil {
			source.Unit = file.Unit
		}
		return source, err
	case "avro":
		return openAvro(in, settings.Schema)
	case "parquet":
		return openParquet(in)
	case "xml":
		tokens, err := xmlfile.NewTokens(in, settings.Encoding)
		if err != nil {
			return nil, err
		}
		in.later(tokens.Close)
		return xmlfile.Open(tokens, settings), nil
	}
	decoded, err := text.Decode(in, settings.Encoding)
	if err != nil {
		return nil, err
	}
	window := text.NewWindow(decoded)
	in.later(window.Close)
	switch format {
	case "json", "jsonl":
		return jsonfile.Open(window, settings.Record, format == "jsonl"), nil
	case "fixed":
		return fixed.Open(window, settings)
	}
	if settings.Format == "tsv" {
		settings.Delimiter = cmp.Or(settings.Delimiter, "tab")
	}
	scanner, err := delimited.Open(window, settings, format == "tsv")
	if err != nil {
		return nil, err
	}
	layout.Overflow = "Put quotes around a value that holds the delimiter. If the header is further down, set `read.skip_rows`; or check `read.delimiter`."
	if file.table, source, err = grid.Open(scanner, layout); err == nil {
		file.scanner, source.CommaLikely = scanner, string(scanner.Delimiter) == ";"
		if in.file != nil {
			file.sampled = in.file.at
		}
	}
	return source, err
}
