package share

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"outflow/connectors/storage"
	"outflow/internal/fault"
)

// foldersAtOnce is how many folders are being read while the caller takes the files of one.
const foldersAtOnce = 8

func (t *tree) List(ctx context.Context, prefix string) iter.Seq2[storage.Object, error] {
	return t.Walk(ctx, Walk{Prefix: prefix})
}

func (t *tree) Walk(ctx context.Context, walk Walk) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		if err := t.walk(ctx, walk, func(o storage.Object) bool { return yield(o, nil) }); err != nil {
			yield(storage.Object{}, err)
		}
	}
}

// reach reports whether a folder, which is empty or ends in /, exists. It refuses one behind a link.
func (t *tree) reach(ctx context.Context, folder string) (bool, error) {
	if err := checkPath(folder + "_"); err != nil {
		return false, Outside(folder)
	}
	for end := range len(folder) {
		if folder[end] != '/' {
			continue
		}
		info, err := t.lstat(ctx, folder[:end])
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil || info.Mode().IsRegular():
			return false, err
		case !info.IsDir():
			return false, fault.New(fault.Denied, "%s is a link, and links are not followed", folder[:end]).
				Fix("Name the folder that it leads to, in a connection of its own if it lies outside this one.")
		}
	}
	return true, nil
}

func (t *tree) walk(ctx context.Context, walk Walk, yield func(storage.Object) bool) error {
	top, first := path.Split(walk.Prefix)
	if found, err := t.reach(ctx, top); !found {
		return err
	}
	w, err := t.session(ctx)
	if err != nil {
		return err
	}
	folders := []string{top}
	var listings []*pending[[]fs.FileInfo] // of the first folders
	for ; len(folders) > 0; folders, listings, first = folders[1:], listings[1:], "" {
		for _, folder := range folders[len(listings):min(len(folders), foldersAtOnce)] {
			listings = append(listings, start(w, func() ([]fs.FileInfo, error) { return w.list(path.Clean(folder), folder != top) }))
		}
		entries, err := listings[0].result(ctx, w, "list", path.Clean(folders[0]))
		if listings[0] = nil; err != nil {
			return err
		}
		for _, entry := range entries {
			name := folders[0] + entry.Name()
			switch {
			case !strings.HasPrefix(entry.Name(), first):
			case entry.Name() == "." || strings.Contains(entry.Name(), "/") || checkPath(entry.Name()) != nil:
				return Outside(name)
			case entry.Mode().IsRegular():
				if !yield(object(name, entry)) {
					return nil
				}
			case entry.IsDir():
				if walk.Enter == nil || walk.Enter(name) {
					folders = append(folders, name+"/")
				}
			case walk.PassedOver != nil:
				walk.PassedOver(name)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// list reads a folder, and believes that it has no files only after a second look.
func (w *watched) list(folder string, mayBeGone bool) ([]fs.FileInfo, error) {
	entries, err := w.ReadDir(folder)
	switch {
	case err == nil && len(entries) == 0:
		// A server leaves out what it cannot describe, as in a folder that may be read but not entered.
		if _, err := w.Lstat(path.Join(folder, "_")); errors.Is(err, fs.ErrPermission) || fault.KindOf(err) == fault.Transient {
			return nil, err
		}
	case errors.Is(err, fs.ErrNotExist) && mayBeGone && folder != ".":
		// It has gone since its parent was read, unless the server lists a name that it cannot open.
		beside, parentErr := w.list(path.Dir(folder), true)
		if !slices.ContainsFunc(beside, func(e fs.FileInfo) bool { return e.Name() == path.Base(folder) }) {
			return nil, parentErr
		}
	}
	return entries, err
}
