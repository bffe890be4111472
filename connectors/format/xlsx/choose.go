package xlsx

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"outflow/connectors/format/record"
	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
)

// choose returns the sheet with the name or, without one, the first visible sheet that has data,
// as long as those after it hold no more than remarks. The note tells of these.
func (w *Workbook) choose(name string) (chosen sheet, note string, err error) {
	switch {
	case len(w.sheets) == 0:
		return chosen, "", errDamaged("it has no sheet")
	case name != "":
		chosen, err = w.named(name)
		return chosen, "", err
	case len(w.sheets) == 1:
		return w.sheets[0], "", nil
	}
	var first content
	for _, s := range w.sheets {
		if s.hidden {
			continue
		}
		switch held, err := w.glance(s); {
		case err != nil:
			return s, "", err
		case held == nothing:
		case first == nothing:
			chosen, first = s, held
		case first == table && held == remarks:
			note = fmt.Sprintf("Only the sheet %q was read; the others hold no table.", chosen.name)
		default:
			return s, "", fault.New(fault.Failed, "both of the sheets %q and %q have data", chosen.name, s.name).Fix("Say which to read with `read.sheet`.")
		}
	}
	if first == nothing && !slices.ContainsFunc(w.sheets, func(s sheet) bool { return s.hidden }) {
		return chosen, "", io.EOF
	} else if first == nothing {
		return chosen, "", fault.New(fault.Failed, "no visible sheet has data").Fix("To read a hidden sheet, name it with `read.sheet`.")
	}
	return chosen, note, nil
}

func (w *Workbook) named(name string) (sheet, error) {
	var names []string
	for _, s := range w.sheets {
		if names = append(names, s.name); strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(name)) {
			return s, nil
		}
	}
	return sheet{}, fault.New(fault.Failed, "there is no sheet %s", name).Fix("%s", suggest.Hint(name, names))
}

// content is what a sheet holds.
type content int

const (
	nothing content = iota
	remarks         // a few rows of one cell each
	table
)

func (w *Workbook) glance(s sheet) (content, error) {
	const mostRemarks = 20
	rows, err := w.rows(s, spec.Read{}, nil)
	if err != nil {
		return nothing, err
	}
	for count := range mostRemarks + 1 {
		cells, err := rows.Next()
		switch {
		case errors.Is(err, io.EOF) && count == 0:
			return nothing, nil
		case errors.Is(err, io.EOF):
			return remarks, nil
		case err != nil:
			return nothing, err
		}
		for _, cell := range cells[:len(cells)-1] {
			if cell.Kind != record.Null {
				return table, nil
			}
		}
	}
	return table, nil
}
