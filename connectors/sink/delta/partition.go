package delta

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sync/errgroup"

	"outflow/connectors/sink"
	"outflow/connectors/sink/merge"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
)

// spelled returns a partition value, which may be of a narrower type, as readers expect it for the table's.
func spelled(t batch.Type, value *string) *string {
	if value != nil && (t.Kind == batch.Decimal || t.Kind == batch.TimestampNTZ) {
		if v := merge.ParseValue(t, *value); v != nil {
			return new(t.Format(v.Number, v.Bytes))
		}
	}
	return value
}

// place moves a commit's parts into their partitions' folders. It may be repeated.
func (t *table) place(ctx context.Context, commit sink.Commit) error {
	const atOnce = 16 // a move mostly waits for the store
	moves, ctx := errgroup.WithContext(ctx)
	moves.SetLimit(atOnce)
	for _, p := range commit.Parts {
		if p.Kind != sink.Rows || len(commit.PartitionBy) == 0 {
			continue
		}
		moves.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			target := t.files.Path(commit.Place(p, 0, p.Name))
			err := storage.Move(ctx, t.files.Store, t.files.Path(p.Name), target)
			if errors.Is(err, fs.ErrNotExist) {
				_, err = t.files.Store.Stat(ctx, target)
			}
			return err
		})
	}
	return moves.Wait()
}

// discardPlaced deletes the parts that were moved for a commit that never landed.
func (t *table) discardPlaced(ctx context.Context, commitID string, logged func(name string) bool) error {
	for object, err := range t.files.Store.List(ctx, t.files.Path("")) {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(object.Path, t.files.Path(""))
		if strings.Contains(name, "/part-"+commitID+"-") && stagedName.MatchString(name) && !logged(name) {
			if err := t.files.Store.Delete(ctx, object.Path); err != nil {
				return err
			}
		}
	}
	return nil
}
