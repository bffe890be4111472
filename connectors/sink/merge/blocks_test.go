package merge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/connectors/storage/local"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// metered counts what is asked of a store.
type metered struct {
	storage.Storage
	requests, bytes int64
}

func (m *metered) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	m.requests, m.bytes = m.requests+1, m.bytes+length
	return m.Storage.Open(ctx, path, offset, length)
}

func TestAWideFileIsFetchedAboutOnce(t *testing.T) {
	const columns, pageRows = 1000, 100
	var schema batch.Schema
	for i := range columns {
		schema = append(schema, batch.Field{Name: fmt.Sprint("c", i), Type: batch.Of(batch.Int64)})
	}
	page, random := batch.Batch{Rows: pageRows, Columns: batch.NewColumns(schema)}, rand.New(rand.NewPCG(1, 2))
	for i := range columns * pageRows {
		page.Columns[i%columns].AppendNumber(random.Int64())
	}
	// The first is what a copy writes by default, and the second is too large to hold.
	for pages, mostRequests := range map[int]int64{18: 50, 30: 4000} {
		encoder := part.NewEncoder(schema, false).SetCodec("none")
		for range pages {
			if err := encoder.Write(&page); err != nil {
				t.Fatal(err)
			}
		}
		file, err := encoder.Finish()
		if err != nil {
			t.Fatal(err)
		}
		store := &metered{Storage: local.New(t.TempDir())}
		if err := store.Put(t.Context(), "t/file", file.Reader(), false); err != nil {
			t.Fatal(err)
		}
		table, rows := &Table{Files: sink.Files{Store: store, Folder: "t"}, Schema: schema}, 0
		err = table.Scan(t.Context(), []*File{Staged(sink.Part{Name: "file", Size: file.Size}, schema)}, schema, func(b *batch.Batch) error {
			if rows += b.Rows; !slices.EqualFunc(b.Columns, page.Columns, func(x, y batch.Column) bool { return slices.Equal(x.Numbers, y.Numbers) }) {
				return errors.New("the values differ")
			}
			return nil
		})
		if err != nil || rows != pages*pageRows || store.bytes > 2*file.Size || store.requests > mostRequests {
			t.Errorf("%d rows of a file of %d bytes took %d bytes in %d requests: %v", rows, file.Size, store.bytes, store.requests, err)
		}
	}
}
