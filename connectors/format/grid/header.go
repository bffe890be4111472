package grid

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"outflow/connectors/format/record"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// valueLike matches numbers and dates, which seldom name a column.
var valueLike = regexp.MustCompile(`^\s*[-+]?\d[\d.,:/ TZ+-]*$`)

// span returns the first cell that shows something, the one after the last, and how many do.
func span(cells []record.Value) (first, end, filled int) {
	for i := range cells {
		if len(strings.TrimSpace(string(cells[i].Text))) > 0 {
			if filled == 0 {
				first = i
			}
			end, filled = i+1, filled+1
		}
	}
	return first, end, filled
}

// usual returns the most frequent measure of the rows that are not empty; of equals, the largest.
func usual(rows []row, measure func([]record.Value) int) int {
	counts, best := map[int]int{}, 0
	for _, r := range rows {
		if !empty(r.cells) {
			m := measure(r.cells)
			if counts[m]++; counts[m] > counts[best] || counts[m] == counts[best] && m > best {
				best = m
			}
		}
	}
	return best
}

// findHeader returns which of the first rows names the columns.
func findHeader(rows []row, expected []string) (int, error) {
	if at := findExpected(rows, expected); at >= 0 {
		return at, nil
	}
	left := record.MaxValues
	for _, r := range rows {
		if first, _, filled := span(r.cells); filled > 1 {
			left = min(left, first)
		}
	}
	// One row that is too long must not turn all above it into a title.
	right := usual(rows, func(cells []record.Value) int { _, end, _ := span(cells); return end })
	if right-left < 2 {
		if right = finalWidth(rows); right-left < 2 {
			return 0, nil
		}
	}
	at := 0
	for i, r := range rows {
		_, end, filled := span(r.cells)
		if filled > 1 && end >= right || filled == 1 && end == right && right-left == 2 {
			// Only a gap sets a row of several cells apart from the table.
			for above := i - 1; above >= 0 && !gapAfter(rows, above); above-- {
				if _, _, filled := span(rows[above].cells); filled > 1 {
					i = above
				}
			}
			at = i
			break
		}
	}
	if at == 0 {
		return 0, nil
	}
	first, _, _ := span(rows[0].cells)
	title := strings.TrimSpace(string(rows[0].cells[first].Text))
	if right-left == 2 && !gapAfter(rows, at-1) && !strings.Contains(title, " ") || slices.ContainsFunc(rows[at].cells, looksLikeValue) {
		return 0, &record.LineError{Line: rows[0].line, Err: fault.New(fault.Failed, "this may be the header or a title above it").
			Fix("Set `read.skip_rows` to the number of lines above the header: %d if this is the header. Or check `read.delimiter`.", rows[0].line-1)}
	}
	return at, nil
}

// finalWidth returns the width of a short table under a long title: that of its last row, if the one before agrees.
func finalWidth(rows []row) int {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return empty(r.cells) })
	if len(rows) < 2 {
		return 0
	}
	_, last, _ := span(rows[len(rows)-1].cells)
	_, before, _ := span(rows[len(rows)-2].cells)
	return min(last, before)
}

func gapAfter(rows []row, i int) bool {
	return empty(rows[i].cells) || empty(rows[i+1].cells) || rows[i].sheet && rows[i+1].line > rows[i].line+1
}

// findExpected returns the first row that has most of the names, and at least two, or -1.
func findExpected(rows []row, expected []string) int {
	keys := map[string]bool{}
	for _, name := range expected {
		keys[record.Key(name)] = true
	}
	if len(keys) < 2 {
		return -1
	}
	return slices.IndexFunc(rows, func(r row) bool {
		found := 0
		for i := range r.cells {
			if keys[record.Key(string(r.cells[i].Text))] {
				found++
			}
		}
		return found > 1 && 2*found > len(keys)
	})
}

func looksLikeValue(cell record.Value) bool { return valueLike.Match(cell.Text) }

// checkHeader refuses a first row that may well be data.
func checkHeader(header row, expected []string) error {
	for _, cell := range header.cells {
		if name := strings.TrimSpace(string(cell.Text)); looksLikeValue(cell) && !slices.Contains(expected, name) {
			return &record.LineError{Line: header.line, Err: fault.New(fault.Failed, "the header looks like data, because it has a number or a date for a name").
				Fix("Set `read.header: true` if this is the header, `read.header: false` if there is none, or `read.skip_rows` if it is further down.")}
		}
	}
	return nil
}

// name returns text columns with distinct names. One without a name is called after its position.
func name(names []string) (batch.Schema, error) {
	if len(names) > batch.MaxColumns {
		return nil, fault.New(fault.Failed, "there are %d columns, and the limit is %d", len(names), batch.MaxColumns).Fix("Check `read.delimiter`.")
	}
	columns, taken := make(batch.Schema, len(names)), map[string]bool{}
	for i, written := range names {
		if strings.ContainsRune(written, 0) {
			return nil, fault.New(fault.Failed, "the header has zero bytes in it").
				Fix("If the file is UTF-16 without a byte order mark, set `read.encoding: utf-16le`. Otherwise check `read.format` and `read.compression`.")
		}
		base := strings.Join(strings.Fields(strings.Trim(written, "\ufeff\u200b")), " ")
		if base == "" {
			base = fmt.Sprintf("column_%d", i+1)
		}
		unique := base
		for n := 2; taken[unique]; n++ {
			unique = fmt.Sprintf("%s_%d", base, n)
		}
		columns[i], taken[unique] = batch.Field{Name: unique, Type: batch.Of(batch.Text)}, true
	}
	return columns, nil
}
