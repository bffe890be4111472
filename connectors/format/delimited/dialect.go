package delimited

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"

	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// sampledRows is how many rows show what a file's delimiter is.
const sampledRows = 50

var excelHint = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])"?[,;\t]*[\r\n]`)

// Open returns a scanner on a file's first row. What the settings leave open comes from the file.
func Open(window *text.Window, settings spec.Read, tabLikely bool) (*Scanner, error) {
	if settings.SkipRows != nil {
		if err := window.SkipLines(*settings.SkipRows); err != nil {
			return nil, err
		}
	}
	_ = window.Fill() // the scanner meets any error again, and knows its line
	dialect := Dialect{Delimiter: []byte(settings.Separator()), Comment: []byte(settings.Comment), Trim: settings.Trim}
	if settings.Quote != "none" {
		dialect.Quote = cmp.Or(settings.Quote, `"`)[0]
	}
	if settings.Escape != "" && settings.Escape[0] != dialect.Quote {
		dialect.Escape = settings.Escape[0]
	}
	if hint := excelHint.FindSubmatch(window.Data); hint != nil {
		dialect.Delimiter = []byte(cmp.Or(settings.Separator(), string(hint[1])))
		if err := window.SkipLines(1); err != nil {
			return nil, err
		}
	}
	if len(dialect.Delimiter) == 0 {
		var err error
		if dialect.Delimiter, err = chooseDelimiter(window, dialect, tabLikely); err != nil {
			return nil, err
		}
	}
	dialect.Trim = dialect.Trim || spaced(window.Data, dialect)
	return NewScanner(window, dialect), nil
}

// fit is how well a delimiter divides the first rows.
type fit struct {
	delimiter string
	rows      int   // that have the usual number of fields, which is at least two
	from      int64 // the line of the first of them that is not a lone title
}

func measure(window *text.Window, dialect Dialect) fit {
	dialect.Trim = true
	sample := text.WindowOn(window.Data)
	scanner := NewScanner(sample, dialect)
	var widths []int
	var lines []int64
	counts := map[int]int{}
	for len(widths) < sampledRows {
		fields, err := scanner.Next()
		if err != nil || len(widths) > 0 && len(sample.Data) == 0 && !window.Final() {
			break
		}
		if len(fields) == 1 && fields[0].Blank() {
			continue
		}
		widths, lines = append(widths, len(fields)), append(lines, scanner.Line())
		counts[len(fields)]++
	}
	best, usual := fit{delimiter: string(dialect.Delimiter), from: math.MaxInt64}, 0
	for width, rows := range counts {
		if width > 1 && (rows > best.rows || rows == best.rows && width > usual) {
			best.rows, usual = rows, width
		}
	}
	for i, width := range widths {
		if width == usual && (i+1 == len(widths) || widths[i+1] > 1) {
			best.from = lines[i]
			break
		}
	}
	return best
}

// chooseDelimiter takes, of the delimiters that divide most rows evenly, the one that does so first:
// a mark that is only in the values is not in the header.
func chooseDelimiter(window *text.Window, dialect Dialect, tabLikely bool) ([]byte, error) {
	var fits []fit
	most := 0
	for _, delimiter := range []byte(",;\t|") {
		if dialect.Delimiter = []byte{delimiter}; bytes.IndexByte(window.Data, delimiter) >= 0 {
			f := measure(window, dialect)
			fits, most = append(fits, f), max(most, f.rows)
		}
	}
	fits = slices.DeleteFunc(fits, func(f fit) bool { return 2*f.rows <= most })
	order := func(a, b fit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.rows, a.rows)) }
	slices.SortStableFunc(fits, order)
	switch {
	case tabLikely && (len(fits) == 0 || slices.ContainsFunc(fits, func(f fit) bool { return f.delimiter == "\t" })):
		return []byte{'\t'}, nil
	case len(fits) == 0:
		return []byte{','}, nil
	case len(fits) > 1 && fits[1].rows >= fits[0].rows && fits[1].from == fits[0].from:
		return nil, fault.New(fault.Failed, "both %q and %q divide the rows evenly", fits[0].delimiter, fits[1].delimiter).
			Fix("Say which is meant with `read.delimiter`.")
	}
	return []byte(fits[0].delimiter), nil
}

// spaced reports whether a space follows every delimiter in the first rows, as in "id, name".
func spaced(data []byte, dialect Dialect) bool {
	scanner := NewScanner(text.WindowOn(data), dialect)
	rows := 0
	for range sampledRows {
		fields, err := scanner.Next()
		if err != nil {
			break
		}
		// A field with a quote may have been divided at a delimiter inside it.
		quote := slices.IndexFunc(fields, func(v record.Value) bool { return bytes.HasPrefix(v.Text, []byte{' ', dialect.Quote}) })
		if quote > 0 {
			fields = fields[:quote+1]
		}
		filled := false
		for _, field := range fields[1:] {
			if field.Kind == record.Bare && len(field.Text) > 0 && field.Text[0] != ' ' {
				return false
			}
			filled = filled || field.Kind == record.Bare && len(field.Text) > 0
		}
		if filled {
			rows++
		}
		if quote > 0 {
			break
		}
	}
	return rows > 1
}
