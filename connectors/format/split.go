package format

import (
	"context"
	"fmt"
	"io"
	"sync"

	"golang.org/x/text/encoding/unicode"

	"outflow/connectors/format/delimited"
	"outflow/connectors/format/text"
	"outflow/connectors/storage"
	"outflow/protocol/spec"
)

const smallestPiece = 32 << 20

// splittable reports whether the settings let a reader start in the middle of the file.
func (t *Table) splittable(name string) bool {
	settings := t.options.Read
	if settings.Encoding != "" {
		if named, _ := spec.TextEncoding(settings.Encoding); named != unicode.UTF8 {
			return false
		}
	}
	compression, plainName := compressionOf(name, settings.Compression)
	format := t.formatOf(plainName)
	return compression == "none" && (format == "csv" || format == "tsv") && settings.LineColumn == "" && (settings.SkipFooter == nil || *settings.SkipFooter == 0)
}

func (t *Table) split(ctx context.Context, file storage.Object, count int64) ([]Piece, error) {
	pieces := []Piece{Whole(file)}
	if count < 2 || !t.splittable(file.Path) {
		return pieces, nil
	}
	content := &stored{ctx: ctx, store: t.store, path: file.Path, size: file.Size}
	defer content.close()
	head := make([]byte, 2)
	if _, err := content.ReadAt(head, 0); err != nil || text.Wide(head) {
		return pieces, err
	}
	content.close()
	var dialect delimited.Dialect
	var sampled int64
	err := t.each(ctx, pieces[0], func(o *opened) error {
		if sampled = o.sampled; o.table != nil {
			dialect = o.scanner.Dialect
		}
		return nil
	})
	if err != nil || sampled == 0 {
		return pieces, err
	}
	for i := int64(1); i < count; i++ {
		last := &pieces[len(pieces)-1]
		from := max(file.Size/count*i, last.Offset, sampled)
		distance, err := delimited.Boundary(io.NewSectionReader(content, from, file.Size-from), dialect)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		if cut := from + distance; distance >= 0 && cut < file.Size {
			last.Length = cut - last.Offset
			pieces = append(pieces, Piece{File: file, Offset: cut, Length: file.Size - cut})
		}
	}
	return pieces, nil
}

// resume visits a piece from the middle of a file, with the header and dialect of the file's start.
func (t *Table) resume(ctx context.Context, piece Piece, visit func(*opened) error) error {
	var file *opened
	if err := t.each(ctx, Whole(piece.File), func(o *opened) error { file = o; return nil }); err != nil {
		return err
	}
	if file == nil || file.table == nil {
		return fmt.Errorf("%s: the file has changed since it was split", piece.File.Path)
	}
	content := &stored{ctx: ctx, store: t.store, path: piece.File.Path, size: piece.Offset + piece.Length}
	defer content.close()
	window := text.NewWindow(text.UTF8(io.NewSectionReader(content, piece.Offset, piece.Length)))
	defer window.Close()
	file.scanner = delimited.NewScanner(window, file.scanner.Dialect)
	file.table.Continue(file.scanner)
	file.above = sync.OnceValues(func() (int64, error) { return t.above(ctx, piece) })
	return visit(file)
}
