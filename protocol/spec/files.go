package spec

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"

	"outflow/internal/fault"
)

// Raw is the format that keeps files as they are.
const Raw Format = "raw"

// The modes.
const (
	Full        = "full"
	Incremental = "incremental"
	CDC         = "cdc"
)

// usualSettle outlasts the pauses of a program that is writing or uploading a file.
const usualSettle = 3 * time.Second

// Files selects files on a share, which become one table, or one tree with the format raw.
type Files struct {
	Match          string   `json:"match" doc:"A file, a folder, or a pattern such as 2027/**/*.csv."`
	Exclude        []string `json:"exclude,omitempty" doc:"Patterns of files to leave out."`
	ModifiedAfter  string   `json:"modified_after,omitempty" doc:"Only files changed at or after this date or time."`
	ModifiedBefore string   `json:"modified_before,omitempty" doc:"Only files changed before this date or time."`
	MinFiles       *int     `json:"min_files,omitempty" doc:"Fail if there are fewer files to copy."`
	Settle         string   `json:"settle,omitempty" doc:"How long a file must have stayed the same. The default is 3s."`
	Marker         string   `json:"marker,omitempty" doc:"The file beside it that says a file is complete, such as {name}.done or _SUCCESS."`
	OnChange       string   `json:"on_change,omitempty" doc:"What an incremental copy does with the earlier rows of a changed file: replace (default) or append."`
	Read           Read     `json:"read,omitzero" required:"false"`
	Settings       `json:",inline"`
}

// Paths returns the pattern of an entry that is valid.
func (f Files) Paths() Paths {
	paths, _ := ParsePaths(f.Match)
	return paths
}

// Period returns the bounds on a file's time, which are zero where there is none.
func (f Files) Period() (after, before time.Time, err error) {
	if after, err = ParseMoment("modified_after", f.ModifiedAfter); err == nil {
		before, err = ParseMoment("modified_before", f.ModifiedBefore)
	}
	if err == nil && !before.IsZero() && !after.Before(before) {
		err = fault.New(fault.Invalid, "modified_after is not earlier than modified_before").Fix("Swap them, or leave one out.")
	}
	return after, before, err
}

// ParseMoment reads a setting's date or time, which is UTC unless it has a zone. No text gives the zero time.
func ParseMoment(setting, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fault.New(fault.Invalid, "%s: %q is not a date or time", setting, text).Fix("Write it like 2027-01-31 or 2027-01-31T18:00:00+01:00. Without a zone it is UTC.")
}

// SettleTime returns how long a file must have stayed the same.
func (f Files) SettleTime() (time.Duration, error) {
	settle, err := time.ParseDuration(cmp.Or(f.Settle, usualSettle.String()))
	if err != nil || settle < 0 {
		return 0, fault.New(fault.Invalid, "settle: %q is not a length of time", f.Settle).Fix("Write it like 30s or 5m.")
	}
	return settle, nil
}

// MarkerOf returns the path of a file's marker.
func (f Files) MarkerOf(file string) string {
	folder, name := path.Split(file)
	return folder + strings.NewReplacer("{name}", name, "{stem}", strings.TrimSuffix(name, path.Ext(name))).Replace(f.Marker)
}

// IsMarker reports whether a file has the name of a marker.
func (f Files) IsMarker(file string) bool {
	return f.Marker != "" && Glob{Text: strings.NewReplacer("{name}", "*", "{stem}", "*").Replace(f.Marker)}.Match(path.Base(file))
}

// filesFolder returns the default `as` of an entry of files: the last name before any wildcard.
func (c *Copy) filesFolder(entry int) string {
	if c.To.Format == Raw && c.To.Path != "" {
		return ""
	}
	paths := c.Files[entry].Paths()
	folder, name := path.Split(paths.Prefix())
	if name, _, _ = strings.Cut(name, "."); paths.Wild() {
		name = strings.Trim(path.Base(folder), ".")
	}
	if name == "" || c.To.Format == Raw {
		return c.From.Connection
	}
	return segmentFor(name)
}

// Fingerprint stands for the settings that decide which rows a source gives, if the entry's copies build on each
// other. Otherwise it is empty. Which files are chosen is no part of it, since the ledger knows each by its path.
func (c *Copy) Fingerprint(entry int) string {
	s := c.Settings(entry)
	switch {
	case c.To.Format == Raw:
		return string(Raw)
	case s.Mode == Full:
		return ""
	case len(c.Files) == 0:
		return c.tableFingerprint(entry)
	}
	shape := Files{Read: c.Files[entry].Read, Settings: Settings{Select: s.Select, Columns: s.Columns, PartitionBy: s.PartitionBy}}
	if c.Files[entry].OnChange == string(Append) {
		shape.OnChange = string(Append)
	}
	return fingerprint(shape)
}

func (c *Copy) validateFiles(entry int) error {
	f, s := c.Files[entry], c.Settings(entry)
	if f.Match == "" {
		return fault.New(fault.Invalid, "an entry needs `match`").Fix(`Name a file or folder, or give a pattern such as "**/*.csv".`)
	}
	for _, pattern := range append([]string{f.Match}, f.Exclude...) {
		if _, err := ParsePaths(pattern); err != nil {
			return err
		}
	}
	_, _, periodErr := f.Period()
	_, settleErr := f.SettleTime()
	if err := cmp.Or(periodErr, settleErr, oneOf("on_change", f.OnChange, "replace", "append"), within("read", f.Read.Validate()), f.validate(), s.validateKeeping(c.To.Format)); err != nil {
		return err
	}
	read, _ := json.Marshal(f.Read) // a request always encodes
	shaped := len(s.Select)+len(s.Columns)+len(s.AddColumns)+len(s.PartitionBy) > 0 || string(read) != "{}" || f.OnChange != ""
	switch {
	case f.MinFiles != nil && *f.MinFiles < 0:
		return fault.New(fault.Invalid, "min_files is negative").Fix("Give 0 or more.")
	case strings.ContainsAny(f.Marker, "/\\\x00") || f.Marker != "" && f.MarkerOf("a.b") == "a.b":
		return fault.New(fault.Invalid, "marker: %q is not the name of another file in the same folder", f.Marker).Fix("Write it like {name}.done, {stem}.ok or _SUCCESS.")
	case strings.Contains(s.As, "{"):
		return fault.New(fault.Invalid, "as: files have no schema or table to fill in").Fix("Give a name without placeholders.")
	case len(s.Where)+len(s.Key) > 0 || s.Write.Keyed():
		return fault.New(fault.Invalid, "`where`, `key` and `write: merge` do not apply to files").Fix("Choose files with `match`, and filter the rows in the lake.")
	case s.Mode == CDC || s.Marking != Marking{}:
		return fault.New(fault.Invalid, "`mode: cdc`, `watermark`, `lookback`, `max_lag` and `deletes` do not apply to files").Fix("`mode: incremental` alone copies new and changed files.")
	case c.To.Format == Raw && shaped:
		return fault.New(fault.Invalid, "the format raw keeps files as they are, so settings for rows and columns do not apply").Fix("Leave them out, or choose another format.")
	case s.Mode == Incremental && cmp.Or(f.Write, c.Defaults.Write) == Overwrite:
		return fault.New(fault.Invalid, "an incremental copy cannot overwrite").Fix("Leave out `write`. To start the table again, run once with --reload %s.", c.Label(entry, Name{}))
	case s.Mode != Incremental && f.OnChange != "":
		return fault.New(fault.Invalid, "`on_change` is for incremental copies").Fix("Add `mode: incremental`, or leave it out.")
	}
	return nil
}
