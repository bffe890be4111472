package policy

import (
	"fmt"
	"slices"

	"outflow/protocol/spec"
)

// ForShare checks a share's rules, which are patterns of paths. A nil allow differs from an empty one, which allows nothing.
func ForShare(allow []string) (*Policy, error) {
	p := new(Policy)
	if allow != nil {
		p.paths = []spec.Paths{}
	}
	for _, text := range allow {
		pattern, err := spec.ParsePaths(text)
		if err != nil {
			return nil, fmt.Errorf("allow: %w", err)
		}
		p.paths = append(p.paths, pattern)
	}
	return p, nil
}

// AllowsFile reports whether a file that the share has listed may be read.
func (p *Policy) AllowsFile(path string) bool {
	return p.paths == nil || slices.ContainsFunc(p.paths, func(pattern spec.Paths) bool { return pattern.Match(path) })
}

// AllowsIn reports whether a folder could hold a file that may be read.
func (p *Policy) AllowsIn(folder string) bool {
	return p.paths == nil || slices.ContainsFunc(p.paths, func(pattern spec.Paths) bool { return pattern.Reaches(folder) })
}
