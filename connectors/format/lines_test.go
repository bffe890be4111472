package format_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"outflow/connectors/format"
)

// sameInRuns reads a file twice. A comment mark, which it does not use, makes the reader take one line at a time.
func sameInRuns(t *testing.T, content, reading, rest string) (rows int) {
	t.Helper()
	outcome := func(more string) string {
		r, err := read(t, files{"a.csv": content}, "read: {"+reading+more+"}, "+rest)
		if err != nil {
			return err.Error()
		}
		rows = len(r.rows)
		return fmt.Sprint(r, r.rejects, r.builder.Counts)
	}
	inRuns, byLine := strings.Split(outcome(""), "\n"), strings.Split(outcome(`, comment: "§§"`), "\n")
	for i := range max(len(inRuns), len(byLine)) {
		if got, want := inRuns[min(i, len(inRuns)-1)], byLine[min(i, len(byLine)-1)]; got != want || len(inRuns) != len(byLine) {
			t.Fatalf("%s, %s: %d lines against %d; in line %d, %.300q against %.300q", reading, rest, len(inRuns), len(byLine), i, got, want)
		}
	}
	return rows
}

const typedLines = `columns: {i: {type: int16}, n: {type: "decimal(7,2)"}, f: {type: double}, d: {type: date}, b: {type: bool}}`

func TestRunsOfLinesReadAsSingleLinesDo(t *testing.T) {
	odd := []string{
		"", " ", "-", "-0", "-0.0", ".5", "5.", "+7", "007", "1.2.3", "1e3", "99999.99", "100000", "32767", "32768", "-32768", "123456789", "0.1234567", "1/", ":",
		"2023-02-29", "2024-02-29", "2024-04-31", "31.01.2024", "N/A", "Total", "i", "\ufeffi", "größe", strings.Repeat("x", 70),
		`""`, `"1"`, `"a;b"`, `"a""b"`, `5" disk`, `"a" `, "\"a\nb\"", "\"a\rb\"", "1;2", "a\nb", "a\rb", "\n",
	}
	total := 0
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 5))
		end, quote, oneIn := []string{"\n", "\r\n"}[seed%2], []string{"", `"`}[seed/2%2], []int{30, 300, 3000}[seed%3]
		var content strings.Builder
		content.WriteString("i;t;n;f;d;b;last" + end)
		for line := range 1200 {
			fields := []string{
				fmt.Sprint(random.IntN(60_000) - 30_000), quote + strings.Repeat("é", random.IntN(40)) + quote, fmt.Sprintf("%.2f", random.NormFloat64()*9000),
				fmt.Sprintf("%.*f", random.IntN(7), random.NormFloat64()*50), fmt.Sprintf("20%02d-%02d-%02d", line%100, 1+random.IntN(12), 1+random.IntN(28)), "t", quote + "z" + quote,
			}
			for i := range fields {
				if line > 200 && random.IntN(oneIn) == 0 {
					fields[i] = odd[random.IntN(len(odd))]
				}
			}
			content.WriteString(strings.Join(fields, ";") + end)
		}
		settings := []string{"", ", null_values: [N/A]", ", line_column: line, file_column: file", ", keep_empty_rows: true"}[random.IntN(4)]
		policy := []string{"reject", "reject", "set_null", "fail"}[random.IntN(4)]
		total += sameInRuns(t, content.String(), `delimiter: ";", date_order: dmy, decimal_mark: point`+settings, "on_unfit: "+policy+", "+typedLines)
	}
	if total < 30_000 {
		t.Errorf("only %d rows were compared", total)
	}
}

func FuzzRunsOfLines(f *testing.F) {
	f.Add("1,\"a,b\",2.5,-0.25,2024-02-29,t\r\n")
	f.Add("7,x,\"1,5\",,01/02/2024,\n8,\"\"\"\",1,2,13/02/2024,no\n")
	f.Fuzz(func(t *testing.T, lines string) {
		if !strings.Contains(lines, "§§") {
			sameInRuns(t, "i,t,n,f,d,b\n"+strings.Repeat("1,a,2,3,2024-01-31,f\n", 200)+strings.Repeat(lines, 20), `delimiter: ","`, "on_unfit: reject, "+typedLines)
		}
	})
}

func TestPiecesOfAFileMustBeWrittenAlike(t *testing.T) {
	filler := strings.Repeat(",x\n", 300)
	for _, c := range []struct{ kind, early, late, want string }{
		{"double", `"12,5"`, "1.234", "read.decimal_mark"},
		{"date", "13/02/2024", "02/13/2024", "read.date_order"},
		{"double", "$5", "€5", "$ and €"},
		{"double", `"12,5"`, `"7,25"`, ""},
	} {
		first, second := "v,t\n"+filler+c.early+",x\n", c.late+",x\n"
		store := files{"a.csv": first + second}
		r, err := describe(t, store, "columns: {v: {type: "+c.kind+"}}")
		if err != nil {
			t.Fatal(err)
		}
		file, cut := store.list()[0], int64(len(first))
		pieces := []format.Piece{{File: file, Length: cut}, {File: file, Offset: cut, Length: file.Size - cut}}
		err = errors.Join(r.Read(t.Context(), pieces[0], r.builder), r.Read(t.Context(), pieces[1], r.builder))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s and %s: %v", c.early, c.late, err)
		}
	}
}
