package record

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"outflow/protocol/batch"
	"outflow/protocol/spec"
)

// Key is the same for names that differ only in letter case, spaces, underscores and how accents are composed.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, spec.Fold(norm.NFC.String(name)))
}

// Names finds fields by name. The zero value is empty.
type Names struct {
	exact, loose map[string]int
	list         []string
}

// NamesOf returns the names of the fields.
func NamesOf(fields []batch.Field) *Names {
	names := &Names{}
	for i, field := range fields {
		names.Add(field.Name, i)
	}
	return names
}

// Add gives a name its position, which is the next.
func (n *Names) Add(name string, position int) {
	if n.exact == nil {
		n.exact, n.loose = map[string]int{}, map[string]int{}
	}
	n.exact[name], n.list = position, append(n.list, name)
	key := Key(name)
	if _, taken := n.loose[key]; taken {
		position = -1
	}
	n.loose[key] = position
}

// Find returns the position of the name, or else of the only one with the same Key, or -1.
func (n *Names) Find(name string) int {
	if i, ok := n.exact[name]; ok {
		return i
	}
	if i, ok := n.loose[Key(name)]; ok {
		return i
	}
	return -1
}

// FindAfter is Find for a name that probably follows the one at a position, as the values of most records do.
func (n *Names) FindAfter(name string, before int) int {
	if next := before + 1; next < len(n.list) && n.list[next] == name {
		return next
	}
	return n.Find(name)
}
