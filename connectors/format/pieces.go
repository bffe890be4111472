package format

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"outflow/connectors/format/avrofile"
	"outflow/connectors/format/parquetfile"
	"outflow/connectors/format/record"
	"outflow/connectors/format/text"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
)

const (
	// smallestDense is the least piece of Parquet or Avro, and smallestNamed of JSON or XML, whose records take more room.
	smallestDense = 8 << 20
	smallestNamed = 16 << 20
	// searched is how far the end of a record or of a block is sought.
	searched = 1 << 20
)

// frame is what makes a run of a file's records a file of its own.
type frame struct{ head, tail string }

// plainFormat returns the format of a file that is not compressed, or "".
func (t *Table) plainFormat(name string) string {
	if compression, plainName := compressionOf(name, t.options.Read.Compression); compression == "none" {
		return t.formatOf(plainName)
	}
	return ""
}

// splitDense cuts Parquet or Avro.
func (t *Table) splitDense(ctx context.Context, file storage.Object, count int64) ([]Piece, error) {
	pieces := []Piece{Whole(file)}
	if count < 2 {
		return pieces, nil
	}
	err := t.each(ctx, pieces[0], func(o *opened) (err error) {
		if t.learnsSpelling(o.Columns) {
			return nil
		}
		switch reader := o.Reader.(explained).Reader.(type) {
		case *parquetfile.Reader:
			pieces, count = nil, min(count, int64(max(reader.Groups(), 1)))
			for i := range count {
				start := file.Size * i / count
				pieces = append(pieces, Piece{File: file, Offset: start, Length: file.Size*(i+1)/count - start})
			}
		case *avrofile.Reader:
			if header, marker := reader.Header(); t.options.Read.LineColumn == "" && int64(len(header)) < file.Size/count && looksRandom(marker) {
				pieces, err = t.cut(ctx, file, count, frame{head: string(header)}, func(data []byte) []int {
					if at := bytes.Index(data, marker); at >= 0 {
						return []int{at + len(marker), at + len(marker)}
					}
					return nil
				})
			}
		}
		return err
	})
	return pieces, err
}

// looksRandom tells a marker that only a block ends with from one that a writer was given, such as zeros, which values can hold too.
func looksRandom(marker []byte) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(marker)))
	return len(distinct) > len(marker)/2 && slices.Max(marker) >= 0x80
}

// learnsSpelling reports whether text of a file's columns becomes another type, which depends on the rows above it.
func (t *Table) learnsSpelling(columns batch.Schema) bool {
	names := record.NamesOf(t.inputs)
	return slices.ContainsFunc(columns, func(column batch.Field) bool {
		i := names.Find(column.Name)
		return i >= 0 && t.targets[i] >= 0 && batch.Schema{column}.Contains(batch.Text) && !column.Type.Equal(t.inputs[i].Type)
	})
}

// cut divides a file into about count pieces. For bytes of it, gap returns where one record ends and the next starts, or nil.
func (t *Table) cut(ctx context.Context, file storage.Object, count int64, around frame, gap func([]byte) []int) ([]Piece, error) {
	content := &stored{ctx: ctx, store: t.store, path: file.Path, size: file.Size, scattered: true}
	defer content.close()
	pieces, buffer := []Piece{{File: file, Length: file.Size, frame: &frame{}}}, make([]byte, searched)
	for i := int64(1); i < count; i++ {
		last := &pieces[len(pieces)-1]
		from := max(file.Size/count*i, last.Offset+1)
		var at []int
		for size := 16 << 10; at == nil && size <= searched; size *= 8 {
			n, err := content.ReadAt(buffer[:size], from)
			if err != nil && err != io.EOF { //nolint:errorlint // one that wraps it is a failure
				return nil, err
			}
			at = gap(buffer[:n])
		}
		if at == nil || from+int64(at[1]) == file.Size {
			break
		}
		last.Length, last.frame.tail = from+int64(at[0])-last.Offset, around.tail
		start := from + int64(at[1])
		pieces = append(pieces, Piece{File: file, Offset: start, Length: file.Size - start, frame: &frame{head: around.head}})
	}
	return pieces, nil
}

