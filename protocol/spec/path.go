package spec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"unicode"

	"outflow/internal/fault"
)

const (
	maxSegment = 200
	maxPath    = 700 // object stores allow keys of 1,024 bytes, and a table's files need the rest
)

// Folder returns where a table of the request lands inside its destination.
// The name comes from an agent and is not trusted.
func (c *Copy) Folder(entry int, name Name) (string, error) {
	if c.To.Loose {
		return c.looseTable(name), nil
	}
	as := expand(c.Settings(entry).As, name)
	folder := path.Join(c.To.Path, as)
	return folder, cmp.Or(checkPath(as), checkPath(folder))
}

func expand(as string, name Name) string {
	return strings.NewReplacer("{schema}", segmentFor(name.Schema), "{table}", segmentFor(name.Table)).Replace(as)
}

// segmentFor turns a catalog name into a folder name. A name that has to change gains a hash of
// the original, so that two names never meet.
func segmentFor(name string) string {
	if validSegment(name) {
		return name
	}
	var kept strings.Builder
	for _, r := range name {
		if kept.Len() > maxSegment/2 {
			break
		}
		if !allowedInPath(r) || r == '.' {
			r = '_'
		}
		kept.WriteRune(r)
	}
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", kept.String(), hash[:4])
}

func allowedInPath(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd) || strings.ContainsRune("_-.=", r)
}

func validSegment(segment string) bool {
	reserved := strings.EqualFold(segment, "_delta_log") || strings.EqualFold(segment, "_outflow")
	return segment != "" && len(segment) <= maxSegment && !reserved && strings.Trim(segment, ".") == segment &&
		!strings.ContainsFunc(segment, func(r rune) bool { return !allowedInPath(r) })
}

// checkPath accepts a relative path that stays inside its destination, or none.
func checkPath(folder string) error {
	if folder == "" {
		return nil
	}
	if len(folder) > maxPath {
		return fault.New(fault.Invalid, "the path is longer than %d bytes", maxPath).Fix("Shorten it.")
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(folder, "/"), "/") {
		if segment == ".." || segment == "" {
			return fault.New(fault.Invalid, "the path %q could lead outside its destination", folder).
				Fix("Use a relative path without `..` or empty parts.")
		}
		if !validSegment(segment) {
			return fault.New(fault.Invalid, "the path %q has the unusable part %q", folder, segment).
				Fix("Use letters, digits and _ - . = with / between folders, and no dot at either end of a folder's name.")
		}
	}
	return nil
}
