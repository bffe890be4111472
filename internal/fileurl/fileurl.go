// Package fileurl finds the local path that a setting names, by itself or in a URL such as file:///data/lake.
package fileurl

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"
)

// Path returns the URL's path, with a relative one taken from dir.
func Path(u *url.URL, dir string) string {
	path := u.Opaque + u.Host + u.Path
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive // file:///C:/lake
	}
	return From(dir, cmp.Or(filepath.FromSlash(path), "."))
}

// From returns a setting's path, with a relative one taken from dir. No path stays none.
func From(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Program is From for a program, whose bare name is left to be found on the PATH.
func Program(dir, path string) string {
	if filepath.Base(path) == path {
		return path
	}
	return From(dir, path)
}
