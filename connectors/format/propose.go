package format

import (
	"context"

	"outflow/connectors/storage"
)

func (t *Table) propose(context.Context, storage.Object) (string, error) { return "", nil }
