package pack_test

import (
	"bytes"
	"io"
	"testing"

	"outflow/protocol/pack"
	"outflow/protocol/part"
)

func FuzzReadYieldsOnlyCheckedBytesUnderSafePaths(f *testing.F) {
	for _, path := range []string{"a/b", "../b", "_outflow/x"} {
		for _, data := range [][]byte{nil, []byte("text"), bytes.Repeat([]byte("text"), 1000)} {
			for _, wrong := range []uint32{0, 1} {
				segments, _ := pack.Encode([]pack.Piece{{Path: path, Size: int64(len(data)), Length: int64(len(data)), After: part.Checksum(0, data) + wrong}}, data)
				f.Add(bytes.Join(segments, nil))
			}
		}
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		_ = pack.Read(bytes.NewReader(packed), func(p pack.Piece, r io.Reader) error {
			data, err := io.ReadAll(r)
			if pack.CheckPath(p.Path) != nil || err == nil && (int64(len(data)) != p.Length || part.Checksum(p.Before, data) != p.After) {
				t.Fatal(p, len(data))
			}
			return err
		})
	})
}
