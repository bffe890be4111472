package format

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"outflow/internal/bytesize"
	"outflow/internal/fault"
)

// Unless `max_expanded` is set, a file may expand to usualExpansion times its size, and always to leastExpanded.
const (
	usualExpansion = 200
	leastExpanded  = 1 << 30
	largestWindow  = 128 << 20 // of zstd, which `zstd --long` uses
)

var compressionsByExtension = map[string]string{".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".zip": "zip"}

// compressionOf returns how a file is compressed, and its name without the extension that says so.
func compressionOf(name, setting string) (compression, plainName string) {
	if compression = compressionsByExtension[extension(name)]; compression != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return cmp.Or(setting, compression, "none"), name
}

// unpack calls visit with the piece's bytes after decompression, or with those of each entry of an archive.
func (t *Table) unpack(ctx context.Context, piece Piece, visit func(*input) error) error {
	if piece.Length == 0 {
		return nil
	}
	most, err := bytesize.Parse("max_expanded", t.options.Read.MaxExpanded, max(leastExpanded, usualExpansion*piece.File.Size), 1)
	if err != nil {
		return err
	}
	file := &stored{ctx: ctx, store: t.store, path: piece.File.Path, size: piece.Length}
	defer file.close()
	in := &input{Reader: io.NewSectionReader(file, 0, file.size), name: file.path, file: file, allowance: &allowance{ctx: ctx, most: most}}
	if piece.frame != nil {
		file.size, in.file = piece.Offset+piece.Length, nil
		in.Reader = io.MultiReader(strings.NewReader(piece.frame.head), io.NewSectionReader(file, piece.Offset, piece.Length), strings.NewReader(piece.frame.tail))
	} else if t.plainFormat(file.path) == "parquet" {
		file.size, in.piece = piece.File.Size, piece
		in.Reader = io.NewSectionReader(file, 0, file.size)
	}
	var compression string
	if compression, in.plainName = compressionOf(in.name, t.options.Read.Compression); compression == "zip" {
		return t.unzip(in, visit)
	}
	return expand(in, compression, visit)
}

func expand(in *input, compression string, visit func(*input) error) (err error) {
	defer in.close()
	var expanded io.Reader
	switch compression {
	case "gzip":
		expanded, err = gzip.NewReader(in.Reader)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(in.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow)); err == nil {
			in.later(decoder.Close)
		}
		expanded = decoder
	case "zip":
		return fault.New(fault.Failed, "%s: an archive inside an archive is not read", in.name).Fix("Leave it out with `read.entries`, or unpack it first.")
	default:
		return visit(in)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, damaged(compression, err))
	}
	in.Reader, in.file = in.ahead(in.allowance.limit(expanded, compression)), nil
	return visit(in)
}

func openArchive(r io.ReaderAt, size int64) (*zip.Reader, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are only compared and shown
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader) // which is faster than the standard one
	return archive, nil
}

func (t *Table) unzip(in *input, visit func(*input) error) error {
	archive, err := openArchive(in.file, in.file.size)
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, damaged("zip", err))
	}
	pattern := t.options.Read.Entries
	entries := slices.DeleteFunc(slices.Clone(archive.File), func(entry *zip.File) bool {
		name := strings.ReplaceAll(entry.Name, `\`, "/")
		base := path.Base(name)
		litter := strings.HasPrefix(name, "__MACOSX/") || strings.HasPrefix(base, ".") || strings.HasPrefix(base, "~$") || base == "Thumbs.db" || base == "desktop.ini"
		return litter || strings.HasSuffix(name, "/") || pattern != "" && !doublestar.MatchUnvalidated(pattern, name)
	})
	if len(entries) == 0 && pattern != "" {
		return fault.New(fault.Failed, "%s: no entry matches %s", in.name, pattern).Fix("Correct `read.entries`; **/ stands for any folders.")
	}
	for _, entry := range entries {
		inner := &input{name: in.name + "/" + strings.ToValidUTF8(entry.Name, "?"), allowance: in.allowance}
		content, err := in.allowance.openEntry(entry)
		if err != nil {
			return fmt.Errorf("%s: %w", inner.name, err)
		}
		var compression string
		compression, inner.plainName = compressionOf(entry.Name, "")
		if inner.Reader = inner.ahead(content); entry.UncompressedSize64 > 0 {
			if err := expand(inner, compression, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// allowance is how far all that is compressed in one file may expand.
type allowance struct {
	ctx  context.Context
	most int64
	used atomic.Int64
}

func (a *allowance) exceeded() error {
	return fault.New(fault.Failed, "the file expands to more than the limit of %s", bytesize.Format(a.most)).
		Fix("If it really is that large, raise `read.max_expanded`.")
}

// openEntry opens an entry of a zip archive. It holds nothing that needs closing.
func (a *allowance) openEntry(entry *zip.File) (io.Reader, error) {
	const encrypted = 1
	if entry.Flags&encrypted != 0 {
		return nil, fault.New(fault.Failed, "the entry is encrypted").Fix("Deliver the archive without a password.")
	}
	if entry.UncompressedSize64 > uint64(max(a.most-a.used.Load(), 0)) {
		return nil, a.exceeded()
	}
	content, err := entry.Open()
	if err != nil {
		return nil, damaged("zip", err)
	}
	return a.limit(content, "zip"), nil
}

func (a *allowance) limit(r io.Reader, compression string) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		if a.used.Add(int64(n)) > a.most {
			return 0, a.exceeded()
		}
		if err != nil && err != io.EOF {
			return n, damaged(compression, err)
		}
		return n, cmp.Or(context.Cause(a.ctx), err)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// damaged explains a decoder's error, unless it is one that came through the decoder from below.
func damaged(format string, err error) error {
	_, explained := errors.AsType[*fault.Error](err)
	if _, below := errors.AsType[storeError](err); below || explained {
		return err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fault.New(fault.Failed, "the file is damaged, cut short or not %s: %w", format, err).
		Fix("Deliver it again, or correct `read.format` or `read.compression`.")
}
