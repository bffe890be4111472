package xlsx

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/xmlfile"
	"outflow/protocol/spec"
)

const mostColumns = 16_384

// rows is a record.Reader of the rows that have a value. Each ends with its last one.
type rows struct {
	*Workbook
	tokens      *xmlfile.Tokens
	left, right int // columns, from 1
	top, bottom int64
	trim        bool

	row    int64
	column int
	cells  []record.Value
	text   []byte // of all the cells

	// Of the cell in hand.
	raw, reference, sort []byte
	style                style
}

func (w *Workbook) rows(of sheet, settings spec.Read, wrap func(io.Reader) io.Reader) (*rows, error) {
	tokens, err := w.tokens(of.part, wrap)
	r := &rows{Workbook: w, tokens: tokens, left: 1, right: mostColumns, bottom: math.MaxInt64, trim: settings.Trim}
	if m := spec.CellRange.FindStringSubmatch(settings.Range); m != nil {
		r.left, r.right = columnOf(m[1]), cmp.Or(columnOf(m[3]), r.right)
		r.top, _ = strconv.ParseInt(m[2], 10, 64)
		bottom, _ := strconv.ParseInt(m[4], 10, 64)
		r.bottom = cmp.Or(bottom, r.bottom)
	}
	if settings.SkipRows != nil {
		r.top = max(r.top, 1) + int64(*settings.SkipRows)
	}
	return r, err
}

// columnOf returns the column of a reference such as AB12, or 0.
func columnOf[T string | []byte](reference T) (column int) {
	for i := 0; i < min(len(reference), 4) && reference[i]|0x20-'a' < 26; i++ {
		column = column*26 + int(reference[i]|0x20-'a') + 1
	}
	return column
}

func (r *rows) Line() int64 { return r.row }

func (r *rows) Next() ([]record.Value, error) {
	r.cells, r.text = r.cells[:0], r.text[:0]
	for r.row <= r.bottom {
		r.tokens.Renew()
		switch t, err := r.tokens, r.tokens.Next(); {
		case err != nil:
			return nil, err
		case t.Kind == xmlfile.End && t.Name.Local == "row" && len(r.cells) > 0:
			return r.cells, nil
		case t.Kind == xmlfile.Start && t.Name.Local == "row":
			stated, _ := strconv.ParseInt(t.Attribute("r"), 10, 32)
			r.row, r.column = cmp.Or(stated, r.row+1), 0
		case t.Kind == xmlfile.Start && t.Name.Local == "c":
			if err := r.cell(); err != nil {
				return nil, err
			}
		}
	}
	return nil, io.EOF
}

// startCell keeps the attributes of the cell that has just started.
func (r *rows) startCell() {
	r.raw, r.reference, r.sort = r.raw[:0], r.reference[:0], r.sort[:0]
	index := 0
	for _, attribute := range slices.Backward(r.tokens.Attrs) {
		switch name := attribute.Local; {
		case attribute.Prefix == "xmlns":
		case name == "r":
			r.reference = append(r.reference[:0], attribute.Value...)
		case name == "t":
			r.sort = append(r.sort[:0], attribute.Value...)
		case name == "s":
			index, _ = strconv.Atoi(string(attribute.Value))
		}
	}
	if r.style = number; index >= 0 && index < len(r.styles) {
		r.style = r.styles[index]
	}
}

func (r *rows) cell() error {
	r.startCell()
	if r.column = cmp.Or(columnOf(r.reference), r.column+1); r.column > mostColumns {
		return errDamaged("a cell lies beyond the last column")
	}
	formula, saved := false, false
	for t, depth := r.tokens, r.tokens.Depth; t.Depth >= depth; {
		err := t.Next()
		if err == nil && t.Kind == xmlfile.Start {
			if formula = formula || t.Name.Local == "f"; t.Name.Local == "v" || t.Name.Local == "is" {
				r.raw, err = appendText(r.raw[:0], t)
				saved = true
			}
		}
		if err != nil {
			return err
		}
	}
	if r.row < r.top || r.column < r.left || r.column > r.right || len(r.raw) == 0 && !formula {
		return nil
	}
	start := len(r.text)
	kind, err := r.value(saved)
	if err != nil {
		return err
	} else if len(r.text) > record.MaxBytes {
		return record.ErrTooLong
	}
	v := record.Value{Kind: kind, Text: r.text[start:]}
	if r.trim {
		v.Text = bytes.TrimSpace(v.Text)
	}
	for len(v.Text) > 0 && len(r.cells) <= r.column-r.left {
		r.cells = append(r.cells, record.Value{})
	}
	if len(v.Text) > 0 {
		r.cells[r.column-r.left] = v
	}
	return nil
}

// value adds the text of the cell whose content is in raw.
func (r *rows) value(saved bool) (kind record.Kind, err error) {
	switch sort := string(r.sort); {
	case sort == "str" && saved || sort == "inlineStr" || sort == "e":
		r.text = append(r.text, r.raw...)
		return record.Bare, nil
	case len(r.raw) == 0:
		r.text = append(r.text, "is a formula without a saved result; open the workbook in a spreadsheet program and save it"...)
		return record.Broken, nil
	case sort == "s":
		r.text, err = r.shared.append(r.text, bytes.TrimSpace(r.raw))
		return record.Bare, err
	case sort == "b":
		r.text = strconv.AppendBool(r.text, string(r.raw) == "1" || string(r.raw) == "true")
		return record.Literal, nil
	case sort == "d":
		moment := strings.Replace(string(r.raw), "T", " ", 1)
		if day, clock, _ := strings.Cut(moment, " "); r.style == date && strings.Trim(clock, "0:.Z") == "" {
			moment = day
		}
		r.text = append(r.text, moment...)
		return record.Literal, nil
	case r.style == number && shortest(r.raw):
		r.text = append(r.text, r.raw...)
		return record.Cell, nil
	}
	v, err := strconv.ParseFloat(string(bytes.TrimSpace(r.raw)), 64)
	if err != nil {
		return 0, errDamaged("the cell %s holds no number", r.reference)
	}
	if r.style != number {
		var ok bool
		if r.text, ok = appendMoment(r.text, v, r.style, r.from1904); ok {
			return record.Literal, nil
		}
	}
	if len(bytes.Trim(r.raw, "-0123456789")) == 0 {
		r.text = append(r.text, r.raw...) // some programs write more digits than a float has
	} else {
		r.text = strconv.AppendFloat(r.text, v, 'f', -1, 64)
	}
	return record.Cell, nil
}

// shortest reports whether a number has at most 15 digits and none to spare, so that its float would be written the same.
func shortest(number []byte) bool {
	number = bytes.TrimPrefix(number, []byte("-"))
	point := len(number)
	for i, c := range number {
		if c == '.' && point == len(number) {
			point = i
		} else if c-'0' > 9 {
			return false
		}
	}
	return point > 0 && len(number) <= 15 && (number[0] != '0' || point == 1) && (point == len(number) || number[len(number)-1] > '0')
}
