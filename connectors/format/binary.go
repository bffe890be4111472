package format

import (
	"bytes"
	"errors"
	"io"
	"math"

	"outflow/connectors/format/avrofile"
	"outflow/connectors/format/grid"
	"outflow/connectors/format/parquetfile"
	"outflow/connectors/format/record"
	"outflow/connectors/format/xlsx"
	"outflow/internal/fault"
)

func openWorkbook(in *input, layout grid.Options) (*record.Source, error) {
	content, size, err := in.random(false)
	if err != nil {
		return nil, err
	}
	archive, err := openArchive(content, size)
	if err != nil {
		head := make([]byte, 4)
		if _, _ = content.ReadAt(head, 0); bytes.Equal(head, []byte{0xd0, 0xcf, 0x11, 0xe0}) {
			return nil, fault.New(fault.Failed, "the workbook has a password, or is in the older .xls format").Fix("Save it as .xlsx without a password.")
		}
		return nil, damaged("xlsx", err)
	}
	workbook := xlsx.New(archive, in.allowance.openEntry)
	in.later(workbook.Close)
	return workbook.Open(layout, in.ahead)
}

func openAvro(in *input, schema string) (*record.Source, error) {
	reader, source, err := avrofile.Open(in, schema)
	if err != nil {
		return nil, damaged("Avro", err)
	}
	in.later(reader.Close)
	source.Reader = explained{reader, "Avro"}
	return source, nil
}

func openParquet(in *input) (*record.Source, error) {
	content, size, err := in.random(true)
	if err != nil {
		return nil, err
	}
	reader, source, err := parquetfile.Open(content, size)
	if err != nil {
		return nil, damaged("Parquet", err)
	}
	in.later(reader.Close)
	if reader.Expanded > in.allowance.most {
		return nil, in.allowance.exceeded()
	}
	if piece := in.piece; piece.Length < piece.File.Size {
		// Each piece has the share of the row groups that it has of the bytes.
		group := func(offset int64) int {
			return int(math.Round(float64(offset) / float64(piece.File.Size) * float64(reader.Groups())))
		}
		reader.Within(group(piece.Offset), group(piece.Offset+piece.Length))
	}
	source.Reader = explained{reader, "Parquet"}
	return source, nil
}

// explained adds a remedy to the errors of a library's decoder.
type explained struct {
	record.Reader
	format string
}

func (e explained) Next() ([]record.Value, error) {
	values, err := e.Reader.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(e.format, err)
	}
	return values, err
}
