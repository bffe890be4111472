package folder

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime"

	"github.com/klauspost/compress/gzip"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// Format is what a folder's data files are.
type Format struct {
	Extension string
	// Dialect stands for the settings that all files of a table must share.
	Dialect string
	// Positional says that readers find a column by its place, so an append must keep their order.
	Positional bool
	// Forbids, if set, bars more from column names than control characters.
	Forbids func(rune) bool
	// Gzip compresses whole files, and adds .gz to the extension.
	Gzip bool
	// Begin starts a file. Without it, parts are stored as they come.
	Begin func(w io.Writer, schema batch.Schema) (Writer, error)
}

// Writer writes one file.
type Writer interface {
	// Row takes the next cell of each column.
	Row(columns []*batch.Cells) error
	Close() error
}

// Opener returns the sink.Opener for folders of the format.
func (f Format) Opener() sink.Opener {
	if f.Gzip {
		f.Extension += ".gz"
	}
	return func(store storage.Storage, folder string) sink.Sink {
		return table{sink.Files{Store: store, Folder: folder}, f}
	}
}

// converting bounds the memory that decoded batches take, however many parts arrive at once.
var converting = make(chan struct{}, runtime.GOMAXPROCS(0))

// convert hands the part in r to store, in the format. A part is read from its end, so it waits in a temporary file.
func (f Format) convert(ctx context.Context, r io.Reader, store func(io.Reader) error) error {
	spool, err := os.CreateTemp("", "outflow-part-")
	if err != nil {
		return err
	}
	if os.Remove(spool.Name()) != nil { // Windows removes only what is closed
		defer func() { _ = os.Remove(spool.Name()) }()
	}
	defer spool.Close()
	size, err := io.Copy(spool, r)
	if err != nil {
		return err
	}
	select {
	case converting <- struct{}{}:
		defer func() { <-converting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	decoder, err := part.NewDecoder(spool, size)
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	stored := make(chan error)
	go func() {
		err := store(reader)
		reader.CloseWithError(err)
		stored <- err
	}()
	err = f.write(ctx, writer, decoder)
	writer.CloseWithError(err)
	if storeErr := <-stored; err == nil {
		return storeErr
	}
	return err
}

func (f Format) write(ctx context.Context, file io.Writer, decoder *part.Decoder) error {
	const bufferSize = 256 << 10
	buffer := bufio.NewWriterSize(file, bufferSize)
	finish := []func() error{buffer.Flush}
	if f.Gzip {
		zipped := gzip.NewWriter(buffer)
		buffer = bufio.NewWriterSize(zipped, bufferSize)
		finish = []func() error{buffer.Flush, zipped.Close, finish[0]}
	}
	w, err := f.Begin(buffer, decoder.Schema)
	if err != nil {
		return err
	}
	if err := writeRows(ctx, w, decoder); err != nil {
		_ = w.Close()
		return err
	}
	for _, step := range append([]func() error{w.Close}, finish...) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func writeRows(ctx context.Context, w Writer, decoder *part.Decoder) error {
	for ctx.Err() == nil {
		rows, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		columns := rows.Cells()
		for range rows.Rows {
			if err := w.Row(columns); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
