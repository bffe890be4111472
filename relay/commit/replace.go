package commit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/relay/destination"
	"outflow/relay/state"
)

// survivors stages again the rows that share a data file with those that the commit replaces.
func (c *Committer) survivors(ctx context.Context, table *state.Table, target destination.Table, commit sink.Commit) (parts []sink.Part, err error) {
	scanner, ok := target.Sink.(sink.Scanner)
	if !ok || len(commit.Replace) == 0 {
		return nil, nil
	}
	files, err := scanner.DataFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		origin := part.ParseOrigin(file.Origin)
		if origin == nil {
			return nil, fault.New(fault.Failed, "a changed file's earlier rows cannot be found, because another program wrote %s, as a compaction does", file.Name).
				Fix("Run once with `--reload %s`, which replaces the table's rows with those of the files that are there now.", table.Name)
		}
		kept := slices.DeleteFunc(slices.Clone(origin), func(run part.Run) bool { return commit.Replace[run.File] })
		if len(kept) == 0 || len(kept) == len(origin) {
			continue
		}
		encoder := part.NewEncoder(commit.PartSchema(), target.Classic).SetCodec(table.Output.PartCodec(table.Format))
		rewritten, err := c.rewrite(ctx, target, commit, file, encoder)
		if err != nil {
			return nil, err
		}
		if rewritten.Origin = kept.String(); rewritten.Summary.Rows != kept.Rows() {
			return nil, fault.New(fault.Failed, "%s does not hold the rows that its table says", file.Name).Fix("Run once with `--reload %s`.", table.Name)
		}
		parts = append(parts, rewritten)
	}
	return parts, nil
}

func (c *Committer) rewrite(ctx context.Context, target destination.Table, commit sink.Commit, file sink.DataFile, encoder *part.Encoder) (staged sink.Part, err error) {
	if err := c.memory.Reserve(ctx, 3*file.Size); err != nil {
		return staged, err
	}
	defer c.memory.Release(3 * file.Size)
	r, err := target.Files.Store.Open(ctx, target.Files.Path(file.Name), 0, file.Size)
	if err != nil {
		return staged, err
	}
	defer r.Close()
	data := make([]byte, file.Size)
	if _, err := io.ReadFull(r, data); err != nil {
		return staged, err
	}
	decoder, err := part.NewDecoder(bytes.NewReader(data), file.Size)
	if err != nil {
		return staged, err
	}
	if !slices.EqualFunc(decoder.Schema, commit.PartSchema(), func(a, b batch.Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) {
		return staged, fault.New(fault.Failed, "%s has other columns than its table", file.Name).Fix("Run once with --reload.")
	}
	if err := filter(decoder, encoder, part.ParseOrigin(file.Origin), commit.Replace); err != nil {
		return staged, err
	}
	p, err := encoder.Finish()
	if err != nil {
		return staged, err
	}
	defer p.Release()
	data = data[:0]
	_ = p.Frames(0, make([]byte, 64<<10), func(_ int64, frame []byte) error { data = append(data, frame...); return nil })
	staged = sink.Part{Kind: sink.Rows, Size: p.Size}
	if staged.Summary, err = part.Inspect(data[len(data)-p.FooterSize:], p.Size, commit.PartSchema()); err == nil {
		staged.Name, err = target.Stage(ctx, commit.ID, sink.Rows, bytes.NewReader(data))
	}
	return staged, err
}

// filter copies the rows whose files are not replaced. It uses up origin.
func filter(from *part.Decoder, to *part.Encoder, origin part.Origin, replaced map[string]bool) error {
	for {
		rows, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kept, dropped := &batch.Batch{Columns: batch.NewColumns(from.Schema)}, &batch.Batch{Columns: batch.NewColumns(from.Schema)}
		homes := make([]*batch.Batch, rows.Rows)
		for i := range homes {
			for len(origin) > 1 && origin[0].Rows == 0 {
				origin = origin[1:]
			}
			if homes[i] = kept; replaced[origin[0].File] {
				homes[i] = dropped
			}
			homes[i].Rows++
			origin[0].Rows--
		}
		for i := range rows.Columns {
			cells := batch.NewWalker(&rows.Columns[i])
			for _, home := range homes {
				cells.CopyTo(&home.Columns[i])
			}
		}
		if kept.Rows == 0 {
			continue
		}
		if err := to.Write(kept); err != nil {
			return err
		}
	}
}
