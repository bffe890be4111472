package folder

import (
	"context"

	"outflow/connectors/sink"
)

var _ sink.Scanner = table{}

func (t table) DataFiles(ctx context.Context) (files []sink.DataFile, err error) {
	m, err := t.current(ctx)
	for _, f := range m.Files {
		files = append(files, sink.DataFile{Name: f.Name, Size: f.Size, Origin: f.Origin})
	}
	return files, err
}
