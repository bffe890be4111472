// Package jsonl writes a table as a folder of JSON Lines files: one object a line, with every column in it.
package jsonl

import (
	"io"

	"outflow/connectors/sink"
	"outflow/connectors/sink/folder"
	"outflow/connectors/sink/render"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Open returns the sink.Opener for JSON Lines with the given options.
func Open(options spec.Output) (sink.Opener, error) {
	return folder.Format{Extension: ".jsonl", Gzip: options.Compression == "gzip", Begin: begin}.Opener(), options.Validate(spec.JSONL)
}

type writer struct {
	file    io.Writer
	object  func([]byte, func(int) *batch.Cells) []byte
	column  func(int) *batch.Cells
	columns []*batch.Cells
	line    []byte
}

func begin(file io.Writer, schema batch.Schema, _ string) (folder.Writer, error) {
	w := &writer{file: file, object: render.Object(schema)}
	w.column = func(i int) *batch.Cells { return w.columns[i] }
	return w, nil
}

func (w *writer) Row(columns []*batch.Cells) error {
	w.columns = columns
	w.line = append(w.object(w.line[:0], w.column), '\n')
	_, err := w.file.Write(w.line)
	return err
}

func (*writer) Close() error { return nil }
