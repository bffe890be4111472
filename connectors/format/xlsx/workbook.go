// Package xlsx reads one sheet of an Excel workbook, row by row, as the values that its cells hold rather than show.
package xlsx

import (
	"archive/zip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"outflow/connectors/format/grid"
	"outflow/connectors/format/record"
	"outflow/connectors/format/xmlfile"
	"outflow/internal/fault"
)

// mostEntries bounds a workbook's sheets, relationships and styles, of which Excel allows 65,490.
const mostEntries = 200_000

type sheet struct {
	name, part string
	hidden     bool
}

// Workbook is an open file.
type Workbook struct {
	archive   *zip.Reader
	openEntry func(*zip.File) (io.Reader, error)
	sheets    []sheet
	from1904  bool
	styles    []style
	shared    sharedStrings
}

// New returns the workbook in an archive, whose entries it opens with openEntry.
func New(archive *zip.Reader, openEntry func(*zip.File) (io.Reader, error)) *Workbook {
	return &Workbook{archive: archive, openEntry: openEntry}
}

// Close releases what Open took.
func (w *Workbook) Close() { w.shared.close() }

// Open starts on the sheet that the settings name. It returns io.EOF if there are no rows.
// That sheet is read through ahead, and nothing else of the archive after it.
func (w *Workbook) Open(options grid.Options, ahead func(io.Reader) io.Reader) (*record.Source, error) {
	if err := w.load(); err != nil {
		return nil, err
	}
	chosen, note, err := w.choose(options.Settings.Sheet)
	if err != nil {
		return nil, err
	}
	rows, err := w.rows(chosen, options.Settings, ahead)
	if err != nil {
		return nil, err
	}
	options.Sheet = true
	_, source, err := grid.Open(rows, options)
	if err == nil {
		source.Note = strings.TrimSpace(note + " " + source.Note)
	}
	return source, err
}

func errDamaged(format string, args ...any) error {
	return fault.New(fault.Failed, "the workbook is damaged: "+format, args...).Fix("Open it in a spreadsheet program and save it as .xlsx.")
}

// tokens reads a part, through wrap if that is set.
func (w *Workbook) tokens(part string, wrap func(io.Reader) io.Reader) (*xmlfile.Tokens, error) {
	for _, entry := range w.archive.File {
		if strings.EqualFold(strings.ReplaceAll(entry.Name, `\`, "/"), part) {
			content, err := w.openEntry(entry)
			if err != nil {
				return nil, err
			}
			if wrap != nil {
				content = wrap(content)
			}
			return xmlfile.NewTokens(content, "")
		}
	}
	return nil, errDamaged("it lacks the part %q", part)
}

// walk calls visit at the start of each element of a part.
func (w *Workbook) walk(part string, visit func(*xmlfile.Tokens) error) error {
	tokens, err := w.tokens(part, nil)
	if err != nil {
		return err
	}
	defer tokens.Close()
	for err == nil {
		tokens.Renew()
		if err = tokens.Next(); err == nil && tokens.Kind == xmlfile.Start {
			err = visit(tokens)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type relationship struct{ id, kind, part string }

func (w *Workbook) relationships(of string) (found []relationship, err error) {
	folder, name := path.Split(of)
	err = w.walk(folder+"_rels/"+name+".rels", func(e *xmlfile.Tokens) error {
		target, absolute := strings.CutPrefix(e.Attribute("Target"), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		found = append(found, relationship{e.Attribute("Id"), path.Base(e.Attribute("Type")), target})
		return checkCount(len(found))
	})
	return found, err
}

func checkCount(count int) error {
	if count > mostEntries {
		return errDamaged("it has more than %d sheets or styles", mostEntries)
	}
	return nil
}

func (w *Workbook) load() error {
	roots, err := w.relationships("")
	if err != nil {
		return err
	}
	main := slices.IndexFunc(roots, func(r relationship) bool { return r.kind == "officeDocument" })
	if main < 0 {
		return errDamaged("it has no main part")
	}
	related, err := w.relationships(roots[main].part)
	if err != nil {
		return err
	}
	worksheets := map[string]string{}
	for _, r := range related {
		switch r.kind {
		case "worksheet":
			worksheets[r.id] = r.part
		case "styles":
			err = w.loadStyles(r.part)
		case "sharedStrings":
			err = w.walk(r.part, w.shared.add)
		}
		if err != nil {
			return err
		}
	}
	return w.walk(roots[main].part, func(e *xmlfile.Tokens) error {
		if system := e.Attribute("date1904"); e.Name.Local == "workbookPr" && system != "" {
			w.from1904 = system == "1" || system == "true"
		}
		if part := worksheets[e.Attribute("id")]; e.Name.Local == "sheet" && part != "" {
			state := e.Attribute("state")
			w.sheets = append(w.sheets, sheet{e.Attribute("name"), part, state != "" && state != "visible"})
		}
		return checkCount(len(w.sheets))
	})
}
