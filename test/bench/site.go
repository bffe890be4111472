package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"outflow/test/rig"
	"outflow/test/testenv"
)

const (
	database = "bench"
	mib      = 1 << 20
)

// bench runs one database server at a time.
type bench struct {
	scratch           string
	server            *testenv.Server
	figures, verdicts []string
}

func newBench() (*bench, error) {
	scratch, err := os.MkdirTemp("", "outflow-bench")
	if err != nil {
		return nil, err
	}
	return &bench{scratch: scratch}, os.Chmod(scratch, 0o755) // PostgreSQL may run as another user
}

func (b *bench) close() {
	if b.server != nil {
		b.server.Stop()
	}
	_ = os.RemoveAll(b.scratch)
}

func own(name string) string { return filepath.Join(testenv.Root(), "test", "bench", name) }

func (b *bench) serve(engine testenv.Engine) (err error) {
	if b.server != nil && b.server.Engine == engine {
		return nil
	} else if b.server != nil {
		b.server.Stop()
	}
	dir := filepath.Join(cmp.Or(*data, b.scratch), fmt.Sprint(engine, "-", *rows))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Each server has room to keep the table in memory. A join cache would put the tenfold table's repeats side by side.
	arguments := []string{"--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G", "--join-cache-level=0"}
	if engine == testenv.Postgres {
		arguments = []string{"-c", "shared_buffers=2GB", "-c", "max_wal_size=8GB", "-c", "autovacuum=off"}
	}
	if b.server, err = testenv.Start(engine, dir, arguments...); err != nil || b.server.Exec(database, "SELECT 1 FROM order_lines LIMIT 1") == nil {
		return err
	}
	script, err := os.ReadFile(own(string(engine) + ".sql"))
	if err == nil {
		err = b.server.Exec("", "CREATE DATABASE "+database)
	}
	if err == nil {
		err = b.server.Exec(database, strings.ReplaceAll(string(script), "@rows", strconv.Itoa(*rows)))
	}
	if err == nil && engine == testenv.Postgres {
		err = b.server.Exec(database, "VACUUM (FREEZE, ANALYZE)")
	}
	if err != nil {
		return err
	}
	// A restart ends the writing that the load left for later.
	b.server.Stop()
	b.server, err = testenv.Start(engine, dir, arguments...)
	return err
}

// site is a new relay and agent, with default settings, in front of a server.
type site struct {
	server *testenv.Server
	rig    *rig.Rig
	agent  *rig.Process
	copies int
}

func (b *bench) site(engine testenv.Engine) (*site, error) {
	if err := b.serve(engine); err != nil {
		return nil, err
	}
	s := &site{server: b.server}
	var err error
	if s.rig, err = rig.New(filepath.Join(b.scratch, "site"), filepath.Join(testenv.Root(), "bin")); err != nil {
		return nil, err
	}
	if err = s.rig.Start(s.rig.Listen); err == nil {
		s.agent, err = s.rig.Enrol("site", fmt.Sprintf("connections: {db: {url: %q}}", s.server.URL(database)))
	}
	if err == nil {
		err = s.agent.Start()
	}
	return s, err
}

func (s *site) close() {
	s.rig.Close()
	_ = os.RemoveAll(s.rig.Dir)
}

// sample is one timed copy, in seconds and MiB.
type sample struct {
	Wall, CPU, Peak float64
	output          float64
}

func median(samples []sample) sample {
	middle := func(of func(sample) float64) float64 {
		return of(slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(of(a), of(b)) })[len(samples)/2])
	}
	return sample{
		middle(func(s sample) float64 { return s.Wall }), middle(func(s sample) float64 { return s.CPU }),
		middle(func(s sample) float64 { return s.Peak }), middle(func(s sample) float64 { return s.output }),
	}
}

// copy times the whole command, from its start until after the commit.
func (s *site) copy(pattern string, rows int64) (sample, error) {
	// Like a peer's, the last output is removed first, so that the kernel has its pages to use again.
	if err := os.RemoveAll(s.rig.Lake(strconv.Itoa(s.copies))); err != nil {
		return sample{}, err
	}
	s.copies++
	cpu, started := s.agent.CPU()+s.rig.Relay.CPU(), time.Now()
	result := s.rig.Outflow("copy", "site/db", fmt.Sprint("lake/", s.copies), "--table", pattern, "--as", "{table}", "--json")
	measured := sample{Wall: time.Since(started).Seconds(), CPU: (s.agent.CPU() + s.rig.Relay.CPU() - cpu).Seconds()}
	run, err := result.Run()
	for _, table := range run.Tables {
		rows, measured.output = rows-table.RowsWritten, measured.output+float64(table.BytesSent)/mib
	}
	if err == nil && (result.Status != 0 || rows != 0) {
		err = fmt.Errorf("%d rows are missing: %s", rows, result.Err)
	}
	return measured, err
}

func (s *site) peerFolder() string { return filepath.Join(s.rig.Dir, "peer") }

func (s *site) peer(name, table string) (measured sample, err error) {
	if err := cmp.Or(os.RemoveAll(s.peerFolder()), os.Mkdir(s.peerFolder(), 0o755)); err != nil {
		return measured, err
	}
	splitOn := cmp.Or(map[string]string{"events": "account_id"}[table], "id") // ConnectorX needs a number
	output, err := python(name, "peer.py", name, strings.Replace(s.server.URL(database), "postgres:", "postgresql:", 1), table, s.peerFolder(), "", splitOn)
	if err != nil {
		return measured, err
	}
	files, _ := os.ReadDir(s.peerFolder())
	for _, file := range files {
		// The peers do not sync their files. That is done here, untimed, so that it does not slow the next run.
		written, err := os.Open(filepath.Join(s.peerFolder(), file.Name()))
		if err != nil {
			return measured, err
		}
		size, seekErr := written.Seek(0, io.SeekEnd)
		if err := errors.Join(seekErr, written.Sync(), written.Close()); err != nil {
			return measured, err
		}
		measured.output += float64(size) / mib
	}
	return measured, json.Unmarshal(output, &measured)
}

// check reads the last copy of a table with deltalake and DuckDB.
func (s *site) check(table, peerFolder string, rows int) error {
	_, err := python("readers", "check.py", s.rig.Lake(fmt.Sprint(s.copies, "/", table)), peerFolder, strconv.Itoa(rows))
	return err
}

func python(environment, script string, args ...string) ([]byte, error) {
	command := testenv.Bind(exec.Command(testenv.Cached(environment, "bin", "python"), append([]string{own(script)}, args...)...))
	// These pin OpenBLAS to old instructions on some machines, which the peers should not suffer.
	command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "OPENBLAS_") })
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", script, environment, err)
	}
	return output, nil
}
