// Package spec defines what users ask for, and checks it. A request names connections and
// destinations; it never carries an address or a secret.
package spec

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"outflow/internal/fault"
	"outflow/internal/suggest"
	"outflow/protocol/batch"
)

// Format is how a table is stored.
type Format string

// The formats.
const (
	Delta   Format = "delta"
	Parquet Format = "parquet"
)

// Write is what a copy does with the rows that a table already has.
type Write string

// The ways to write.
const (
	Overwrite Write = "overwrite"
	Append    Write = "append"
)

// Copy is a request to copy tables or files. Every field but those required is left out when empty,
// so that an older agent understands each request that uses nothing new.
type Copy struct {
	Kind     string   `json:"kind,omitempty" doc:"Always copy."`
	Name     string   `json:"name,omitempty" doc:"A label for the run."`
	From     From     `json:"from"`
	To       To       `json:"to"`
	Defaults Settings `json:"defaults,omitzero" required:"false" doc:"Settings for every table."`
	Exclude  []string `json:"exclude,omitempty" doc:"Tables or files that patterns leave out."`
	Tables   []Entry  `json:"tables,omitempty"`
	Files    []Files  `json:"files,omitempty" doc:"In place of tables, on a share."`
	Reload   []string `json:"reload,omitempty" doc:"Incremental tables to start again, by the names that runs show."`
	Verify   *Verify  `json:"verify,omitempty" doc:"Compare the tables with their source, in place of copying them."`

	Capturing `json:",inline"`
}

// From names a source.
type From struct {
	Agent      string `json:"agent"`
	Connection string `json:"connection" doc:"A connection in that agent's agent.yaml."`
}

func (f From) String() string { return f.Agent + "/" + f.Connection }

// To names where tables land.
type To struct {
	Destination string `json:"destination" doc:"A destination in relay.yaml."`
	Path        string `json:"path,omitempty" doc:"A folder inside the destination."`
	Format      Format `json:"format,omitempty" doc:"delta (default), parquet, csv, jsonl or avro; raw for files as they are."`
	FileSize    string `json:"file_size,omitempty" doc:"The size at which a data file is ended, such as 32MiB."`
	FileName    string `json:"file_name,omitempty" doc:"The names of data files, with {table}, {date}, {time}, {run_id} and {n}."`
	Output      `json:",inline"`
}

// Entry selects a table, the tables that match a pattern, or the result of a query.
type Entry struct {
	Name  string `json:"name,omitempty" doc:"A table or a pattern."`
	Query string `json:"query,omitempty" expr:"sql" doc:"A SELECT statement, in place of name."`
	// Statement is Query in pieces, if it had expressions.
	Statement Statement `json:"statement,omitempty" hidden:"true" expr:"sql"`
	// Matched says that a retry has put Name in place of a pattern that had settings for columns.
	Matched  bool `json:"matched,omitempty" hidden:"true"`
	Settings `json:",inline"`
}

// OwnColumns returns the settings for columns that were written for one table alone, which must have those columns.
func (e Entry) OwnColumns() map[string]Column {
	if pattern, _ := ParsePattern(e.Name); pattern.Wild() || e.Matched {
		return nil
	}
	return e.Columns
}

// Settings say how a table is copied.
type Settings struct {
	As       string            `json:"as,omitempty" doc:"The table's folder. The default is {schema}/{table}."`
	Mode     string            `json:"mode,omitempty" doc:"full (default), incremental or cdc."`
	Write    Write             `json:"write,omitempty" doc:"overwrite, append, merge or history. The default is overwrite for a full copy, and otherwise merge."`
	Key      []string          `json:"key,omitempty" doc:"The columns that identify a row. The default is the primary key."`
	Select   []string          `json:"select,omitempty" doc:"The columns to copy, in order. The default is all."`
	Where    []Condition       `json:"where,omitempty" doc:"Conditions that every row must meet."`
	Columns  map[string]Column `json:"columns,omitempty"`
	OnUnfit  batch.OnUnfit     `json:"on_unfit,omitempty" doc:"fail (default), text, set_null or reject."`
	TakeOver *bool             `json:"take_over,omitempty" doc:"Replace a table that this source did not write."`

	AddColumns  map[string]string `json:"add_columns,omitempty" doc:"Columns to add: a constant, {run_id}, {load_time} or {load_date}."`
	PartitionBy []string          `json:"partition_by,omitempty" doc:"The columns whose values become folders."`

	Keeping `json:",inline"`
	Marking `json:",inline"`
}

