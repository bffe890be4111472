package duckdb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"outflow/internal/bytesize"
	"outflow/internal/child"
	"outflow/internal/fault"
)

// session is what each run of the program for one query starts from.
type session struct {
	program, dir string
	memory       int64
	via          []string
	// prelude defines the arguments and the inputs.
	prelude string
}

func installRemedy() string {
	line := "curl https://install.duckdb.org | sh"
	if runtime.GOOS == "windows" {
		line = "winget install DuckDB.cli"
	}
	return "Install DuckDB 1.5 or later on the relay's machine with `" + line + "`, and put it on the relay's PATH or set `sql.program` in relay.yaml."
}

func find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fault.New(fault.Failed, "DuckDB's command-line program is missing: %w", err).Fix("%s", installRemedy())
	}
	return filepath.Abs(path)
}

// confinement lets the program start, and touch the query's folder.
func (s *session) confinement() *child.Confinement {
	read := []string{
		s.program, "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache",
		"/proc/self/cgroup", "/sys/fs/cgroup", "/sys/devices/system/cpu", filepath.Join(s.dir, inFolder),
	}
	libraries := filepath.Join(s.program, "..", "..", "lib")
	if _, err := os.Stat(filepath.Join(libraries, "libduckdb.so")); err == nil {
		read = append(read, libraries)
	}
	return &child.Confinement{Read: read, Write: []string{filepath.Join(s.dir, outFolder)}, Memory: s.memory, Via: s.via}
}

// settings leave the program no extension to load, no file but the query's, and no way to change that.
// DuckDB counts only its buffers against its limit, so that is well below the whole.
func (s *session) settings() string {
	const perThread = 256 << 20
	return fmt.Sprintf(`SET autoinstall_known_extensions = false;
SET autoload_known_extensions = false;
SET allow_community_extensions = false;
SET allow_persistent_secrets = false;
SET TimeZone = 'UTC';
SET Calendar = 'gregorian';
SET memory_limit = '%dKiB';
SET threads = %d;
SET temp_directory = '%s/spill';
SET allowed_directories = ['%s/', '%[3]s/'];
SET enable_external_access = false;
SET lock_configuration = true;
SELECT version();
`, s.memory*6/10>>10, max(1, min(int64(runtime.GOMAXPROCS(0)), s.memory/perThread)), outFolder, inFolder)
}

// run returns the rows of the statements, up to the first that fails.
func run[Row any](ctx context.Context, s *session, statements string) (rows []Row, err error) {
	command := exec.CommandContext(ctx, s.program, "-no-init", "-batch", "-bail", "-jsonlines")
	output, complaint := &child.Tail{Size: 16 << 20}, &child.Tail{Size: 4 << 10}
	command.Dir, command.Env = s.dir, []string{}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(s.settings()+s.prelude+statements), output, complaint
	failure := child.Run(command, s.confinement())
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	lines := json.NewDecoder(strings.NewReader(output.String()))
	if started := lines.Decode(new(any)) == nil; !started && !errors.Is(failure, child.ErrMemory) {
		return nil, fault.New(fault.Failed, "%s did not start as DuckDB does: %.300s", s.program, cmp.Or(oneLine(complaint.String()), fmt.Sprint(failure))).
			Fix("%s It must be the program itself, not a script that starts it.", installRemedy())
	}
	for lines.More() {
		var row Row
		if err := lines.Decode(&row); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("its output cannot be read: %w", err))
			break
		}
		rows = append(rows, row)
	}
	return rows, s.explain(failure, complaint.String())
}

// echo is where DuckDB quotes the statement, which is ours and not the user's.
var echo = regexp.MustCompile(`(?s)\n+LINE \d+:.*`)

func oneLine(text string) string {
	return fault.OneLine(echo.ReplaceAllString(text, ""))
}

func terminated(failure error) bool {
	exit, exited := errors.AsType[*exec.ExitError](failure)
	return exited && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGTERM
}

// explain goes by the words that start DuckDB's message, since the program reports an error's kind in no other way.
func (s *session) explain(failure error, complaint string) error {
	if failure == nil {
		return nil
	}
	message := oneLine(complaint)
	switch kind, _, _ := strings.Cut(message, " Error: "); {
	case errors.Is(failure, child.ErrMemory) || kind == "Out of Memory" && !strings.Contains(message, "max_temp_directory_size"):
		return fault.New(fault.Failed, "the query needs more than %s of memory", bytesize.Format(s.memory)).Fix("Raise `sql.memory` in relay.yaml, or divide the query into steps.")
	case terminated(failure): // as when the relay's whole service is being stopped
		return fault.New(fault.Transient, "DuckDB was told to stop")
	case message == "":
		return fault.New(fault.Failed, "DuckDB stopped: %w", failure).Fix("Look in the system's log for why.")
	case kind == "Permission":
		return fault.New(fault.Invalid, "%s", message).Fix("A query reads only its inputs.")
	case kind == "Catalog" && strings.Contains(message, "extension"):
		return fault.New(fault.Invalid, "%s", strings.Split(message, " Please try")[0]).Fix("A query has only the extensions that are built into DuckDB.")
	case kind == "Catalog":
		return fault.New(fault.Invalid, "%s", message).Fix("Correct the query. Each table that it reads must be among its inputs.")
	case kind == "Parser" || kind == "Binder":
		return fault.New(fault.Invalid, "%s", message).Fix("Correct the query, which must be one SELECT statement in DuckDB's dialect.")
	}
	return fault.New(fault.Failed, "%s", message)
}
