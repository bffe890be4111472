package delimited

import (
	"bytes"
	"errors"
	"io"

	"outflow/connectors/format/record"
)

// Boundary finds a place in r, which starts anywhere in a file, where a record starts. It returns -1 if it can prove none.
//
// A line feed either ends a record or lies in a quoted field. The second is ruled out if that field would be
// malformed or longer than a record may be, for then the reader of the text before it fails in any case.
func Boundary(r io.Reader, dialect Dialect) (int64, error) {
	if dialect.Escape != 0 || len(dialect.Delimiter) != 1 {
		return -1, nil
	}
	const tries = 1000
	const seeking, inside, afterQuote, afterSpace = 0, 1, 2, 3
	state, tried, candidate := seeking, 0, int64(0)
	buffer := make([]byte, 128<<10)
	for offset := int64(0); tried < tries && offset < 4*record.MaxBytes; {
		n, err := r.Read(buffer)
		for at := 0; at < n; at++ {
			switch c := buffer[at]; {
			case state == seeking && c == '\n':
				if state, candidate = inside, offset+int64(at)+1; dialect.Quote == 0 {
					return candidate, nil
				}
			case state == seeking:
			case state == inside:
				if next := bytes.IndexByte(buffer[at:n], dialect.Quote); next >= 0 {
					state, at = afterQuote, at+next
				} else {
					at = n
				}
			case state == afterQuote && c == dialect.Quote:
				state = inside
			case c == dialect.Delimiter[0] || c == '\n' || c == '\r':
				state, tried = seeking, tried+1
			case c == ' ':
				state = afterSpace
			default:
				return candidate, nil
			}
		}
		offset += int64(n)
		if state == inside && (errors.Is(err, io.EOF) || offset-candidate > record.MaxBytes+1<<10) {
			return candidate, nil
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return -1, err
		}
	}
	return -1, nil
}
