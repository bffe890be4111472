// Package fileurl finds the local path in a URL such as file:///data/lake or sqlite://shop.db.
package fileurl

import (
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
	if path = filepath.FromSlash(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
