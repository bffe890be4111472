package spec

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"outflow/internal/fault"
)

// CheckLoosePath accepts a path for a loose file. Other systems chose these names, so it is less strict than a table's.
func CheckLoosePath(file string) error {
	parts := strings.Split(file, "/")
	reserved := func(part string) bool {
		return part == ".." || strings.EqualFold(part, "_outflow") || strings.EqualFold(part, "_delta_log")
	}
	if len(file) > 1024 || slices.ContainsFunc(parts, reserved) || !fs.ValidPath(cmp.Or(tidy(file), ".")) ||
		strings.ContainsFunc(file, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return fault.New(fault.Invalid, "%.200q is not a usable path", file).
			Fix("Use at most 1,024 bytes with / between folders, and no `..`, `_outflow`, `_delta_log` or backslash.")
	}
	return nil
}

// tidy drops the spare slashes that come of joining parameters.
func tidy(file string) string { return path.Clean("/" + file)[1:] }

// LooseName returns where a loose copy lands, with a / at its start. Without a file name it is a folder, and ends in / too.
func (t To) LooseName() string {
	name := "/" + tidy(t.Path+"/"+t.FileName)
	if t.FileName == "" {
		return strings.TrimSuffix(name, "/") + "/"
	}
	return name
}

// looseTable names a loose copy for its lock and its cursor.
func (c *Copy) looseTable(name Name) string {
	as := c.Defaults.As
	for _, entry := range c.Tables {
		as = cmp.Or(entry.As, as)
	}
	for _, entry := range c.Files {
		as = cmp.Or(entry.As, as)
	}
	return cmp.Or(expand(as, name), strings.Trim(c.To.LooseName(), "/"), "(root)")
}

func (c *Copy) validateLoose() error {
	if err := cmp.Or(within("to.path", CheckLoosePath(c.To.Path)), within("to.file_name", CheckLoosePath(c.To.FileName))); err != nil {
		return err
	}
	if c.Entries() != 1 {
		return fault.New(fault.Invalid, "`loose` takes one entry, and there are %d", c.Entries()).Fix("Give each its own copy, as in a loop.")
	}
	s, raw, name := c.Settings(0), c.To.Format == Raw, c.To.FileName
	var pattern Pattern
	if len(c.Tables) > 0 {
		pattern, _ = ParsePattern(c.Tables[0].Name) // one that is misspelled is refused later
	}
	switch {
	case cmp.Or(c.To.Format, Delta) == Delta:
		return fault.New(fault.Invalid, "a Delta table cannot be `loose`").Fix("Choose the format parquet, csv, jsonl, avro or raw.")
	case !raw && tidy(name) == "" || strings.HasSuffix(name, "/") || strings.Contains(name, "{n}") || strings.Contains(name, "{table}") || c.To.FileSize != "":
		return fault.New(fault.Invalid, "`loose` writes the rows to one file").Fix("Give `file_name`, without {n} or {table}, and leave out `file_size`.")
	case pattern.Wild():
		return fault.New(fault.Invalid, "`loose` takes one table, and %s is a pattern", c.Tables[0].Name).Fix("Name the table in full.")
	case s.Mode == CDC || len(s.PartitionBy) > 0 || c.Verify != nil || s.Mode == Incremental && len(c.Files) > 0 && !raw:
		return fault.New(fault.Invalid, "loose files are not a table, so they cannot be partitioned or verified, or follow changes or parsed files").Fix("Leave out `loose`.")
	case s.Write.Keyed():
		return fault.New(fault.Invalid, "rows cannot be merged into loose files").Fix("Add `write: append`, and put {run_id} in `file_name`.")
	}
	return nil
}

// Below returns the path of a file that matches, from the last folder that the pattern spells out.
func (p Paths) Below(file string) string {
	if rest, inside := strings.CutPrefix(file, string(p)+"/"); inside {
		return rest
	}
	folder, _ := path.Split(p.Prefix())
	if file == string(p) {
		folder, _ = path.Split(file)
	}
	return strings.TrimPrefix(file, folder)
}
