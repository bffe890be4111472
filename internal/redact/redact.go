// Package redact keeps known secrets out of what another program or a server says.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"

	"outflow/internal/jsonvalue"
)

const mask = "***"

// Secrets are texts to mask.
type Secrets []string

// replacer also knows each secret as JSON and URLs spell it, and by its lines.
func (s Secrets) replacer() *strings.Replacer {
	const shortestLine = 8
	var forms, pairs []string
	for _, secret := range s {
		quoted, _ := json.Marshal(secret) // a text always encodes
		forms = append(forms, secret, string(quoted[1:len(quoted)-1]), url.QueryEscape(secret))
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				forms = append(forms, line)
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		if form != "" {
			pairs = append(pairs, form, mask)
		}
	}
	return strings.NewReplacer(pairs...)
}

// Text returns the text without the secrets.
func (s Secrets) Text(text string) string { return s.replacer().Replace(text) }

// Value returns decoded JSON without the secrets in its texts.
func (s Secrets) Value(value any) any {
	secrets := s.replacer()
	return jsonvalue.MapTexts(value, secrets.Replace, func(text string) any { return secrets.Replace(text) })
}

// Writer returns a writer that passes whole lines on without the secrets. Close passes on the rest.
func (s Secrets) Writer(to io.Writer) io.WriteCloser {
	w := &writer{secrets: s.replacer(), to: to}
	for _, secret := range s {
		w.longest = max(w.longest, 6*len(secret)) // as JSON may escape it
	}
	return w
}

type writer struct {
	secrets *strings.Replacer
	to      io.Writer
	longest int
	held    []byte
}

func (w *writer) Write(p []byte) (int, error) {
	const longLine = 64 << 10
	w.held = append(w.held, p...)
	end := bytes.LastIndexByte(w.held, '\n') + 1
	if len(w.held)-end > longLine+w.longest {
		w.held = []byte(w.secrets.Replace(string(w.held)))
		end = max(len(w.held)-w.longest, 0)
	}
	return len(p), w.pass(end)
}

func (w *writer) Close() error { return w.pass(len(w.held)) }

func (w *writer) pass(end int) error {
	_, err := io.WriteString(w.to, w.secrets.Replace(string(w.held[:end])))
	w.held = slices.Delete(w.held, 0, end)
	return err
}
