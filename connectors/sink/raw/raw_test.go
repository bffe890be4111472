package raw_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"outflow/connectors/sink"
	"outflow/connectors/sink/raw"
	"outflow/connectors/sink/sinktest"
	"outflow/connectors/storage"
	"outflow/protocol/pack"
	"outflow/protocol/part"
)

type fixture struct{ *sinktest.Fixture }

// onEachStore also runs the test on a store that can only put whole files.
func onEachStore(t *testing.T, test func(fixture)) {
	t.Run("bulk", func(t *testing.T) { test(fixture{sinktest.New(t, raw.Open, "")}) })
	t.Run("plain", func(t *testing.T) {
		f := fixture{sinktest.New(t, raw.Open, "")}
		f.Store = struct{ storage.Storage }{f.Store}
		test(f)
	})
}

func piece(path, content string, from, to int) (pack.Piece, string) {
	return pack.Piece{
		Path: path, Size: int64(len(content)), Offset: int64(from), Length: int64(to - from),
		Before: part.Checksum(0, []byte(content[:from])), After: part.Checksum(0, []byte(content[:to])),
	}, content[from:to]
}

func (f fixture) unpack(p pack.Piece, data string) (sink.Part, error) {
	segments, err := pack.Encode([]pack.Piece{p}, []byte(data))
	f.Must(err)
	name, _, err := f.Sink().(sink.Unpacker).Unpack(f.Context(), "one", "lane", bytes.NewReader(bytes.Join(segments, nil)), func(path string) bool { return path != "unasked" })
	return sink.Part{Name: name, Kind: sink.Pack}, err
}

func (f fixture) stage(p pack.Piece, data string) sink.Part {
	staged, err := f.unpack(p, data)
	f.Must(err)
	return staged
}

// expect compares all files, staged ones too, but for the records of commits.
func (f fixture) expect(want map[string]string) {
	f.Helper()
	got := map[string]string{}
	f.Must(fs.WalkDir(os.DirFS(f.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Dir(name) != sink.OwnFolder {
			var data []byte
			data, err = os.ReadFile(filepath.Join(f.Dir, name))
			got[name] = string(data)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		f.Fatal(got)
	}
}

func TestOnlyWholeFilesAppear(t *testing.T) {
	onEachStore(t, func(f fixture) {
		last, first := f.stage(piece("a/large", "0123456789", 4, 10)), f.stage(piece("a/large", "0123456789", 0, 4))
		parts := []sink.Part{f.stage(piece("changed", "abcdef", 0, 3)), first, last, f.stage(piece("empty", "", 0, 0))}
		f.Refuses(f.Commit(sink.Commit{ID: "one", Parts: slices.Delete(slices.Clone(parts), 1, 2)}), "do not follow")
		f.Must(f.Commit(sink.Commit{ID: "one", Parts: parts}))
		f.Must(f.Sink().Discard(f.Context(), "one"))
		f.expect(map[string]string{"a/large": "0123456789", "empty": ""})
	})
}

func TestWhatAnAgentSendsIsChecked(t *testing.T) {
	onEachStore(t, func(f fixture) {
		for path, words := range map[string]string{"../out": "relative", "/out": "relative", "_outflow/tree.json": "records", "unasked": "does not ask", strings.Repeat("n", 256): "255"} {
			_, err := f.unpack(piece(path, "x", 0, 1))
			f.Refuses(err, words)
		}
		p, _ := piece("a", "right", 0, 5)
		for data, words := range map[string]string{"wrong": "checksum", "rig": "ends inside", "right and more": "goes on"} {
			_, err := f.unpack(p, data)
			f.Refuses(err, words)
		}
		f.Must(f.Sink().Discard(f.Context(), "one"))
		f.expect(map[string]string{})
	})
}

// dying fails every change after a number of them.
type dying struct {
	storage.Storage
	left *atomic.Int64
}

func (d dying) change(do func() error) error {
	if d.left.Add(-1) < 0 {
		return errors.New("the relay has died")
	}
	return do()
}

func (d dying) Put(ctx context.Context, path string, r io.Reader, ifAbsent bool) error {
	return d.change(func() error { return d.Storage.Put(ctx, path, r, ifAbsent) })
}

func (d dying) Delete(ctx context.Context, path string) error {
	return d.change(func() error { return d.Storage.Delete(ctx, path) })
}

func TestACommitLandsWholeOrNotAtAllWhereverItIsInterrupted(t *testing.T) {
	for changes, done := 0, false; !done; changes++ {
		f := fixture{sinktest.New(t, raw.Open, "")}
		commit := sink.Commit{ID: "one", Parts: []sink.Part{f.stage(piece("a", "1", 0, 1)), f.stage(piece("b/c", "2", 0, 1))}}
		left := new(atomic.Int64)
		left.Store(int64(changes))
		done = raw.Open(dying{f.Store, left}, "t").Commit(t.Context(), commit) == nil
		head, err := f.Sink().Head(t.Context())
		f.Must(errors.Join(err, f.Sink().Discard(t.Context(), "one")))
		if head.Cursor.CommitID == "one" {
			f.expect(map[string]string{"a": "1", "b/c": "2"})
		} else if f.expect(map[string]string{}); done || head.Occupied {
			t.Fatal(changes, head)
		}
	}
}
