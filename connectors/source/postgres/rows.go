package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/protocol/batch"
)

var errMalformed = errors.New("PostgreSQL sent a row that is not in the binary format")

// rowDecoder reads a query's answer off the connection, since the library takes as long to split a row as it takes to decode it.
// A query costs the server a sixth less than COPY does.
type rowDecoder struct {
	selection *source.Selection
	columns   []string
	formats   []wireFormat
	codes     []int16
	into      *batch.Builder
	runs      batch.Runs
	run       run
}

func newRowDecoder(selection *source.Selection, into *batch.Builder) *rowDecoder {
	d := &rowDecoder{selection: selection, into: into}
	for i := range selection.Columns {
		sql, format := expression(&selection.Columns[i])
		code := int16(pgproto3.BinaryFormat)
		// Text is the same bytes either way, and costs the server less like this.
		if format == asConverted || (format == asBytes || format == asJSONB) && selection.Columns[i].Target.Kind == batch.Text {
			if code = pgproto3.TextFormat; format == asJSONB {
				format = asBytes
			}
		}
		d.columns, d.formats, d.codes = append(d.columns, sql), append(d.formats, format), append(d.codes, code)
	}
	return d
}

// query leaves the connection ready for the next, or closed.
func (d *rowDecoder) query(ctx context.Context, conn *pgconn.PgConn, sql string) error {
	if err := conn.SyncConn(ctx); err != nil {
		return classify(err)
	}
	cut := func() { _ = conn.Conn().Close() }
	defer context.AfterFunc(ctx, cut)()
	out, in := conn.Frontend(), &source.Taker{From: conn.Conn()}
	out.SendParse(&pgproto3.Parse{Query: sql})
	out.SendBind(&pgproto3.Bind{ResultFormatCodes: d.codes})
	out.SendExecute(new(pgproto3.Execute))
	out.SendSync(new(pgproto3.Sync))
	if err := out.Flush(); err != nil {
		return classify(cmp.Or(ctx.Err(), err))
	}
	ready, err := d.answer(ctx, in)
	if !ready || !in.Drained() {
		cut()
	}
	return err
}

// answer reports whether it has read up to the server's word that it is ready again.
func (d *rowDecoder) answer(ctx context.Context, in *source.Taker) (ready bool, err error) {
	var failure error
	for arrived, sent := int64(0), int64(-1); ; {
		if d.runs.Due() {
			rows, err := d.addRun(in)
			if arrived += int64(rows); err != nil {
				return false, err
			} else if rows > 0 {
				continue
			}
		}
		header, err := in.Take(5)
		var kind byte
		var body []byte
		if err == nil {
			size := int(binary.BigEndian.Uint32(header[1:])) - 4
			if kind = header[0]; size < 0 {
				return false, errMalformed
			} else if size > d.into.MaxRowBytes() {
				return false, &pgproto3.ExceededMaxBodyLenErr{MaxExpectedBodyLen: d.into.MaxRowBytes(), ActualBodyLen: size}
			}
			body, err = in.Take(size)
		}
		if err != nil {
			return false, classify(cmp.Or(failure, ctx.Err(), err))
		}
		switch kind {
		case 'D':
			if arrived++; len(body) < 2 || int(binary.BigEndian.Uint16(body)) != len(d.formats) {
				return false, errMalformed
			}
			if err := d.addRow(in, body[2:]); err != nil {
				return false, err
			}
		case 'C':
			sent = pgconn.NewCommandTag(string(body[:max(len(body)-1, 0)])).RowsAffected()
		case 'E':
			var response pgproto3.ErrorResponse
			if err := response.Decode(body); err != nil {
				return false, errMalformed
			}
			failure = pgconn.ErrorResponseToPgError(&response)
		case 'Z':
			if failure == nil && sent != arrived {
				return true, fault.New(fault.Transient, "PostgreSQL sent %d rows, but %d arrived", sent, arrived)
			}
			return true, classify(failure)
		}
	}
}

func (d *rowDecoder) element(i int) wireFormat {
	return d.selection.Columns[i].Detail.(*columnType).element.format
}

// row adds one row, whatever it holds.
func (d *rowDecoder) row(data []byte) (err error) {
	columns, size := d.into.Columns[:len(d.formats)], len(data)-4*len(d.formats)
	for i, format := range d.formats {
		if len(data) < 4 {
			return errMalformed
		}
		column, length := &columns[i], int(int32(binary.BigEndian.Uint32(data)))
		switch data = data[4:]; {
		case length < 0:
			column.AppendNull()
			continue
		case length > len(data):
			return errMalformed
		}
		value := data[:length]
		switch data = data[length:]; format {
		case asConverted:
			err = d.selection.Columns[i].AppendText(d.into, i, value)
		case asArray:
			size += (arrayGrowth - 1) * length
			err = appendArray(column, d.element(i), value)
		default:
			err = appendValue(column, format, value)
		}
		if err != nil {
			if err = d.into.Note(i, err); err != nil {
				return err
			}
		}
	}
	return d.into.EndRow(size)
}
