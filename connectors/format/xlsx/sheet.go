package xlsx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"math"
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
	raw    []byte
}

func (w *Workbook) rows(of sheet, settings spec.Read) (*rows, error) {
	tokens, err := w.tokens(of.part)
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
func columnOf(reference string) (column int) {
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
		token, err := r.tokens.Next()
		switch e := token.(type) {
		case nil:
			return nil, err
		case xml.EndElement:
			if e.Name.Local == "row" && len(r.cells) > 0 {
				return r.cells, nil
			}
		case xml.StartElement:
			switch e.Name.Local {
			case "row":
				stated, _ := strconv.ParseInt(xmlfile.Attribute(e, "r"), 10, 32)
				r.row, r.column = cmp.Or(stated, r.row+1), 0
			case "c":
				if err := r.cell(e); err != nil {
					return nil, err
				}
			}
		}
	}
	return nil, io.EOF
}

func (r *rows) cell(e xml.StartElement) error {
	if r.column = cmp.Or(columnOf(xmlfile.Attribute(e, "r")), r.column+1); r.column > mostColumns {
		return errDamaged("a cell lies beyond the last column")
	}
	formula, saved := false, false
	r.raw = r.raw[:0]
	for depth := r.tokens.Depth; r.tokens.Depth >= depth; {
		token, err := r.tokens.Next()
		if inner, ok := token.(xml.StartElement); ok {
			if formula = formula || inner.Name.Local == "f"; inner.Name.Local == "v" || inner.Name.Local == "is" {
				r.raw, err = appendText(r.raw[:0], r.tokens, inner)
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
	kind, err := r.value(e, saved)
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
func (r *rows) value(e xml.StartElement, saved bool) (kind record.Kind, err error) {
	switch sort := xmlfile.Attribute(e, "t"); {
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
		if day, clock, _ := strings.Cut(moment, " "); r.styleOf(e) == date && strings.Trim(clock, "0:.Z") == "" {
			moment = day
		}
		r.text = append(r.text, moment...)
		return record.Literal, nil
	}
	v, err := strconv.ParseFloat(string(bytes.TrimSpace(r.raw)), 64)
	if err != nil {
		return 0, errDamaged("the cell %s holds no number", xmlfile.Attribute(e, "r"))
	}
	if s := r.styleOf(e); s != number {
		var ok bool
		if r.text, ok = appendMoment(r.text, v, s, r.from1904); ok {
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

func (r *rows) styleOf(e xml.StartElement) style {
	if i, _ := strconv.Atoi(xmlfile.Attribute(e, "s")); i >= 0 && i < len(r.styles) {
		return r.styles[i]
	}
	return number
}
