package part_test

import (
	"fmt"
	"strings"
	"testing"

	"outflow/protocol/batch"
	"outflow/test/testenv"
)

func TestPagesWithVeryLargeValuesReadBack(t *testing.T) {
	schema := batch.Schema{{Name: "s", Type: batch.Of(batch.Text)}, {Name: "n", Type: batch.Of(batch.Int64)}}
	var batches []*batch.Batch
	var want [][]*string
	for page, repeats := range []int{900_000, 1, 1_000_000} {
		b := &batch.Batch{Rows: 50, Columns: batch.NewColumns(schema)}
		b.Columns[0].AppendNull()
		b.Columns[0].AppendBytes([]byte(strings.Repeat(fmt.Sprint("page ", page), repeats)))
		for row := range b.Rows {
			if b.Columns[1].AppendNumber(int64(row)); row >= 2 {
				b.Columns[0].AppendBytes(fmt.Append(nil, row%3))
			}
		}
		batches, want = append(batches, b), append(want, b.Texts()...)
	}
	for _, classic := range []bool{false, true} {
		file, _ := encode(t, schema, classic, batches...)
		_, decoded, err := decode(file)
		if err != nil {
			t.Fatal(err)
		}
		testenv.SameLines(t, "decoder", testenv.Lines(decoded), testenv.Lines(want))
		testenv.SameLines(t, "pyarrow", testenv.Lines(testenv.Read(t, "pyarrow", save(t, file)).Rows), testenv.Lines(want))
	}
}
