// Package testenv starts real database servers and independent readers for tests and benchmarks.
// All listen on loopback, on free ports. test/tools/fetch.sh fetches them.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// root is found at the start, before any test changes its folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Root returns the checkout's folder.
func Root() string { return root }

// Cached returns a path inside the folder that fetch.sh fills.
func Cached(parts ...string) string {
	return filepath.Join(append([]string{Root(), ".cache"}, parts...)...)
}

// missingError names a program that is not installed.
type missingError string

func (e missingError) Error() string { return string(e) + " is not installed; `make test` fetches it" }

// find returns the last match of the first pattern that has any.
func find(what string, patterns ...string) (string, error) {
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
			return matches[len(matches)-1], nil
		}
	}
	return "", missingError(what)
}

// Await calls ready until it returns nil, or returns its last error after the patience has run out.
func Await(patience time.Duration, ready func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := ready(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Eventually fails the test unless the condition comes true within a minute.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if Await(time.Minute, func() error {
		if condition() {
			return nil
		}
		return errors.ErrUnsupported
	}) != nil {
		t.Fatalf("timed out waiting until %s", what)
	}
}

var cleanups struct {
	sync.Mutex
	list []func()
}

// AtExit has Main call cleanup after the tests.
func AtExit(cleanup func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.list = append(cleanups.list, cleanup)
}

// Main runs a package's tests, and then stops the servers that they shared.
func Main(m *testing.M) {
	m.Run()
	StopAll()
}

// StopAll calls what was given to AtExit.
func StopAll() {
	for _, cleanup := range cleanups.list {
		cleanup()
	}
	cleanups.list = nil
}

// Shared returns a function that starts something once for all tests of a package. Where that is not
// installed the test is skipped and `make test` names it at the end; under CI=true it fails.
func Shared[T any](start func() (T, error)) func(testing.TB) T {
	once := sync.OnceValues(start)
	return func(t testing.TB) T {
		t.Helper()
		if testing.Short() {
			t.Skip("needs a server or the built programs")
		}
		started, err := once()
		if missing, ok := errors.AsType[missingError](err); ok && os.Getenv("CI") != "true" {
			if log, err := os.OpenFile(os.Getenv("OUTFLOW_TEST_SKIPS"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
				fmt.Fprintln(log, "  "+string(missing))
				_ = log.Close()
			}
			t.Skip(err)
		}
		if err != nil {
			t.Fatal(err)
		}
		return started
	}
}
