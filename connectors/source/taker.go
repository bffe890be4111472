package source

import "io"

// Taker cuts a long answer into messages without copying each.
type Taker struct {
	From           io.Reader
	buffer, unread []byte
	kept           []byte
}

// Take returns the next n bytes, which are valid until the next call.
func (t *Taker) Take(n int) (taken []byte, err error) {
	if len(t.unread) < n {
		if err := t.fill(n); err != nil {
			return nil, err
		}
	}
	taken, t.unread = t.unread[:n], t.unread[n:]
	return taken, nil
}

// Await returns once n bytes are Unread.
func (t *Taker) Await(n int) error {
	if len(t.unread) < n {
		return t.fill(n)
	}
	return nil
}

// Keep makes what has been taken stay valid until the next Keep.
func (t *Taker) Keep() {
	t.buffer, t.kept = t.kept, t.buffer
	t.unread = append(t.buffer[:0], t.unread...)
}

// Unread returns what has been read and not taken.
func (t *Taker) Unread() []byte { return t.unread }

// Skip takes n of the Unread bytes.
func (t *Taker) Skip(n int) { t.unread = t.unread[n:] }

// Drained reports whether all that was read has been taken.
func (t *Taker) Drained() bool { return len(t.unread) == 0 }

func (t *Taker) fill(n int) error {
	if size := max(n, min(4*len(t.buffer), readBuffer), 4<<10); size > len(t.buffer) { // small, for the sake of small tables
		t.buffer = make([]byte, size+size/64) // the next large message may be a little larger
	}
	kept := copy(t.buffer, t.unread)
	read, err := io.ReadAtLeast(t.From, t.buffer[kept:], n-kept)
	t.unread = t.buffer[:kept+read]
	return err
}