// Column says how one column is copied.
type Column struct {
	As   string `json:"as,omitempty"`
	Type string `json:"type,omitempty"`
	Skip bool   `json:"skip,omitempty"`
}

// Settings returns the entry's settings with the request's defaults, and ours, filled in.
// Conditions add up, and columns merge by name; otherwise the entry wins.
func (c *Copy) Settings(entry int) Settings {
	var own Settings
	defaults := c.Defaults
	if len(c.Files) > 0 {
		own, defaults.As = c.Files[entry].Settings, cmp.Or(defaults.As, c.filesFolder(entry))
	} else {
		own, defaults.As = c.Tables[entry].Settings, cmp.Or(defaults.As, "{schema}/{table}")
	}
	merged := Settings{
		As:       cmp.Or(own.As, defaults.As),
		Mode:     cmp.Or(own.Mode, defaults.Mode, Full),
		Write:    cmp.Or(own.Write, defaults.Write),
		OnUnfit:  cmp.Or(own.OnUnfit, defaults.OnUnfit, batch.Fail),
		TakeOver: cmp.Or(own.TakeOver, defaults.TakeOver, new(false)),
		Key:      own.Key,
		Select:   own.Select,
		Where:    slices.Concat(defaults.Where, own.Where),
		Columns:  map[string]Column{},

		AddColumns:  map[string]string{},
		PartitionBy: own.PartitionBy,
		Keeping:     own.Keeping.over(defaults.Keeping),
		Marking:     own.Marking.over(defaults.Marking),
	}
	if merged.Mode != Full && len(c.Files) == 0 {
		merged.Write = cmp.Or(merged.Write, Merge)
	}
	merged.Write = cmp.Or(merged.Write, Overwrite)
	if len(merged.PartitionBy) == 0 {
		merged.PartitionBy = defaults.PartitionBy
	}
	maps.Copy(merged.AddColumns, defaults.AddColumns)
	maps.Copy(merged.AddColumns, own.AddColumns)
	if len(merged.Key) == 0 {
		merged.Key = defaults.Key
	}
	if len(merged.Select) == 0 {
		merged.Select = defaults.Select
	}
	maps.Copy(merged.Columns, defaults.Columns)
	maps.Copy(merged.Columns, own.Columns)
	return merged
}

// Entries returns how many entries the request has, of tables or of files.
func (c *Copy) Entries() int { return len(c.Tables) + len(c.Files) }

// Label names a table of the request in reports. The name is empty for a query and for files.
func (c *Copy) Label(entry int, name Name) string {
	if len(c.Files) > 0 {
		return cmp.Or(c.Settings(entry).As, path.Base(c.To.Path))
	}
	if query := c.Tables[entry]; query.Query != "" {
		return cmp.Or(query.As, c.To.FileName)
	}
	return name.String()
}

// Reloads reports whether the request starts a table again. The name is empty for a query and for files.
func (c *Copy) Reloads(entry int, name Name) bool {
	return slices.ContainsFunc(c.Reload, func(text string) bool { return c.reloads(text, entry, name) })
}

func (c *Copy) reloads(text string, entry int, name Name) bool {
	if text == c.Label(entry, name) {
		return true
	}
	pattern, err := ParsePattern(text)
	return err == nil && name != Name{} && (pattern.Match(name) || text == c.Tables[entry].Name || text == c.Tables[entry].As)
}

// CheckReload fails if a name under reload is none of the tables that the request came to, given by entry.
func (c *Copy) CheckReload(entries []int, names []Name) error {
	for _, text := range c.Reload {
		var labels []string
		for i, entry := range entries {
			if !c.reloads(text, entry, names[i]) {
				labels = append(labels, c.Label(entry, names[i]))
			}
		}
		if len(labels) == len(entries) {
			return fault.New(fault.Invalid, "reload: the request has no table named %q", text).Fix("%s", suggest.Hint(text, labels))
		}
	}
	return nil
}
