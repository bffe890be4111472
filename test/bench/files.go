package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"outflow/protocol/api"
	"outflow/test/rig"
	"outflow/test/testenv"
)

// orderLineTypes are spelled so that Outflow and DuckDB both understand them.
var orderLineTypes = map[string]string{
	"id": "bigint", "order_id": "bigint", "part_id": "int", "supplier_id": "int", "line_number": "smallint",
	"quantity": "decimal(15,2)", "price": "decimal(15,2)", "discount": "decimal(15,2)", "weight_kg": "double", "returned": "boolean",
	"status": "text", "ship_date": "date", "receipt_date": "date", "ship_mode": "text", "note": "text", "updated_at": "timestamp",
}

// shareWorks need no database.
func (b *bench) shareWorks() []work {
	return []work{
		{"files: 20,000 small from SMB", func(name string) error { return b.versusRclone(name, 20_000, 16<<10, 0.5) }},
		{"files: 2 GiB from SMB", func(name string) error { return b.versusRclone(name, 1, 2<<30, 1) }},
		{"files: 100,000 unchanged", b.unchanged},
		{"files: a settled file starts its run", b.settledFile},
	}
}

// shareFolder returns a folder that fill has filled. It is kept between benchmarks if the databases are.
func (b *bench) shareFolder(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(cmp.Or(*data, b.scratch), name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	unfinished := dir + ".unfinished"
	if err := cmp.Or(os.RemoveAll(unfinished), os.MkdirAll(unfinished, 0o755), fill(unfinished)); err != nil {
		return "", err
	}
	return dir, cmp.Or(os.Rename(unfinished, dir), syncDisks())
}

// syncDisks keeps what one run has left unwritten from slowing the next.
func syncDisks() error { return exec.Command("sync").Run() }

// noiseFiles makes files of random bytes, 200 to a folder. Where there are several, their sizes are spread evenly up to size.
func (b *bench) noiseFiles(count int, size int64) (string, error) {
	return b.shareFolder(fmt.Sprint("noise-", count), func(dir string) error {
		noise := rand.NewChaCha8([32]byte{})
		for i := range count {
			path := filepath.Join(dir, strconv.Itoa(i/200), fmt.Sprint("file-", i, ".bin"))
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			file, err := os.Create(path)
			if err != nil {
				return err
			}
			_, err = io.CopyN(file, noise, size-int64(i)*7919%size)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) shareSite(connection string) (s *site, err error) {
	s = new(site)
	if s.rig, err = rig.New(filepath.Join(b.scratch, "site"), filepath.Join(testenv.Root(), "bin")); err != nil {
		return nil, err
	}
	if err = s.rig.Start(s.rig.Listen); err == nil {
		s.agent, err = s.rig.Enrol("site", "connections: {share: {"+connection+"}}")
	}
	if err == nil {
		err = s.agent.Start()
	}
	return s, err
}

// copyFiles times the whole command, for a job with one entry that lands in the lake's folder 0/files.
func (s *site) copyFiles(format, entry string) (sample, api.Table, error) {
	return s.runJob(fmt.Sprintf("from: {agent: site, connection: share}\nto: {destination: lake, path: '0', format: %s}\nfiles: [{as: files, %s}]", format, entry))
}

// runJob times the whole command, for a job with one table.
func (s *site) runJob(job string) (sample, api.Table, error) {
	cpu, started := s.agent.CPU()+s.rig.Relay.CPU(), time.Now()
	result := s.rig.Command(job, "outflow", "run", "-f", "-", "--json")
	measured := sample{Wall: time.Since(started).Seconds(), CPU: (s.agent.CPU() + s.rig.Relay.CPU() - cpu).Seconds()}
	run, err := result.Run()
	if err != nil || result.Status != 0 {
		return measured, api.Table{}, cmp.Or(err, errors.New(result.Err))
	}
	measured.output = float64(run.Tables[0].BytesSent) / mib
	return measured, run.Tables[0], nil
}

// alternate runs Outflow and a peer in turn, each into an empty folder, and records their medians.
// The first round warms the caches.
func (b *bench) alternate(name string, s *site, format, entry, peer string, peerLine ...string) (our, their sample, err error) {
	ours, theirs := make([]sample, 1+*runs), make([]sample, 1+*runs)
	for i := range ours {
		if err := cmp.Or(os.RemoveAll(s.rig.Lake("0")), syncDisks()); err != nil {
			return our, their, err
		}
		if ours[i], _, err = s.copyFiles(format, entry); err != nil {
			return our, their, err
		}
		if err := cmp.Or(os.RemoveAll(s.peerFolder()), os.Mkdir(s.peerFolder(), 0o755), syncDisks()); err != nil {
			return our, their, err
		}
		output, err := python("readers", "files.py", peerLine...)
		if err = cmp.Or(err, json.Unmarshal(output, &theirs[i])); err != nil {
			return our, their, err
		}
	}
	our, their = median(ours[1:]), median(theirs[1:])
	err = filepath.WalkDir(s.peerFolder(), func(path string, entry fs.DirEntry, err error) error {
		if info, statErr := os.Stat(path); statErr == nil && !entry.IsDir() {
			their.output += float64(info.Size()) / mib
		}
		return err
	})
	b.record(name, s, our)
	b.recordPeer(name, peer, their)
	return our, their, err
}

func (b *bench) versusDuckDB(name string) error {
	dir, err := b.shareFolder(fmt.Sprint("csv-", *rows), func(dir string) error {
		// The server writes the file, and may run as another user.
		if err := cmp.Or(b.serve(testenv.Postgres), os.Chmod(dir, 0o777)); err != nil {
			return err
		}
		return b.server.Exec(database, fmt.Sprintf("SET TimeZone = 'UTC'; COPY order_lines TO '%s/order_lines.csv' (FORMAT csv, HEADER)", dir))
	})
	if err != nil {
		return err
	}
	s, err := b.shareSite(fmt.Sprintf("url: %q", "file://"+dir))
	if err != nil {
		return err
	}
	defer s.close()
	var columns []string
	for column, kind := range orderLineTypes {
		columns = append(columns, fmt.Sprintf("%s: {type: %q}", column, kind))
	}
	types, _ := json.Marshal(orderLineTypes) // strings always encode
	our, their, err := b.alternate(name, s, "delta", "match: order_lines.csv, columns: {"+strings.Join(columns, ", ")+"}",
		"duckdb", "duckdb", filepath.Join(dir, "order_lines.csv"), s.peerFolder(), string(types))
	if err != nil {
		return err
	}
	b.judge(name, "wall / duckdb", our.Wall/their.Wall, 0.6)
	b.judge(name, "agent and relay MiB / duckdb", (s.agent.PeakMiB()+s.rig.Relay.PeakMiB())/their.Peak, 0.5)
	return s.check("files", s.peerFolder(), *rows)
}

// sameTree compares every byte with diff.
func sameTree(source, copied string) error {
	if output, err := exec.Command("diff", "-r", "-q", "-x", "_outflow", source, copied).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %.500s", err, output)
	}
	return nil
}

func (b *bench) versusRclone(name string, count int, size int64, most float64) error {
	dir, err := b.noiseFiles(count, size)
	if err != nil {
		return err
	}
	server, err := testenv.StartSamba(dir)
	if err != nil {
		return err
	}
	defer server.Stop()
	password, rclone := filepath.Join(b.scratch, "password"), testenv.Cached("rclone", "bin", "rclone")
	obscured, err := exec.Command(rclone, "obscure", testenv.SharePassword).Output()
	if err = cmp.Or(err, os.WriteFile(password, []byte(testenv.SharePassword), 0o600)); err != nil {
		return err
	}
	s, err := b.shareSite(fmt.Sprintf("url: %q, password: {file: %q}", server.URL, password))
	if err != nil {
		return err
	}
	defer s.close()
	host, port, _ := net.SplitHostPort(server.Address)
	our, their, err := b.alternate(name, s, "raw", "match: '**'", "rclone", rclone, "copy", ":smb:files", s.peerFolder(), "--config", os.DevNull,
		"--smb-host", host, "--smb-port", port, "--smb-user", testenv.ShareUser, "--smb-pass="+strings.TrimSpace(string(obscured)))
	if err != nil {
		return err
	}
	b.judge(name, "wall / rclone", our.Wall/their.Wall, most)
	b.judgeMemory(name, s)
	return errors.Join(sameTree(dir, s.rig.Lake("0/files")), sameTree(dir, s.peerFolder()))
}

func (b *bench) unchanged(name string) error {
	const count = 100_000
	dir, err := b.noiseFiles(count, 256)
	if err != nil {
		return err
	}
	s, err := b.shareSite(fmt.Sprintf("url: %q", "file://"+dir))
	if err != nil {
		return err
	}
	defer s.close()
	ours := make([]sample, 1+*runs)
	for i := range ours {
		var table api.Table
		if ours[i], table, err = s.copyFiles("raw", "match: '**', mode: incremental"); err != nil {
			return err
		}
		if i > 0 && (table.FilesUnchanged != count || table.BytesSent != 0) {
			return fmt.Errorf("%d files were taken for unchanged, and %d bytes were sent", table.FilesUnchanged, table.BytesSent)
		}
	}
	b.record(name+", first copy", s, ours[0])
	b.record(name, s, median(ours[1:]))
	b.judge(name, "seconds", median(ours[1:]).Wall, 3)
	b.judgeMemory(name, s)
	return sameTree(dir, s.rig.Lake("0/files"))
}
