package folder

import (
	"cmp"
	"context"
	"errors"
	"io"

	"outflow/connectors/sink"
	"outflow/internal/budget"
	"outflow/internal/fault"
	"outflow/internal/scratch"
	"outflow/protocol/part"
)

// usualShare is enough memory to convert a part whose rows are of a usual size. Half of a share is for the decoded batch,
// and the rest for the copies that its largest page makes on its way: stored, expanded, as text and in a compressor.
const usualShare = 32 << 20

var _ sink.Converter = table{}

// Convert keeps the part in a temporary file, since it is read from its end. One that outgrows its share of the memory
// is begun again with a larger share: to ask for more while holding some could deadlock.
func (t table) Convert(ctx context.Context, commitID string, r io.Reader, memory *budget.Budget) (string, error) {
	if t.format.Begin == nil {
		return t.Stage(ctx, commitID, sink.Rows, r)
	}
	spool, err := scratch.Create("")
	if err != nil {
		return "", fault.New(fault.Failed, "the relay cannot make a temporary file: %w", err).Fix("Set TMPDIR to a folder that it may write to.")
	}
	defer spool.Close()
	size, err := io.Copy(spool, r)
	if err != nil {
		return "", err
	}
	for share := int64(usualShare); ; share *= 3 {
		if err := memory.Reserve(ctx, share); err != nil {
			return "", err
		}
		name, outgrown, err := t.convert(ctx, commitID, io.NewSectionReader(spool, 0, size), share)
		if memory.Release(share); !outgrown {
			return name, err
		}
	}
}

func (t table) convert(ctx context.Context, commitID string, spool *io.SectionReader, share int64) (name string, outgrown bool, err error) {
	decoder, err := part.NewDecoder(spool, spool.Size())
	if err != nil {
		return "", false, err
	}
	decoder.Limit(share/2, share/7)
	name, err = t.stageWritten(ctx, commitID, func(file io.Writer) error {
		w, err := t.format.Begin(file, decoder.Schema, commitID)
		if err != nil {
			return err
		}
		return cmp.Or(writeRows(ctx, w, decoder), w.Close())
	})
	return name, decoder.Outgrown(), err
}

func writeRows(ctx context.Context, w Writer, decoder *part.Decoder) error {
	for ctx.Err() == nil {
		rows, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		columns := rows.Cells()
		for range rows.Rows {
			if err := w.Row(columns); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
