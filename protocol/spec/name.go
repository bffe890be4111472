package spec

import (
	"strings"
	"unicode"

	"outflow/internal/fault"
)

// Name is a table's name in its catalog. The parts are never joined and split again.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

// String writes the name as a request spells it.
func (n Name) String() string {
	if n.Schema == "" {
		return quote(n.Table)
	}
	return quote(n.Schema) + "." + quote(n.Table)
}

func quote(part string) string {
	if part != "" && !strings.ContainsAny(part, `."*?`) && part == strings.TrimSpace(part) {
		return part
	}
	return Quoted(part)
}

// Quoted returns a name in double quotes, as SQL and requests take it whatever characters it holds.
func Quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Glob is one part of a dotted name. Unless it is quoted, * stands for any text and ? for one character.
type Glob struct {
	Text   string
	Quoted bool
}

// Wild reports whether the glob can match more than one name.
func (g Glob) Wild() bool { return !g.Quoted && strings.ContainsAny(g.Text, "*?") }

// Match reports whether the glob matches the name, letter case included.
func (g Glob) Match(name string) bool {
	if !g.Wild() {
		return g.Text == name
	}
	pattern, text := []rune(g.Text), []rune(name)
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}

// MatchFold is Match without regard to letter case.
func (g Glob) MatchFold(name string) bool {
	return Glob{Fold(g.Text), g.Quoted}.Match(Fold(name))
}

// Fold returns a key under which names that differ only in letter case are equal.
func Fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// Pattern selects tables.
type Pattern struct {
	Schema *Glob // nil if the pattern names none
	Table  Glob
}

// Wild reports whether the pattern has a wildcard.
func (p Pattern) Wild() bool { return p.Table.Wild() || p.Schema != nil && p.Schema.Wild() }

// Match reports whether the pattern matches the name. Without a schema it matches in any.
func (p Pattern) Match(n Name) bool {
	return p.Table.Match(n.Table) && (p.Schema == nil || p.Schema.Match(n.Schema))
}

// MatchFold is Match without regard to letter case.
func (p Pattern) MatchFold(n Name) bool {
	return p.Table.MatchFold(n.Table) && (p.Schema == nil || p.Schema.MatchFold(n.Schema))
}

// ParsePattern reads `table` or `schema.table`.
func ParsePattern(text string) (Pattern, error) {
	parts, ok := split(text)
	if !ok || len(parts) > 2 {
		return Pattern{}, misspelled(text, "table or schema.table")
	}
	return patternOf(parts), nil
}

// ParseColumnPattern reads `table.column` or `schema.table.column`.
func ParseColumnPattern(text string) (Pattern, Glob, error) {
	parts, ok := split(text)
	if !ok || len(parts) < 2 || len(parts) > 3 {
		return Pattern{}, Glob{}, misspelled(text, "table.column or schema.table.column")
	}
	return patternOf(parts[:len(parts)-1]), parts[len(parts)-1], nil
}

func misspelled(text, form string) error {
	return fault.New(fault.Invalid, "`%s` is not of the form %s", text, form).
		Fix(`Put a part that holds a dot or a quote in double quotes, and double its own quotes: sales."a.b".`)
}

func patternOf(parts []Glob) Pattern {
	if len(parts) == 1 {
		return Pattern{Table: parts[0]}
	}
	return Pattern{Schema: &parts[0], Table: parts[1]}
}

func split(text string) (parts []Glob, ok bool) {
	text = strings.TrimSpace(text)
	for more := true; more; {
		var part Glob
		if strings.HasPrefix(text, `"`) {
			part.Quoted = true
			for strings.HasPrefix(text, `"`) {
				piece, rest, closed := strings.Cut(text[1:], `"`)
				if !closed {
					return nil, false
				}
				if part.Text, text = part.Text+piece, rest; strings.HasPrefix(text, `"`) {
					part.Text += `"`
				}
			}
			if text, more = strings.CutPrefix(text, "."); !more && text != "" {
				return nil, false
			}
		} else {
			part.Text, text, more = strings.Cut(text, ".")
		}
		if part.Text == "" || strings.ContainsRune(part.Text, 0) {
			return nil, false
		}
		parts = append(parts, part)
	}
	return parts, true
}
