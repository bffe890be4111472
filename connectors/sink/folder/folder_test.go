package folder_test

import (
	"strings"
	"testing"

	"outflow/connectors/sink/delta"
	"outflow/connectors/sink/folder"
	"outflow/connectors/sink/folder/foldertest"
	"outflow/connectors/sink/sinktest"
	"outflow/protocol/batch"
	"outflow/protocol/part/parttest"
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

func TestPartsAreJoinedUnderANameWithoutANumber(t *testing.T) {
	got := testenv.Python(t, foldertest.Random(t, folder.Open, parttest.Everything(), 1), foldertest.Prelude+`
assert pq.read_table(out).equals(truth)
assert duckdb.execute("FROM read_parquet(?)", [out]).to_arrow_table().select(["c0", "c6", "lists"]).to_pylist() == truth.select(["c0", "c6", "lists"]).to_pylist()
result = pq.read_metadata(out).num_row_groups`)
	if got != "2" {
		t.Errorf("%s row groups", got)
	}
}

func TestANamedFileReplacesOnlyWhatTheCommitRemoves(t *testing.T) {
	f := sinktest.New(t, folder.Open, "pyarrow")
	write := func(id string, write spec.Write, name string, values ...string) error {
		commit := f.Prepare(id, write, batch.Int64, values...)
		commit.FileName = name
		return f.Commit(commit)
	}
	f.Must(write("one", spec.Overwrite, "n.parquet", "1"))
	f.Must(write("two", spec.Overwrite, "n.parquet", "2"))
	f.Must(write("three", spec.Overwrite, "N.parquet", "3"))
	f.Refuses(write("four", spec.Append, "N.parquet", "4"), "has a file named N.parquet")
	f.Expect("3")
	f.Must(write("five", spec.Append, "{n}.parquet", "5", "6"))
	f.Must(write("six", spec.Append, "{n}.parquet", "7"))
	f.Expect("3", "5", "6", "7")
	f.Must(write("seven", spec.Overwrite, "{n}.parquet", "8"))
	f.Expect("8")
	f.Must(f.Store.Put(t.Context(), "t/theirs.txt", strings.NewReader("x"), false))
	f.Refuses(write("eight", spec.Overwrite, "theirs.txt", "9"), "has a file named theirs.txt")
}
