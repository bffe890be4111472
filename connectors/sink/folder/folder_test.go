package folder_test

import (
	"errors"
	"strings"
	"testing"

	"outflow/connectors/sink"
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

func TestEachPartitionGetsItsOwnFileAndAnOriginIsReplaced(t *testing.T) {
	f := sinktest.New(t, folder.Open, "pyarrow")
	// Each row is a value, its partition and its origin.
	write := func(id, name string, replace map[string]bool, rows ...[3]string) error {
		var commit sink.Commit
		var parts []sink.Part
		for _, row := range rows {
			commit = f.Prepare(id, spec.Append, batch.Int64, row[0])
			commit.Parts[0].Partition, commit.Parts[0].Origin = []*string{&row[1]}, row[2]
			parts = append(parts, commit.Parts[0])
		}
		commit.Schema = append(commit.Schema, batch.Field{Name: "p", Type: batch.Of(batch.Text)})
		commit.Parts, commit.PartitionBy, commit.FileName, commit.Replace = parts, []string{"p"}, name, replace
		return errors.Join(f.Commit(commit), f.Sink().Discard(t.Context(), id))
	}
	f.Must(write("one", "all.parquet", nil, [3]string{"1", "in/out", "a"}, [3]string{"2", "5%", "b"}, [3]string{"3", "in/out", "a"}))
	f.Refuses(write("two", "more.parquet", nil, [3]string{"8", "x", "c"}, [3]string{"9", "x", "d"}), "a file of their own")
	f.Must(write("three", "", map[string]bool{"b": true}, [3]string{"4", "10:30", "b"}))
	got := testenv.Python(t, f.Dir, `result = duckdb.execute("SELECT n, p FROM read_parquet(?, hive_partitioning=true) ORDER BY n", [path + "/**/*.parquet"]).fetchall()`)
	if staged, err := (sink.Files{Store: f.Store, Folder: "t"}).Names(t.Context(), "_outflow/staged/"); got != "[(1, 'in/out'), (3, 'in/out'), (4, '10:30')]" || len(staged) > 0 || err != nil {
		t.Error(got, staged, err)
	}
}
