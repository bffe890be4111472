package service

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, text string) error {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, EnvironmentFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadEnvironment(dir)
}

func TestEnvironmentValuesAreLiteral(t *testing.T) {
	for text, want := range map[string]string{
		`SECRET=a$HOME\n#=%b`:                        `a$HOME\n#=%b`,
		"\ufeff# note\r\n\r\nSECRET = two words\r\n": "two words",
		`export SECRET=" it's "`:                     " it's ",
		`SECRET='"'`:                                 `"`,
		`SECRET="open`:                               `"open`,
	} {
		t.Setenv("SECRET", "before")
		if err := load(t, text); err != nil || os.Getenv("SECRET") != want {
			t.Errorf("%q gives %q, %v", text, os.Getenv("SECRET"), err)
		}
	}
}

func TestABadEnvironmentLineIsNamedButNotShown(t *testing.T) {
	if err := load(t, "\nhunter2\n"); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}
