package share

import (
	"context"
	"io/fs"

	"outflow/connectors/storage"
)

var _ SmallReader = (*tree)(nil)

// ReadSmall makes all its calls on one goroutine, since to hand over each costs as much as to make it.
func (t *tree) ReadSmall(ctx context.Context, path string, data []byte) (after storage.Object, ok bool) {
	size := int64(len(data))
	if size > pieceSize || checkPath(path) != nil {
		return after, false
	}
	w, err := t.session(ctx)
	if err != nil {
		return after, false
	}
	var piece []byte
	info, err := start(w, func() (fs.FileInfo, error) {
		handle, err := w.Session.Open(path)
		if err != nil {
			return nil, err
		}
		defer start(w, func() (struct{}, error) { return struct{}{}, handle.Close() })
		piece = takePiece(size)
		if n, err := handle.ReadAt(piece, 0); n < len(piece) {
			return nil, err
		}
		return handle.Stat()
	}).result(ctx, w, "read", path)
	if err != nil || info == nil {
		return after, false
	}
	copy(data, piece)
	release(piece)
	return object(path, info), true
}
