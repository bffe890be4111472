//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRootWritesForTheOwnerOfAPrivateFolderOnly(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const owner = 4711
	for mode, want := range map[fs.FileMode]uint32{0o700: owner, 0o755: 0} {
		dir := t.TempDir()
		path := filepath.Join(dir, "secrets", "erp")
		if err := errors.Join(os.Chown(dir, owner, owner), os.Chmod(dir, mode), MkdirAll(filepath.Dir(path), 0o700), WritePrivate(path, nil)); err != nil {
			t.Fatal(err)
		}
		for _, made := range []string{path, filepath.Dir(path)} {
			var info syscall.Stat_t
			if err := syscall.Stat(made, &info); err != nil || info.Uid != want {
				t.Errorf("in a folder of mode %o, %s belongs to %d, want %d (%v)", mode, made, info.Uid, want, err)
			}
		}
	}
}
