// Package secret resolves references to secrets, so that settings files need hold none.
package secret

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"outflow/internal/fault"
)

const maxSize = 64 << 10

// Ref says where a secret is kept. Exactly one field is set.
type Ref struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// UnmarshalYAML refuses a secret written in place, without repeating it.
func (r *Ref) UnmarshalYAML(decode func(any) error) error {
	type plain Ref
	if err := decode((*plain)(r)); err != nil || (r.Env == "") == (r.File == "") {
		return fault.New(fault.Invalid, "a secret is not written in the file itself").Fix("Refer to it with {env: NAME} or {file: PATH}.")
	}
	return nil
}

// Resolve reads the secret. It is read anew on each call, so a rotated secret needs no restart.
func (r *Ref) Resolve() (string, error) {
	if r.Env != "" {
		value, set := os.LookupEnv(r.Env)
		if !set {
			return "", fault.New(fault.Failed, "the environment variable %s is not set", r.Env).
				Fix("Set it where the program is started, or use {file: PATH}.")
		}
		return value, nil
	}
	return ReadFile(r.File, nil)
}

// ReadFile reads a secret without the line end and byte order mark that editors add.
// Given stdin, the path "-" stands for it.
func ReadFile(path string, stdin io.Reader) (string, error) {
	r := stdin
	if path != "-" || stdin == nil {
		file, err := os.Open(path)
		if err != nil {
			return "", fault.New(fault.Invalid, "reading a secret: %w", err).Fix("Check the path, and that this account may read it.")
		}
		defer file.Close()
		r = file
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxSize), unicode.BOMOverride(transform.Nop)))
	return strings.TrimRight(string(text), "\r\n"), err
}
