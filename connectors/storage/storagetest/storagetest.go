// Package storagetest is the conformance suite that every store passes.
package storagetest

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"outflow/connectors/storage"
)

type fixture struct {
	storage.Storage
	*testing.T
}

// Run runs the suite. Each call of open returns an empty store.
func Run(t *testing.T, open func(*testing.T) storage.Storage) {
	for name, test := range map[string]func(fixture){
		"reads back ranges": readsBack, "lists by prefix": listsByPrefix, "a failed put leaves nothing": failedPut,
		"one racing put wins": oneWins, "moves and deletes": movesAndDeletes, "no path leads outside": staysInside,
	} {
		t.Run(name, func(t *testing.T) { test(fixture{open(t), t}) })
	}
}

func (f fixture) put(path, content string) {
	f.Helper()
	if err := f.Put(f.Context(), path, strings.NewReader(content), false); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) expect(path string, offset, length int64, want string) {
	f.Helper()
	r, err := f.Open(f.Context(), path, offset, length)
	if err != nil {
		f.Fatal(err)
	}
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || string(got) != want {
		f.Fatalf("%s: got %q, %v; want %q", path, got, err, want)
	}
}

func (f fixture) expectList(prefix string, want ...string) {
	f.Helper()
	var got []string
	for object, err := range f.List(f.Context(), prefix) {
		if err != nil {
			f.Fatal(err)
		}
		got = append(got, object.Path)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Fatalf("under %q: got %q, want %q", prefix, got, want)
	}
}

func readsBack(f fixture) {
	f.put("a/größe", "old")
	f.put("a/größe", "0123456789")
	f.expect("a/größe", 0, -1, "0123456789")
	f.expect("a/größe", 3, 2, "34")
	f.expect("a/größe", 8, -1, "89")
	if object, err := f.Stat(f.Context(), "a/größe"); err != nil || object.Size != 10 {
		f.Fatal(object, err)
	}
	_, statErr := f.Stat(f.Context(), "a/none")
	if _, err := f.Open(f.Context(), "none/none", 0, -1); !errors.Is(err, fs.ErrNotExist) || !errors.Is(statErr, fs.ErrNotExist) {
		f.Fatal(err, statErr)
	}
}

func listsByPrefix(f fixture) {
	for _, path := range []string{"t/part-1", "t/part-2", "t/other", "t/parts/deep", "t2/part-3"} {
		f.put(path, "x")
	}
	f.expectList("t/part-", "t/part-1", "t/part-2")
	f.expectList("t/", "t/other", "t/part-1", "t/part-2", "t/parts/deep")
	f.expectList("t2", "t2/part-3")
	f.expectList("none/")
}

func failedPut(f fixture) {
	f.put("kept", "old")
	broken := errors.New("broken")
	for _, path := range []string{"kept", "new"} {
		if err := f.Put(f.Context(), path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), false); !errors.Is(err, broken) {
			f.Fatal(err)
		}
	}
	f.expect("kept", 0, -1, "old")
	f.expectList("", "kept")
}

func oneWins(f fixture) {
	var racers sync.WaitGroup
	var wins, winner atomic.Int64
	for i := range 16 {
		racers.Go(func() {
			if err := f.Put(f.Context(), "log/0", strings.NewReader(strconv.Itoa(i)), true); err == nil {
				wins.Add(1)
				winner.Store(int64(i))
			} else if !errors.Is(err, fs.ErrExist) {
				f.Error(err)
			}
		})
	}
	if racers.Wait(); wins.Load() != 1 {
		f.Fatalf("%d puts won", wins.Load())
	}
	f.expect("log/0", 0, -1, strconv.FormatInt(winner.Load(), 10))
}

func movesAndDeletes(f fixture) {
	f.put("a", "x")
	withoutMover := struct{ storage.Storage }{f.Storage}
	if err := errors.Join(storage.Move(f.Context(), f.Storage, "a", "b/b"), storage.Move(f.Context(), withoutMover, "b/b", "c")); err != nil {
		f.Fatal(err)
	}
	f.expect("c", 0, -1, "x")
	if err := errors.Join(f.Delete(f.Context(), "c"), f.Delete(f.Context(), "c")); err != nil {
		f.Fatal(err)
	}
	f.expectList("")
}

func staysInside(f fixture) {
	for _, path := range []string{"../escaped", "a/../../escaped", "/escaped"} {
		if f.Put(f.Context(), path, strings.NewReader("x"), false) == nil {
			f.Errorf("%s was accepted", path)
		}
	}
}
