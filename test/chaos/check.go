//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"slices"
	"sync"
	"time"

	"outflow/test/testenv"
)

//go:embed check.py
var checkScript string

// shape is what holds for the copies of one kind of source table.
type shape struct {
	columns string
	// whole selects from the version t a truth for each rule, and its `progress`, which may never fall.
	whole string
}

func sealed(a, b string) string {
	return fmt.Sprintf("bool_and(seal IS NOT DISTINCT FROM md5(%s || ':' || %s)) AS unchanged_values", a, b)
}

const uniqueIDs = "count(*) = count(DISTINCT id) AS nothing_doubled"

var (
	accountsShape = shape{"id, balance, moves, seal", fmt.Sprintf(
		"SELECT coalesce(sum(balance), 0) = %d AS money_is_kept, count(*) FILTER (id <= %d) = %[2]d AS nothing_lost, %s, %s, sum(moves) AS progress FROM t",
		accounts*openingBalance, accounts, uniqueIDs, sealed("id", "balance"))}
	entriesShape = shape{"id, batch, size, seal", fmt.Sprintf(
		"SELECT bool_and(size = found) AS whole_batches, %s, %s, count(*) AS progress FROM (SELECT *, count(*) OVER (PARTITION BY batch) AS found FROM t)",
		uniqueIDs, sealed("batch", "size"))}
	stockShape = shape{"id, shelf, seal, noise", fmt.Sprintf(
		"SELECT count(*) = %d AS nothing_lost, %s, %s, 0 AS progress FROM t", stockRows, uniqueIDs, sealed("id", "shelf"))}
	// Each run appends all rates under its own key.
	ratesShape = shape{"id, seal", fmt.Sprintf(
		"SELECT count(*) = %d * count(DISTINCT run) AS each_run_once, count(*) = count(DISTINCT (run, id)) AS nothing_doubled, %s, count(*) AS progress FROM t",
		rateRows, sealed("id", "0"))}
	filesShape = shape{fileColumns, fmt.Sprintf(`SELECT bool_and(size::int = found AND revisions = 1) AS whole_files, count(*) = count(DISTINCT (file, line)) AS nothing_doubled,
		%s, sum(revision::int + 1) FILTER (line = '0') AS progress
		FROM (SELECT *, count(*) OVER f AS found, count(DISTINCT revision) OVER f AS revisions FROM t WINDOW f AS (PARTITION BY file))`, sealed("revision", "line"))}
)

// table is a table in the lake.
type table struct {
	shape
	name, uri string
	// source returns the lines that it should have now.
	source func() ([]string, error)
	// versions have been checked.
	versions, rows int
	// grown is when it was last seen to have a new version.
	grown time.Time
}

// reader is deltalake, in a process of its own that reaches the store past all faults.
type reader struct {
	store  string
	script *testenv.Script
	mu     sync.Mutex // for the tables' counts of versions
}

func newReader(store string) (*reader, error) {
	script, err := testenv.StartScript(checkScript, "AWS_EC2_METADATA_DISABLED=true", "OMP_NUM_THREADS=1")
	return &reader{store: store, script: script}, err
}

func (r *reader) close() { r.script.Close() }

// check tests the table's new versions. Given a query, it returns its lines for the latest.
func (r *reader) check(t *table, query string) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	options := map[string]string{"endpoint": r.store, "access_key_id": testenv.LakeUser, "secret_access_key": testenv.LakeSecret, "region": "us-east-1", "allow_http": "true"}
	var reply struct {
		Versions int
		Lines    []string
		Error    string
	}
	if err := r.script.Ask(map[string]any{"uri": t.uri, "options": options, "whole": t.whole, "lines": query}, &reply); err != nil {
		return nil, fmt.Errorf("asking deltalake: %w", err)
	} else if reply.Error != "" {
		return nil, fmt.Errorf("%s: %s", t.name, reply.Error)
	}
	t.versions = reply.Versions
	return reply.Lines, nil
}

// difference returns how the table differs from its source, or "".
func (r *reader) difference(t *table) (string, error) {
	want, err := t.source()
	if err != nil {
		return "", err
	}
	// No version has a row twice, but for the rates of different runs.
	got, err := r.check(t, "SELECT DISTINCT concat_ws(',', "+t.columns+") FROM t")
	if err != nil {
		return "", err
	}
	slices.Sort(want)
	slices.Sort(got)
	t.rows = len(got)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("%s has %s where its source has %s (%d and %d rows)", t.name, got[i], want[i], len(got), len(want)), nil
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("%s has %d rows, and its source %d", t.name, len(got), len(want)), nil
	}
	return "", nil
}
