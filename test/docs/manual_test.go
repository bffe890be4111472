package docs_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// page is a Markdown file, named by its path in the checkout.
type page struct {
	name    string
	anchors []string
	prose   []line
	blocks  []block
}

// place is where something stands in a page.
type place struct {
	page, anchor string
	number       int
}

func (p place) String() string { return p.page + ":" + strconv.Itoa(p.number) }

// line is a line outside the fenced blocks.
type line struct {
	place
	text string
	// header is a bar and the first heading of the table whose row this is, or empty outside a table.
	header string
}

type block struct {
	place
	language, text string
}

// isOf reports whether the block's first line names the file.
func (b block) isOf(file string) bool { return strings.HasPrefix(b.text, "# "+file) }

var (
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

// anchorOf is GitHub's rule.
func anchorOf(title string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func spans(text string) (all []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func firstCell(row string) string {
	cell, _, _ := strings.Cut(strings.TrimPrefix(row, "|"), "|")
	return strings.TrimSpace(cell)
}

func readPage(t *testing.T, name string) *page {
	content, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	must(t, err)
	p, at := &page{name: name}, place{page: name}
	var open *block
	var header string
	for text := range strings.SplitSeq(string(content), "\n") {
		at.number++
		language, fence := strings.CutPrefix(text, "```")
		switch {
		case fence && open == nil:
			open = &block{place: at, language: language}
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += text + "\n"
		default:
			if title := heading.FindStringSubmatch(text); title != nil {
				at.anchor = anchorOf(title[1])
				p.anchors = append(p.anchors, at.anchor)
			}
			if !strings.HasPrefix(text, "|") {
				header = ""
			}
			p.prose = append(p.prose, line{at, text, header})
			if strings.HasPrefix(text, "|") && header == "" {
				header = "|" + firstCell(text)
			}
		}
	}
	if open != nil {
		t.Fatalf("%s: the block has no end", open.place)
	}
	return p
}

// manual returns the README, the pages under docs, and those of the examples.
func manual(t *testing.T) []*page {
	pages := []*page{readPage(t, "README.md")}
	for _, folder := range []string{"docs", "examples"} {
		must(t, fs.WalkDir(os.DirFS(testenv.Root()), folder, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) == ".md" {
				pages = append(pages, readPage(t, name))
			}
			return err
		}))
	}
	return pages
}

func blocksIn(language string, pages ...*page) (all []block) {
	for _, p := range pages {
		all = append(all, p.blocks...)
	}
	return slices.DeleteFunc(all, func(b block) bool { return b.language != language })
}

var link = regexp.MustCompile(`\]\(([^)\s#]*)(?:#([^)\s]*))?`)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, listed := manual(t), map[string]bool{"README.md": true}
	for _, p := range pages {
		for _, l := range p.prose {
			for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(l.text, ""), -1) {
				target, anchor := path.Join(path.Dir(p.name), match[1]), match[2]
				if strings.HasPrefix(match[1], "https://") {
					continue
				} else if match[1] == "" {
					target = p.name
				}
				listed[target] = listed[target] || p.name == "README.md"
				i := slices.IndexFunc(pages, func(p *page) bool { return p.name == target })
				if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
					t.Errorf("%s: there is no %s", l.place, target)
				} else if anchor != "" && (i < 0 || !slices.Contains(pages[i].anchors, anchor)) {
					t.Errorf("%s: %s has no heading #%s", l.place, target, anchor)
				}
			}
		}
	}
	for _, p := range pages {
		if !listed[p.name] && !listed[path.Dir(p.name)] {
			t.Errorf("the README does not lead to %s", p.name)
		}
	}
}
