package folder_test

import (
	"testing"

	"outflow/connectors/sink/delta"
	"outflow/connectors/sink/folder"
	"outflow/connectors/sink/sinktest"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConformance(t *testing.T) { sinktest.Run(t, folder.Open, "pyarrow") }

func TestATableDoesNotChangeFormatInPlace(t *testing.T) {
	f := sinktest.New(t, folder.Open, "pyarrow")
	f.Write("one", spec.Overwrite, "1")
	_, err := delta.Open(f.Store, "t").Head(t.Context())
	f.Refuses(err, "another format")

	f = sinktest.New(t, delta.Open, "deltalake")
	f.Write("one", spec.Overwrite, "1")
	_, err = folder.Open(f.Store, "t").Head(t.Context())
	f.Refuses(err, "another format")
}
