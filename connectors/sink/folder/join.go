package folder

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/part"
)

// joined returns the commit's parts of rows. Where its file name has no {n}, those of each partition become one.
func (t table) joined(ctx context.Context, commit sink.Commit) ([]sink.Part, error) {
	oneFile := commit.FileName != "" && !strings.Contains(commit.FileName, "{n}")
	var groups [][]sink.Part
	byPlace := map[string]int{}
	for _, p := range commit.Parts {
		if p.Kind != sink.Rows {
			continue
		}
		place := commit.Place(p, 0, "")
		if i, seen := byPlace[place]; !seen || !oneFile {
			byPlace[place], groups = len(groups), append(groups, []sink.Part{p})
		} else if groups[i] = append(groups[i], p); p.Origin != groups[i][0].Origin {
			return nil, fault.New(fault.Failed, "file_name: each source file's rows need a file of their own, to be replaced when it changes").Fix("Put {n} in `file_name`.")
		}
	}
	parts := make([]sink.Part, len(groups))
	for i, group := range groups {
		if parts[i] = group[0]; len(group) == 1 {
			continue
		}
		for _, p := range group[1:] {
			parts[i].Summary.Rows += p.Summary.Rows
		}
		var err error
		if parts[i].Name, err = t.stageWritten(ctx, commit.ID, func(w io.Writer) error { return t.join(ctx, w, commit, group) }); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func (t table) join(ctx context.Context, w io.Writer, commit sink.Commit, parts []sink.Part) error {
	if t.format.Begin == nil {
		joiner := part.NewJoiner(w)
		if err := t.each(ctx, parts, func(i int, r io.Reader) error {
			return joiner.Add(r, stagedFile{ctx, t, parts[i].Name}, parts[i].Size)
		}); err != nil {
			return err
		}
		return joiner.Close()
	}
	var heading bytes.Buffer
	rows, err := t.format.Begin(&heading, commit.PartSchema(), commit.ID)
	if err != nil {
		return err
	}
	if err := rows.Close(); err != nil {
		return err
	}
	return t.each(ctx, parts, func(i int, r io.Reader) (err error) {
		if t.format.Gzip {
			if r, err = gzip.NewReader(r); err != nil {
				return err
			}
		}
		if _, err = io.CopyN(io.Discard, r, int64(min(i, 1)*heading.Len())); err == nil {
			_, err = io.Copy(w, r)
		}
		return err
	})
}

func (t table) each(ctx context.Context, parts []sink.Part, read func(i int, r io.Reader) error) error {
	for i, p := range parts {
		r, err := t.files.Store.Open(ctx, t.files.Path(p.Name), 0, -1)
		if err != nil {
			return err
		}
		err = read(i, r)
		if _ = r.Close(); err != nil {
			return err
		}
	}
	return nil
}

type stagedFile struct {
	ctx   context.Context
	table table
	name  string
}

func (f stagedFile) ReadAt(p []byte, offset int64) (int, error) {
	r, err := f.table.files.Store.Open(f.ctx, f.table.files.Path(f.name), offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return io.ReadFull(r, p)
}
