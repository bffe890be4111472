package rig

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"

	"outflow/test/testenv"
)

// Programs builds both, and returns their folder. They are built with the race detector if this test has it.
var Programs = testenv.Shared(func() (string, error) {
	dir, err := os.MkdirTemp("", "outflow-bin")
	if err != nil {
		return "", err
	}
	testenv.AtExit(func() { _ = os.RemoveAll(dir) })
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", dir, "./cmd/...")
	build.Dir = testenv.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir, nil
})
