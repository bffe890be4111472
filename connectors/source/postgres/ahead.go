package postgres

import (
	"encoding/binary"
	"io"

	"outflow/connectors/source"
)

// largeRow is the size from which the socket's buffers cannot keep the server busy while a row is encoded.
const largeRow = 2 << 20

// addRow adds the row that was last taken. The message after a large one is fetched meanwhile: the server holds back
// a row's last bytes until it has made the next, so otherwise the two would only ever work in turn.
func (d *rowDecoder) addRow(in *source.Taker, row []byte) error {
	if len(row) < largeRow {
		return d.row(row)
	}
	in.Keep()
	fetched, most := make(chan struct{}), d.into.MaxRowBytes()
	go func() {
		defer close(fetched)
		// Whoever takes the message meets any failure again.
		if in.Await(5) == nil {
			if size := int(binary.BigEndian.Uint32(in.Unread()[1:])); size <= most {
				_ = in.Await(1 + size)
			}
		}
	}()
	err := d.row(row)
	if conn, closes := in.From.(io.Closer); err != nil && closes {
		_ = conn.Close() // the query is given up, and the next row may be a long way off
	}
	<-fetched
	return err
}
