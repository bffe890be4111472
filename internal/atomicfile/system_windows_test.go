package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// hold makes a file and keeps it open as a virus scanner does, which forbids replacing it.
func hold(t *testing.T) (path string, release func()) {
	path = filepath.Join(os.TempDir(), t.Name())
	if err := WritePrivate(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close(); _ = os.Remove(path) })
	return path, func() { _ = file.Close() }
}

func TestReplaceWaitsForAFileThatIsHeldBriefly(t *testing.T) {
	path, release := hold(t)
	if err := os.Remove(path); !held(err) {
		t.Fatal("the file is not held:", err)
	}
	time.AfterFunc(300*time.Millisecond, release)
	err := WritePrivate(path, []byte("new"))
	if text, _ := os.ReadFile(path); err != nil || string(text) != "new" {
		t.Fatalf("%q, %v", text, err)
	}
}

func TestReplaceGivesUpOnAFileThatStaysHeld(t *testing.T) {
	path, _ := hold(t)
	err := WritePrivate(path, []byte("new"))
	left, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"+t.Name()+"*"))
	if text, _ := os.ReadFile(path); !held(err) || string(text) != "old" || len(left) != 1 {
		t.Fatalf("%q, %v, %v", text, err, left)
	}
}
