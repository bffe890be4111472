package files

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/storage"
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
		if count > 0 {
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

// readPiece fills data with the reader's next bytes. At the end of the file it checks that the file has not changed.
func readPiece(r *reader, data []byte, before uint32) (pack.Piece, error) {
	piece := pack.Piece{Path: r.file.Path, Size: r.file.Size, Modified: r.file.Modified.UTC(), Offset: r.offset, Length: int64(len(data)), Before: before}
	_, err := io.ReadFull(r, data)
	if piece.After = part.Checksum(before, data); err == nil && piece.Last() {
		err = r.verify()
	}
	return piece, err
}

func (s *Source) packSmall(ctx context.Context, files []storage.Object, into Packer) error {
	buffer, pieces := into.Buffer(), make([]pack.Piece, len(files))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(callsAtOnce)
	rest := buffer
	for i, file := range files {
		data := rest[:file.Size]
		rest = rest[file.Size:]
		reads.Go(func() error {
			r := s.reader(ctx, file, 0, file.Size)
			defer r.Close()
			piece, err := readPiece(r, data, 0)
			if changed(err) {
				into.Leave(file.Path)
				return nil
			}
			pieces[i] = piece
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	// The gaps that changed files leave are closed.
	whole, data, rest := pieces[:0], buffer[:0], buffer
	for i, file := range files {
		if pieces[i].Path != "" {
			whole, data = append(whole, pieces[i]), append(data, rest[:file.Size]...)
		}
		rest = rest[file.Size:]
	}
	return into.Send(whole, data)
}

func (s *Source) packLarge(ctx context.Context, file storage.Object, into Packer) error {
	r := s.reader(ctx, file, 0, file.Size)
	defer r.Close()
	for piece := (pack.Piece{}); r.offset < file.Size; {
		data := into.Buffer()
		data = data[:min(int64(len(data)), file.Size-r.offset)]
		var err error
		if piece, err = readPiece(r, data, piece.After); err != nil {
			return err
		}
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
