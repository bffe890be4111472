package sqlite

import (
	"database/sql/driver"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

var errLastRow = errors.New("the rows broke off")

// counted is rows of a number and a text, which end in an error.
type counted struct {
	driver.Rows
	given, rows int64
	text        string
}

func (*counted) Columns() []string { return []string{"n", "text"} }

func (c *counted) Next(row []driver.Value) error {
	if c.given == c.rows {
		return errLastRow
	}
	c.given++
	row[0], row[1] = c.given, c.text
	return nil
}

func TestReadingAheadGivesEveryRowAndThenTheError(t *testing.T) {
	for _, from := range []*counted{{}, {rows: 50_000, text: "a"}, {rows: 5, text: strings.Repeat("a", blocks*blockBytes)}} {
		rows, row := readAhead(from), make([]driver.Value, 2)
		for n := range from.rows {
			if err := rows.Next(row); err != nil || row[0] != n+1 || row[1] != from.text {
				t.Fatalf("row %d of %d is number %v: %v", n+1, from.rows, row[0], err)
			}
		}
		if err := errors.Join(rows.Next(row), rows.Close()); !errors.Is(err, errLastRow) {
			t.Fatalf("after %d rows: %v", from.rows, err)
		}
	}
}

func TestNothingIsReadAheadOfALargeRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := &counted{rows: 5, text: strings.Repeat("a", blocks*blockBytes)}
		rows := readAhead(from)
		defer rows.Close()
		for n := range from.rows - 1 {
			err := rows.Next(make([]driver.Value, 2))
			if synctest.Wait(); err != nil || from.given != n+1 {
				t.Fatalf("%d rows were read for row %d: %v", from.given, n+1, err)
			}
		}
	})
}
