package local_test

import (
	"os"
	"path/filepath"
	"testing"

	"outflow/connectors/storage"
	"outflow/connectors/storage/local"
	"outflow/connectors/storage/storagetest"
)

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Storage { return local.New(filepath.Join(t.TempDir(), "lake")) })
}

func TestSweepRemovesOnlyWhatACrashLeftUnderThePrefix(t *testing.T) {
	dir := t.TempDir()
	kept := map[string]bool{".part-a-1.parquet.ABCD2345.tmp": false, ".part-b-1.parquet.ABCD2345.tmp": true, "part-a-2.parquet": true}
	for name := range kept {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := local.New(dir).(storage.Sweeper).Sweep(t.Context(), "part-a-"); err != nil {
		t.Fatal(err)
	}
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
