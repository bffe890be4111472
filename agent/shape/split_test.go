package shape

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/spec"
)

var splitSchema = batch.Schema{
	{Name: "id", Type: batch.Of(batch.Int64)}, {Name: "store", Type: batch.Of(batch.Int32)}, {Name: "note", Type: batch.Of(batch.Text)},
	{Name: "sizes", Type: batch.Type{Kind: batch.List, Fields: []batch.Field{{Name: "element", Type: batch.Of(batch.Int32)}}}},
}

func noteOf(id int64) string { return fmt.Sprint(strings.Repeat("an order ", int(id%9)), id%1000) }

func addRow(b *batch.Builder, id int64, store int) error {
	b.Columns[0].AppendNumber(id)
	b.Columns[1].AppendNumber(int64(store))
	if id%7 == 0 {
		b.Columns[2].AppendNull()
	} else {
		b.Columns[2].AppendBytes([]byte(noteOf(id)))
	}
	for range id % 3 {
		b.Columns[3].Children[0].AppendNumber(id % 50)
	}
	b.Columns[3].AppendNumber(id % 3)
	return b.EndRow(40)
}

// checkedIDs returns the ids of a file's rows, whose other values must be those that addRow gave them.
func checkedIDs(t *testing.T, encoder *part.Encoder) (ids []int64, err error) {
	err = decode(encoder, func(b *batch.Batch) error {
		notes, elements := batch.NewWalker(&b.Columns[1]), b.Columns[2].Children[0].Numbers
		for row, id := range b.Columns[0].Numbers {
			note, length := notes.Next(), b.Columns[2].Numbers[row]
			if (note.State == batch.Null) != (id%7 == 0) || id%7 != 0 && string(note.Bytes[4:]) != noteOf(id) || length != id%3 || length > 0 && elements[0] != id%50 {
				t.Fatalf("row %d has the note %q and %d sizes", id, note.Bytes, length)
			}
			ids, elements = append(ids, id), elements[length:]
		}
		return nil
	})
	return ids, err
}

func TestEveryRowReachesItsPartitionInOrderInFewFiles(t *testing.T) {
	const rows, stores, memory = 400_000, 300, 4 << 20
	for name, c := range map[string]struct {
		store     func(random *rand.Rand, id int) int
		mostFiles int
	}{
		"sorted":    {func(_ *rand.Rand, id int) int { return id * stores / rows }, stores * 5 / 4},
		"scattered": {func(random *rand.Rand, _ int) int { return random.IntN(stores) }, 2 * stores},
		"one large": {func(random *rand.Rand, _ int) int { return max(0, random.IntN(10*stores)-9*stores) }, 2 * stores},
		"sorted, then scattered": {func(random *rand.Rand, id int) int {
			return map[bool]int{true: id * stores / rows, false: random.IntN(stores)}[id < rows/2]
		}, 3 * stores},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shape, err := New(splitSchema, spec.Settings{PartitionBy: []string{"store"}})
			if err != nil {
				t.Fatal(err)
			}
			want, got, files := map[string][]int64{}, map[string][]int64{}, 0
			splitter := shape.Splitter(Files{
				Memory: memory, Size: memory, NewEncoder: func() *part.Encoder { return part.NewEncoder(shape.InParts(splitSchema), false) },
				Send: func(encoder *part.Encoder, values []byte) error {
					ids, err := checkedIDs(t, encoder)
					got[string(values)], files = append(got[string(values)], ids...), files+1
					return err
				},
			})
			builder := batch.NewBuilder(batch.Options{Schema: splitSchema, BatchBytes: memory / 4, MaxRowBytes: memory, Emit: splitter.Write})
			random := rand.New(rand.NewPCG(1, 2))
			for id := range rows {
				store := c.store(random, id)
				key := fmt.Sprintf(`["%d"]`, store)
				want[key] = append(want[key], int64(id))
				if err := addRow(builder, int64(id), store); err != nil || id%1000 == 0 && splitter.Memory() > memory*7/4 {
					t.Fatalf("at row %d, with %d bytes held: %v", id, splitter.Memory(), err)
				}
			}
			if err := errors.Join(builder.Flush(), splitter.Flush()); err != nil || splitter.Memory() != 0 {
				t.Fatalf("%d bytes are left: %v", splitter.Memory(), err)
			}
			if !maps.EqualFunc(got, want, slices.Equal) {
				t.Error("the partitions do not hold their rows, in order")
			}
			if files > c.mostFiles {
				t.Errorf("%d partitions have %d files", stores, files)
			}
		})
	}
}
