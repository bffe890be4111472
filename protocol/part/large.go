package part

import "github.com/parquet-go/parquet-go/format"

// largeValues is the size from which a page's values are left where they are, as the scratch's tail. Only a very large row makes such a page.
const largeValues = 5 << 20

// arenaWriter stores what it is given.
type arenaWriter struct {
	*arena
	segments [][]byte
	size     int
}

func (w *arenaWriter) Write(data []byte) (int, error) {
	w.segments, w.size = w.store(w.segments, data), w.size+len(data)
	return len(data), nil
}

// storeBody compresses s.page and s.tail into the arena. With zstd the tail is not copied on its way.
func (c *chunk) storeBody(s *scratch, segments [][]byte) (_ [][]byte, plain, stored int) {
	tail := s.tail
	if s.tail = nil; tail == nil || c.meta.Codec != format.Zstd {
		s.page = append(s.page, tail...)
		body := s.compress(c.meta.Codec)
		return c.arena.store(segments, body), len(s.page), len(body)
	}
	to := &arenaWriter{arena: c.arena, segments: segments}
	s.zstd.ResetContentSize(to, int64(len(s.page)+len(tail)))
	// Writing to memory cannot fail.
	_, _ = s.zstd.Write(s.page)
	_, _ = s.zstd.Write(tail)
	_ = s.zstd.Close()
	s.zstd.Reset(nil) // which lets go of the part
	return to.segments, len(s.page) + len(tail), to.size
}
