//go:build linux

// Package install tests the packages that `make dist` builds: the debs under systemd in a container, and the MSI under Wine.
package install

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"outflow/installer/service"
	"outflow/internal/atomicfile"
	"outflow/test/rig"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const older, newer = "1.0.0", "1.1.0"

var dist = testenv.Shared(func() (string, error) {
	dir, err := os.MkdirTemp("", "outflow-dist")
	testenv.AtExit(func() { _ = os.RemoveAll(dir) })
	return dir, err
})

// making keeps two tests from building one program at once.
var making sync.Mutex

// release makes one of the files of `make dist`, and returns its path.
func release(t *testing.T, folder, program, version, ending string) string {
	t.Helper()
	making.Lock()
	defer making.Unlock()
	path := filepath.Join(dist(t), folder, program+"_"+version+"_"+ending)
	succeed(t, exec.Command("make", "-C", testenv.Root(), "DIST="+dist(t), "VERSION="+version, path))
	return path
}

// execute gives the command files to write to: what it leaves running would hold a pipe open.
func execute(t *testing.T, command *exec.Cmd) rig.Result {
	t.Helper()
	var files [2]*os.File
	for i := range files {
		file, err := os.CreateTemp(dist(t), "output")
		must(t, err)
		defer file.Close()
		files[i] = file
	}
	command.Stdout, command.Stderr = files[0], files[1]
	must(t, command.Start())
	defer time.AfterFunc(10*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	_ = command.Wait() // the status is returned
	return rig.Result{Out: read(t, files[0].Name()), Err: read(t, files[1].Name()), Status: command.ProcessState.ExitCode()}
}

// exits checks a command's exit status and what it prints, and returns its standard output.
func exits(t *testing.T, status int, command *exec.Cmd, words ...string) string {
	t.Helper()
	result := execute(t, command)
	if result.Status != status {
		t.Fatalf("%s: exit status %d, want %d:\n%s%s", command, result.Status, status, result.Out, result.Err)
	}
	mentions(t, result.Out+result.Err, words...)
	return strings.TrimSpace(result.Out)
}

func succeed(t *testing.T, command *exec.Cmd, words ...string) string {
	t.Helper()
	return exits(t, 0, command, words...)
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// write replaces a file as the programs do, so the service must be able to read it.
func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, atomicfile.WritePrivate(path, []byte(text)))
}

func status(t *testing.T, command *exec.Cmd) (status service.Status) {
	t.Helper()
	result := execute(t, command)
	if err := json.Unmarshal([]byte(result.Out), &status); err != nil || (result.Status == 0) != (status.State == service.Running) {
		t.Fatalf("%s: %+v", command, result)
	}
	return status
}

// eventually looks less often than testenv.Eventually, since each look starts a program.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	testenv.Eventually(t, what, func() bool { time.Sleep(200 * time.Millisecond); return condition() })
}

func underLimit(t *testing.T, binary string) {
	t.Helper()
	info, err := os.Stat(binary)
	must(t, err)
	if t.Logf("%s has %.1f MB", filepath.Base(binary), float64(info.Size())/1e6); info.Size() >= 40e6 {
		t.Error("the agent must stay under 40 MB")
	}
}

// shop writes a SQLite file whose table "orders" takes about 100 bytes a row as Parquet.
func shop(t *testing.T, path string, rows int) {
	t.Helper()
	db := testenv.New(t, testenv.SQLite)
	db.Do("CREATE TABLE orders (id integer PRIMARY KEY, noise text)")
	db.Do(fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO orders SELECT i, hex(randomblob(100)) FROM n", rows))
	db.Do("VACUUM INTO '" + path + "'")
	must(t, os.Chmod(path, 0o644))
}

func holdsEachRowOnce(t *testing.T, table string, rows int) {
	t.Helper()
	got := testenv.Python(t, table, `
rows = deltalake.DeltaTable(path).to_pyarrow_table()
result = duckdb.from_arrow(rows).aggregate("count(*), count(DISTINCT id), count_if(length(noise) = 200)").fetchone()`)
	if want := fmt.Sprintf("(%d, %[1]d, %[1]d)", rows); got != want {
		t.Fatalf("%s has %s, want %s", table, got, want)
	}
}
