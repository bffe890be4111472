package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// YenLocale returns a folder, for LOCPATH, with a locale called "yen" whose currency has no fraction digits.
var YenLocale = Shared(func() (string, error) {
	if _, err := find("the locale sources", "/usr/share/i18n/locales/ja_JP"); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "outflow-locale")
	if err != nil {
		return "", err
	}
	AtExit(func() { _ = os.RemoveAll(dir) })
	for name, source := range map[string]string{"yen": "ja_JP", "C.UTF-8": "C"} {
		if output, err := exec.Command("localedef", "-i", source, "-f", "UTF-8", filepath.Join(dir, name)).CombinedOutput(); err != nil {
			return "", fmt.Errorf("localedef: %w: %s", err, output)
		}
	}
	return dir, os.Chmod(dir, 0o755) // the server may run as another user
})
