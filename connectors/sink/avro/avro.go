// Package avro writes a table as a folder of Avro container files.
package avro

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"outflow/connectors/sink"
	"outflow/connectors/sink/folder"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

const (
	blockSize    = 256 << 10
	deflateLevel = 3
)

// Open returns the sink.Opener for Avro with the given options.
func Open(options spec.Output) (sink.Opener, error) {
	if err := options.Validate(spec.Avro); err != nil {
		return nil, err
	}
	format := folder.Format{Extension: ".avro", Forbids: forbids}
	var supplied *avro.Schema
	if options.Avro.Schema != "" {
		var err error
		if supplied, err = avro.Parse(options.Avro.Schema); err != nil {
			return nil, fault.New(fault.Invalid, "avro.schema: %w", err).Fix("Give the text of a valid .avsc file.")
		}
		if supplied.Root().Type != "record" {
			return nil, fault.New(fault.Invalid, "avro.schema: it is not a record").Fix("Give a record with a field for each column.")
		}
	}
	format.Begin = func(file io.Writer, columns batch.Schema, commitID string) (folder.Writer, error) {
		return begin(file, columns, supplied, options.Compression, commitID)
	}
	return format.Opener(), nil
}

type writer struct {
	*ocf.Writer
	fields recordEncoder
	row    []byte
}

func begin(file io.Writer, columns batch.Schema, schema *avro.Schema, compression, commitID string) (_ folder.Writer, err error) {
	if schema == nil {
		if schema, err = schemaFor(columns); err != nil {
			return nil, err
		}
	}
	w := new(writer)
	if w.fields, err = resolveRecord(columns, schema.Root(), ""); err != nil {
		return nil, err
	}
	marker := sha256.Sum256([]byte(commitID)) // shared by a commit's files, so that their blocks can be joined
	options := []ocf.WriterOpt{ocf.WithBlockBytes(blockSize), ocf.WithSyncMarker([16]byte(marker[:]))}
	switch compression {
	case "", "deflate":
		options = append(options, ocf.WithCodec(&deflater{Codec: ocf.DeflateCodec(deflateLevel)}))
	case "snappy":
		options = append(options, ocf.WithCodec(ocf.SnappyCodec()))
	case "zstd":
		codec, err := ocf.ZstdCodec([]zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockSize)}, nil)
		if err != nil {
			return nil, err
		}
		options = append(options, ocf.WithCodec(codec))
	}
	w.Writer, err = ocf.NewWriter(file, schema, options...)
	return w, err
}

func (w *writer) Row(columns []*batch.Cells) (err error) {
	if w.row, err = w.fields.encode(w.row[:0], func(i int) *batch.Cells { return columns[i] }); err == nil {
		_, err = w.Write(w.row)
	}
	return err
}

// deflater keeps one faster compressor for all blocks, where the library makes one for each.
type deflater struct {
	ocf.Codec
	writer *flate.Writer
	block  bytes.Buffer
}

func (d *deflater) Compress(rows []byte) (_ []byte, err error) {
	if d.block.Reset(); d.writer != nil {
		d.writer.Reset(&d.block)
	} else if d.writer, err = flate.NewWriter(&d.block, deflateLevel); err != nil {
		return nil, err
	}
	_, err = d.writer.Write(rows)
	err = cmp.Or(err, d.writer.Close())
	return d.block.Bytes(), err
}
