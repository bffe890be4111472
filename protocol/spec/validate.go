package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/batch"
)

// MaxTables bounds the tables of one run, after patterns are expanded.
const MaxTables = 10_000

var identifier = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_.-]*$`)

// CheckIdentifier checks the name of an agent, a connection or a destination; what says which.
func CheckIdentifier(what, name string) error {
	if identifier.MatchString(name) && utf8.RuneCountInString(name) <= 63 {
		return nil
	}
	return fault.New(fault.Invalid, "%q is not a valid %s name", name, what).
		Fix("Use 1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit.")
}

// Validate checks the source's names.
func (f From) Validate() error {
	if err := CheckIdentifier("agent", f.Agent); err != nil {
		return err
	}
	return CheckIdentifier("connection", f.Connection)
}

// ValidatePlace checks a destination and a path that are to name one table.
func (t To) ValidatePlace() error {
	if t.Path == "" {
		return fault.New(fault.Invalid, "%q does not name a table", t.Destination).Fix("Write it as DESTINATION/PATH, such as lake/bronze/sales/orders.")
	}
	return cmp.Or(CheckIdentifier("destination", t.Destination), checkPath(t.Path))
}

// Validate checks all that can be known without the source.
func (c *Copy) Validate() error {
	err := cmp.Or(
		oneOf("kind", c.Kind, "copy"),
		within("from", c.From.Validate()),
		within("to", CheckIdentifier("destination", c.To.Destination)),
		oneOf("to.format", c.To.Format, Delta, Parquet, CSV, JSONL, Avro, Raw),
		within("to", c.To.Validate(c.To.Format)),
		c.validateLanding(),
		within("defaults", c.Defaults.validate()),
		c.validateVerify(),
	)
	if err != nil {
		return err
	}
	if len(c.Name) > 200 || strings.ContainsRune(c.Name, 0) {
		return fault.New(fault.Invalid, "name: it is not a short label").Fix("Use at most 200 bytes of text.")
	}
	if c.Entries() == 0 || c.Entries() > MaxTables || len(c.Tables) > 0 && len(c.Files) > 0 {
		return fault.New(fault.Invalid, "the request has %d entries under `tables` and %d under `files`", len(c.Tables), len(c.Files)).
			Fix("List 1 to %d: for a database under `tables`, each with a `name` or a `query`; for a share under `files`, each with a `match`.", MaxTables)
	}
	if len(c.Files) > 0 {
		return cmp.Or(c.validateShare(), c.validateCapture())
	}
	if err := c.validateDatabase(); err != nil {
		return err
	}
	return c.validateCapture()
}

func (c *Copy) validateLanding() error {
	if c.To.Loose {
		return c.validateLoose()
	}
	return cmp.Or(c.To.validateLayout(), within("to.path", checkPath(c.To.Path)))
}

func (c *Copy) validateShare() error {
	for _, text := range c.Exclude {
		if _, err := ParsePaths(text); err != nil {
			return within("exclude", err)
		}
	}
	var entries []int
	for i, entry := range c.Files {
		if err := c.validateFiles(i); err != nil {
			return within(strings.TrimSpace(fmt.Sprintf("files[%d] %.200s", i, entry.Match)), err)
		}
		entries = append(entries, i)
	}
	return c.CheckReload(entries, make([]Name, len(entries)))
}

func (c *Copy) validateDatabase() error {
	if c.To.Format == Raw {
		return fault.New(fault.Invalid, "`format: raw` is for files").Fix("Leave it out, or list `files` in place of `tables`.")
	}
	for _, text := range c.Exclude {
		if _, err := ParsePattern(text); err != nil {
			return within("exclude", err)
		}
	}
	for i, entry := range c.Tables {
		if c.To.Loose && entry.As == "" {
			entry.As = "loose" // a query needs no name, since its file has one
		}
		if err := cmp.Or(entry.validate(), c.validateMarking(i), c.Settings(i).validateKeeping(c.To.Format)); err != nil {
			return within(strings.TrimSpace(fmt.Sprintf("tables[%d] %s", i, entry.Name)), err)
		}
	}
	for _, text := range c.Reload {
		if _, err := ParsePattern(text); err != nil && !slices.ContainsFunc(c.Tables, func(e Entry) bool { return e.As == text }) {
			return within("reload", err)
		}
	}
	return nil
}

func (e Entry) validate() error {
	switch {
	case (e.Name == "") == (e.Query == ""):
		return fault.New(fault.Invalid, "an entry needs either `name` or `query`").Fix("Give exactly one; `as` names a query's result.")
	case e.Query != "" && (e.As == "" || strings.Contains(e.As, "{")):
		return fault.New(fault.Invalid, "a query has no name to land under").Fix("Add `as: NAME`, without placeholders.")
	case e.Name != "":
		if _, err := ParsePattern(e.Name); err != nil {
			return err
		}
	}
	return cmp.Or(e.Statement.validate(), e.Settings.validate())
}

func (s Settings) validate() error {
	err := cmp.Or(
		checkAdded(s.AddColumns),
		within("as", checkPath(expand(s.As, Name{"schema", "table"}))),
		oneOf("mode", s.Mode, Full, Incremental, CDC),
		oneOf("write", s.Write, Overwrite, Append, Merge, History),
		oneOf("on_unfit", s.OnUnfit, batch.Fail, batch.AsText, batch.SetNull, batch.Reject),
	)
	if err != nil {
		return err
	}
	for _, condition := range s.Where {
		if err := condition.validate(); err != nil {
			return err
		}
	}
	for name, column := range s.Columns {
		if column.Type == "" {
			continue
		}
		if _, err := batch.ParseType(column.Type); err != nil {
			return within("column "+name, err)
		}
	}
	return nil
}

// oneOf accepts the choices, and the empty value that stands for the default.
func oneOf[T ~string](setting string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return fault.New(fault.Invalid, "%s: %q is not supported", setting, value).Fix("%s", suggest.Hint(string(value), names))
}

func within(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
