//go:build unix

package atomicfile

import (
	"os"
	"path/filepath"
	"syscall"
)

// HandOver gives what root has made in another account's private folder to that account,
// so that a service can read what an administrator writes for it.
func HandOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	owner := folder.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 || folder.Mode().Perm()&0o077 != 0 {
		return nil
	}
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}

func held(error) bool { return false }
