package folder_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"outflow/connectors/sink"
	"outflow/connectors/sink/folder"
	"outflow/connectors/storage/local"
	"outflow/internal/budget"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/part/parttest"
)

// watcher writes the first column as it is, and calls row before each.
type watcher struct {
	io.Writer
	row func(size int)
}

func (w watcher) Row(columns []*batch.Cells) error {
	_, value, _ := columns[0].Next()
	w.row(len(value))
	_, err := w.Write(value)
	return err
}

func (watcher) Close() error { return nil }

func TestConversionHoldsMemoryInProportionToItsRows(t *testing.T) {
	const whole, large = 256 << 20, 10 << 20
	schema, memory, dir := batch.Schema{{Name: "v", Type: batch.Of(batch.Binary)}}, budget.New(whole), t.TempDir()
	var batches []*batch.Batch
	for _, size := range []int{1 << 20, large} {
		b := &batch.Batch{Rows: 1, Columns: batch.NewColumns(schema)}
		b.Columns[0].AppendBytes(make([]byte, size))
		batches = append(batches, b)
	}
	file := parttest.Encode(t, part.NewEncoder(schema, false), batches...)
	table := folder.Format{Extension: ".bin", Begin: func(w io.Writer, _ batch.Schema, _ string) (folder.Writer, error) {
		return watcher{w, func(size int) {
			if free := int64(whole - 7*size + 1); memory.TryReserve(free) {
				memory.Release(free)
				t.Errorf("a row of %d bytes is converted without the memory for its copies", size)
			}
		}}, nil
	}}.Opener()(local.New(dir), "t").(sink.Converter)

	name, err := table.Convert(t.Context(), "one", bytes.NewReader(file), memory)
	if err != nil {
		t.Fatal(err)
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, _ := os.Stat(path); !entry.IsDir() && (path != filepath.Join(dir, "t", name) || info.Size() != large+1<<20) {
			t.Errorf("%s has %d bytes", path, info.Size())
		}
		return nil
	})
	if !memory.TryReserve(whole) {
		t.Fatal("the memory was not given back")
	}
	ended, end := context.WithCancelCause(t.Context())
	waited := errors.New("it waited")
	end(waited)
	if _, err := table.Convert(ended, "two", bytes.NewReader(file), memory); !errors.Is(err, waited) {
		t.Errorf("without free memory: %v", err)
	}
}