var (
	jsonStart = regexp.MustCompile(`^\x{feff}?\s*(\[?)\s*(\{\s*"\w*"\s*:)`)
	lineGap   = regexp.MustCompile(`\}\r?\n()\{`)
	xmlStart  = regexp.MustCompile(`^(\x{feff}?(?:<\?xml\s+version\s*=\s*\S+(?i:\s+encoding\s*=\s*.utf-8.)?(?:\s+standalone\s*=\s*\S+)?\s*\?>)?` +
		`\s*<((?:\w+:)?([\w.-]+))(?:\s[^<>]*)?>)\s*<([\w:.-]+)[\s/>]`)
)

// guessPieces cuts JSON or XML where a record of its outermost level seems to start. A wrong guess leaves
// something open at the end of a piece, so the cuts are right if every piece can be parsed.
func (t *Table) guessPieces(ctx context.Context, file storage.Object) ([]Piece, error) {
	const most = 64
	settings, format, count := t.options.Read, t.plainFormat(file.Path), min(file.Size/smallestNamed, most)
	if count < 2 || settings.Encoding != "" || settings.LineColumn != "" || !slices.Contains([]string{"json", "jsonl", "xml"}, format) {
		return nil, nil
	}
	content, start := &stored{ctx: ctx, store: t.store, path: file.Path, size: file.Size, scattered: true}, make([]byte, 16<<10)
	defer content.close()
	if _, err := content.ReadAt(start, 0); err != nil {
		return nil, err
	}
	var around frame
	var gap *regexp.Regexp
	asJSON, asXML := jsonStart.FindStringSubmatch(string(start)), xmlStart.FindStringSubmatch(string(start))
	switch {
	case format == "xml" && asXML != nil && !strings.HasSuffix(strings.ToLower(strings.TrimRight(settings.Record, "/")), strings.ToLower(asXML[3])):
		around, gap = frame{asXML[1], "</" + asXML[2] + ">"}, regexp.MustCompile(`()<`+regexp.QuoteMeta(asXML[4])+`[\s/>]`)
	case format == "xml" || asJSON == nil || settings.Record != "":
		return nil, nil
	case asJSON[1] == "":
		gap = lineGap
	case format == "json": // in JSON Lines, what cannot be parsed is only a bad row
		around, gap = frame{"[", "]"}, regexp.MustCompile(`\}\s*(,)\s*`+regexp.QuoteMeta(asJSON[2]))
	default:
		return nil, nil
	}
	return t.cut(ctx, file, count, around, func(data []byte) []int {
		if at := gap.FindSubmatchIndex(data); at != nil {
			return at[2:]
		}
		return nil
	})
}

// joinPieces makes at most the given number of framed pieces.
func joinPieces(pieces []Piece, most int) (joined []Piece) {
	for run := range slices.Chunk(pieces, (len(pieces)+most-1)/most) {
		first, last := run[0], run[len(run)-1]
		first.Length, first.frame = last.Offset+last.Length-first.Offset, &frame{first.frame.head, last.frame.tail}
		joined = append(joined, first)
	}
	return joined
}

// above returns what to add to the lines or records of a framed piece, for those of its file.
func (t *Table) above(ctx context.Context, piece Piece) (int64, error) {
	content := &stored{ctx: ctx, store: t.store, path: piece.File.Path, size: piece.Offset}
	defer content.close()
	before := io.NewSectionReader(content, 0, piece.Offset)
	if t.plainFormat(piece.File.Path) == "avro" {
		return avrofile.Count(before)
	}
	var counter text.Counter
	_, err := io.CopyBuffer(&counter, before, make([]byte, 256<<10))
	if piece.frame != nil {
		counter.Lines -= text.CountLines([]byte(piece.frame.head))
	}
	return counter.Lines, err
}
