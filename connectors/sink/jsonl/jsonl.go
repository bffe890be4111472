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
	file io.Writer
	keys [][]byte // each with what precedes and follows it
	line []byte
}

func begin(file io.Writer, schema batch.Schema, _ string) (folder.Writer, error) {
	w := &writer{file: file}
	for _, field := range schema {
		w.keys = append(w.keys, append(render.String([]byte{','}, []byte(field.Name)), ':'))
	}
	w.keys[0][0] = '{'
	return w, nil
}

func (w *writer) Row(columns []*batch.Cells) error {
	w.line = w.line[:0]
	for i, column := range columns {
		w.line = render.JSON(append(w.line, w.keys[i]...), column)
	}
	w.line = append(w.line, "}\n"...)
	_, err := w.file.Write(w.line)
	return err
}

func (*writer) Close() error { return nil }
