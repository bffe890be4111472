//go:build !linux

package main

import "errors"

var errNeedsLinux = errors.New("the link benchmarks need Linux")

func (*bench) inNamespace(_, _ string) error { return errNeedsLinux }

func prepareNamespace(*emulation, string) (string, error) { return "", errNeedsLinux }
