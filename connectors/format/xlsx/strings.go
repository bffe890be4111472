package xlsx

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf16"

	"outflow/connectors/format/spool"
	"outflow/connectors/format/xmlfile"
)

// sharedStrings is the workbook's table of text, which can be larger than memory.
type sharedStrings struct {
	text, ends  near
	count, size uint64
	buffer      []byte
	bounds      [16]byte
}

// near is a spool that keeps the last block read from its file, since a workbook numbers its strings as its rows first use them.
type near struct {
	spool.Spool
	block []byte
	start int64
}

// ReadAt is for after the last write.
func (n *near) ReadAt(p []byte, offset int64) (int, error) {
	const blockSize = 4 << 10
	if offset < spool.InMemory || len(p) > blockSize {
		return n.Spool.ReadAt(p, offset)
	}
	if offset < n.start || offset+int64(len(p)) > n.start+int64(len(n.block)) {
		block := slices.Grow(n.block[:0], blockSize)[:blockSize]
		size, err := n.Spool.ReadAt(block, offset)
		if n.block, n.start = block[:size], offset; size < len(p) {
			return 0, err
		}
	}
	return copy(p, n.block[offset-n.start:]), nil
}

func (s *sharedStrings) close() {
	s.text.Close()
	s.ends.Close()
}

func (s *sharedStrings) add(e *xmlfile.Tokens) (err error) {
	if e.Name.Local != "si" {
		return nil
	}
	if s.buffer, err = appendText(s.buffer[:0], e); err != nil {
		return err
	}
	if _, err := s.text.Write(s.buffer); err != nil {
		return err
	}
	s.count, s.size = s.count+1, s.size+uint64(len(s.buffer))
	_, err = s.ends.Write(binary.LittleEndian.AppendUint64(s.buffer[:0], s.size))
	return err
}

// append adds the string whose number is written in index.
func (s *sharedStrings) append(out, index []byte) ([]byte, error) {
	i, err := strconv.ParseUint(string(index), 10, 64)
	if err != nil || i >= s.count {
		return nil, errDamaged("a cell refers to text that is not there")
	}
	ends := &s.bounds
	clear(ends[:8])
	if i == 0 {
		_, err = s.ends.ReadAt(ends[8:], 0)
	} else {
		_, err = s.ends.ReadAt(ends[:], int64(i-1)*8)
	}
	if err != nil {
		return nil, err
	}
	start := binary.LittleEndian.Uint64(ends[:])
	size := int(binary.LittleEndian.Uint64(ends[8:]) - start)
	out = slices.Grow(out, size)[:len(out)+size]
	_, err = s.text.ReadAt(out[len(out)-size:], int64(start))
	return out, err
}

// appendText adds the text of a value or of a string's runs, without phonetic guides, up to the element's end.
func appendText(out []byte, t *xmlfile.Tokens) ([]byte, error) {
	start, wanted, guide := len(out), t.Name.Local == "v", false
	for depth := t.Depth; t.Depth >= depth; {
		if err := t.Next(); err != nil {
			return nil, err
		}
		switch t.Kind {
		case xmlfile.Start:
			wanted, guide = t.Name.Local == "t", guide || t.Name.Local == "rPh"
		case xmlfile.End:
			wanted, guide = false, guide && t.Name.Local != "rPh"
		case xmlfile.Text:
			if wanted && !guide {
				out = append(out, t.Text...)
			}
		}
	}
	if len(out)-start >= len("_x000D_") && bytes.Contains(out[start:], []byte("_x")) {
		out = append(out[:start], escapes.ReplaceAllFunc(out[start:], unescape)...)
	}
	return out, nil
}

// escapes matches how a workbook writes the characters that XML cannot hold, such as _x000D_.
var escapes = regexp.MustCompile(`(?:_x[0-9A-Fa-f]{4}_)+`)

func unescape(run []byte) []byte {
	var units []uint16
	for escape := range slices.Chunk(run, len("_x000D_")) {
		unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
		units = append(units, uint16(unit))
	}
	return []byte(string(utf16.Decode(units)))
}
