package files

import (
	"context"
	"io"
	"path"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/storage"
	"outflow/connectors/storage/share"
	"outflow/protocol/pack"
	"outflow/protocol/part"
)

// Packer takes files as they are.
type Packer interface {
	// Buffer returns the room for one pack, which is the same size every time.
	Buffer() []byte
	// Send takes the buffer back, cut to the bytes of the pieces.
	Send(pieces []pack.Piece, data []byte) error
	// Leave is told of a file that changed, of which no last piece is sent.
	Leave(path string)
}

// Pack reads the files into packs of at most size bytes.
func (s *Source) Pack(ctx context.Context, files []storage.Object, size int64, into Packer) error {
	for len(files) > 0 {
		count := 0
		for room := size; count < min(len(files), pack.MaxPieces) && files[count].Size <= room; count++ {
			room -= files[count].Size
		}
		var err error
		if count = atFolderEnd(files, count); count > 0 {
			err = s.packSmall(ctx, files[:count], into)
		} else if err = s.packLarge(ctx, files[0], into); changed(err) {
			into.Leave(files[0].Path)
			err = nil
		}
		if err != nil {
			return err
		}
		files = files[max(count, 1):]
	}
	return nil
}

// atFolderEnd takes up to a third off a count of files, if they then end with a folder. The relay can move a folder
// that came in one pack as a whole.
func atFolderEnd(files []storage.Object, count int) int {
	for end := count; end < len(files) && end > count*2/3; end-- {
		if path.Dir(files[end-1].Path) != path.Dir(files[end].Path) {
			return end
		}
	}
	return count
}

func pieceOf(file storage.Object, offset int64, data []byte, before uint32) pack.Piece {
	return pack.Piece{
		Path: file.Path, Size: file.Size, Modified: file.Modified.UTC(),
		Offset: offset, Length: int64(len(data)), Before: before, After: part.Checksum(before, data),
	}
}

// fill reads the next bytes. At the end of the file it checks that the file has not changed.
func (r *reader) fill(data []byte) error {
	if _, err := io.ReadFull(r, data); err != nil || r.offset < r.file.Size {
		return err
	}
	return r.verify()
}

func (s *Source) readWhole(ctx context.Context, file storage.Object, data []byte) error {
	if quick, ok := s.share.(share.SmallReader); ok {
		if after, ok := quick.ReadSmall(ctx, file.Path, data); ok && same(after, file) {
			return nil
		}
	}
	r := s.reader(ctx, file, 0, file.Size)
	defer r.Close()
	return r.fill(data)
}

func (s *Source) packSmall(ctx context.Context, files []storage.Object, into Packer) error {
	buffer, pieces := into.Buffer(), make([]pack.Piece, len(files))
	places, rest := make([][]byte, len(files)), buffer
	for i, file := range files {
		places[i], rest = rest[:file.Size], rest[file.Size:]
	}
	reads, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(callsAtOnce, len(files)) {
		reads.Go(func() error {
			for i := taken.Add(1) - 1; i < int64(len(files)); i = taken.Add(1) - 1 {
				switch err := s.readWhole(ctx, files[i], places[i]); {
				case err == nil:
					pieces[i] = pieceOf(files[i], 0, places[i], 0)
				case changed(err):
					into.Leave(files[i].Path)
				default:
					return err
				}
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	// The gaps that changed files leave are closed.
	whole, data := pieces[:0], buffer[:0]
	for i := range files {
		if pieces[i].Path != "" {
			whole, data = append(whole, pieces[i]), append(data, places[i]...)
		}
	}
	return into.Send(whole, data)
}

func (s *Source) packLarge(ctx context.Context, file storage.Object, into Packer) error {
	r := s.reader(ctx, file, 0, file.Size)
	defer r.Close()
	for piece := (pack.Piece{}); r.offset < file.Size; {
		data := into.Buffer()
		data = data[:min(int64(len(data)), file.Size-r.offset)]
		if err := r.fill(data); err != nil {
			return err
		}
		piece = pieceOf(file, piece.Offset+piece.Length, data, piece.After)
		if err := into.Send([]pack.Piece{piece}, data); err != nil {
			return err
		}
	}
	return nil
}

// Divide cuts files, in their order, into at most the given number of runs that take about as long to read.
func Divide(files []storage.Object, most int) (runs [][]storage.Object) {
	const opening = 64 << 10 // what opening a file costs, in bytes read
	var total, sum int64
	for _, file := range files {
		total += file.Size + opening
	}
	each, start := max(total/int64(most)+1, 16<<20), 0
	for i, file := range files {
		if sum += file.Size + opening; sum >= each || i == len(files)-1 {
			runs, start, sum = append(runs, files[start:i+1]), i+1, 0
		}
	}
	return runs
}
