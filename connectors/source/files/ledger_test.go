package files_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"outflow/connectors/source/files"
	"outflow/connectors/storage"
)

func TestALedgerKnowsTheLastVersionOfEachFile(t *testing.T) {
	random, known := rand.New(rand.NewPCG(1, 2)), map[string]storage.Object{}
	version := func(i int) storage.Object {
		return storage.Object{Path: fmt.Sprint("f", i), Size: random.Int64N(2), Modified: time.Unix(0, random.Int64N(2))}
	}
	var ledger files.Ledger
	for range 50 {
		var copied []storage.Object
		for _, i := range random.Perm(200)[:random.IntN(20)] {
			file := version(i)
			copied, known[file.Path] = append(copied, file), file
		}
		var err error
		if ledger, err = files.ParseLedger(ledger.With(copied)); err != nil {
			t.Fatal(err)
		}
		for i := range 200 {
			file := version(i)
			last, had := known[file.Path]
			if some, same := ledger.Has(file); some != had || same != (had && last == file) {
				t.Fatal(file, some, same)
			}
		}
	}
	if _, err := files.ParseLedger(ledger.With(nil)[:30]); err == nil {
		t.Fatal("a cut ledger was accepted")
	}
}
