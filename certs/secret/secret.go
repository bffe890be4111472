// Package secret resolves references to secrets, so that settings files need hold none.
package secret

import (
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"outflow/internal/fault"
	"outflow/internal/fileurl"
)

const maxSize = 64 << 10

// Ref says where a secret is kept. Exactly one field is set.
type Ref struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
	// Vault is PATH#FIELD. Only a Vault client can resolve it.
	Vault string `json:"vault,omitempty"`
}

// UnmarshalYAML refuses a secret written in place, without repeating it.
func (r *Ref) UnmarshalYAML(decode func(any) error) error {
	type plain Ref
	err := decode((*plain)(r))
	if set := slices.DeleteFunc([]string{r.Env, r.File, r.Vault}, func(s string) bool { return s == "" }); err != nil || len(set) != 1 {
		return fault.New(fault.Invalid, "a secret is not written in the file itself").Fix(`Refer to it with {env: NAME}, {file: PATH} or {vault: "PATH#FIELD"}.`)
	}
	if r.Vault != "" {
		_, _, err = SplitVault(r.Vault)
	}
	return err
}

// SplitVault returns the two halves of PATH#FIELD.
func SplitVault(reference string) (path, field string, err error) {
	path, field, _ = strings.Cut(reference, "#")
	if path, field = strings.Trim(path, "/ "), strings.TrimSpace(field); !strings.Contains(path, "/") || field == "" {
		return "", "", fault.New(fault.Invalid, "a secret in Vault needs a path and a field").Fix(`Write it like {vault: "secret/erp#password"}, with the quotes.`)
	}
	return path, field, nil
}

// From returns the reference with a relative file path starting at dir.
func (r *Ref) From(dir string) *Ref {
	return &Ref{Env: r.Env, File: fileurl.From(dir, r.File), Vault: r.Vault}
}

// Resolve reads the secret. It is read anew on each call, so a rotated secret needs no restart.
func (r *Ref) Resolve() (string, error) {
	if r.Vault != "" {
		return "", fault.New(fault.Invalid, "this secret cannot be kept in Vault").Fix("Use {env: NAME} or {file: PATH}.")
	}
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
