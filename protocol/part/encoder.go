package part

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"outflow/internal/version"
	"outflow/protocol/batch"
)

// Encoder turns batches of plain rows into parts. Each batch becomes one version 1 data page for each column.
type Encoder struct {
	layout  *layout
	classic bool
	codec   string
	size    int
	chunks  []chunk
	arena   arena
	rows    int64
	pages   int
}

// NewEncoder returns an encoder for the schema. A classic encoder keeps to what old readers know:
// plain and dictionary pages, snappy, and a converted type on every timestamp.
func NewEncoder(schema batch.Schema, classic bool) *Encoder {
	e := &Encoder{layout: newLayout(schema), classic: classic}
	if classic {
		e.layout.convertZoneless()
	}
	e.reset()
	return e
}

// SetCodec chooses zstd, snappy, gzip or none for every column, before the first Write.
// The empty name leaves the choice to the encoder.
func (e *Encoder) SetCodec(name string) *Encoder {
	e.codec = name
	e.reset()
	return e
}

// Foresee tells the encoder at about what Memory its parts are finished.
func (e *Encoder) Foresee(size int) *Encoder {
	e.size = size
	return e
}

func (e *Encoder) reset() {
	e.chunks, e.arena, e.rows, e.pages = make([]chunk, len(e.layout.leaves)), arena{}, 0, 0
	for i := range e.chunks {
		e.chunks[i] = chunk{leaf: &e.layout.leaves[i], classic: e.classic, codec: e.codec, arena: &e.arena}
	}
}

// Write adds the batch to the part in hand. It keeps no reference to the batch.
func (e *Encoder) Write(b *batch.Batch) error {
	s := takeScratch()
	defer s.giveBack()
	pages := foreseePages(b, e.size)
	for i := range e.chunks {
		e.chunks[i].foreseenPages = pages
		if err := e.chunks[i].writePage(s, b); err != nil {
			return err
		}
	}
	e.rows += int64(b.Rows)
	e.pages += len(e.chunks)
	return nil
}

// Rows returns the number of rows in the part in hand.
func (e *Encoder) Rows() int64 { return e.rows }

// Memory estimates the bytes that the part in hand takes.
func (e *Encoder) Memory() int {
	const perPage = 96 // its entries in a list of segments
	total := len(e.arena.blocks)*blockSize + e.pages*perPage
	for i := range e.chunks {
		total += e.chunks[i].dictionary.memory() + e.chunks[i].measures.memory
	}
	return total
}

// Finish returns the part in hand, which may have no rows, and starts the next.
func (e *Encoder) Finish() (*Part, error) {
	defer e.reset()
	s := takeScratch()
	defer s.giveBack()

	p := &Part{Rows: e.rows}
	p.add([]byte(magic))
	file := format.FileMetaData{
		Version: 1, Schema: e.layout.elements, NumRows: e.rows, RowGroups: []format.RowGroup{},
		CreatedBy: createdBy + version.Version,
	}
	group := format.RowGroup{NumRows: e.rows, FileOffset: p.Size}
	for i := range e.chunks {
		column, err := e.chunks[i].finish(s, p)
		if err != nil {
			return nil, err
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: column})
		group.TotalByteSize += column.TotalUncompressedSize
		group.TotalCompressedSize += column.TotalCompressedSize
		file.ColumnOrders = append(file.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	if e.rows > 0 {
		file.RowGroups = append(file.RowGroups, group)
	}
	footer, err := encodeFooter(&file)
	if err != nil {
		return nil, err
	}
	p.add(footer)
	p.FooterSize, p.arena = len(footer), e.arena
	return p, nil
}

func encodeFooter(file *format.FileMetaData) ([]byte, error) {
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), file)
	return append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...), err
}
