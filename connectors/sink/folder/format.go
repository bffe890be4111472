package folder

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/klauspost/compress/gzip"

	"outflow/connectors/sink"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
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
	// Begin starts a file. Without it, parts are stored as they come. Files of one commit must start with
	// a heading of the same length, and join into a valid file when it is left out of all but the first.
	Begin func(w io.Writer, schema batch.Schema, commitID string) (Writer, error)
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

// stageWritten stages what write writes, compressed if the format is.
func (t table) stageWritten(ctx context.Context, commitID string, write func(io.Writer) error) (string, error) {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(buffered(writer, func(file io.Writer) error {
			if !t.format.Gzip {
				return write(file)
			}
			zipped := gzip.NewWriter(file)
			return cmp.Or(buffered(zipped, write), zipped.Close())
		}))
	}()
	name, err := t.files.Stage(ctx, commitID, sink.Rows, stagedFolder, stagedExtension, reader)
	reader.CloseWithError(err)
	<-written
	return name, err
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 256<<10)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}
