package spec

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"time"

	"outflow/internal/bytesize"
	"outflow/internal/fault"
)

// The values of add_columns that are not constants.
const (
	RunID    = "{run_id}"
	LoadTime = "{load_time}"
	LoadDate = "{load_date}"
)

var placeholder = regexp.MustCompile(`\{\w+\}`)

func checkAdded(added map[string]string) error {
	for name, value := range added {
		if name == "" {
			return fault.New(fault.Invalid, "add_columns: a column has no name").Fix("Write each like `site: lyon`.")
		}
		if placeholder.FindString(value) == value {
			if err := oneOf("add_columns: "+name, value, RunID, LoadTime, LoadDate); err != nil {
				return err
			}
		}
	}
	return nil
}

// FileBytes returns the size at which a data file is ended, or 0 to leave that to the agent.
func (t To) FileBytes() (int64, error) { return bytesize.Parse("to.file_size", t.FileSize, 0, 1<<20) }

// FileNameFor fills in all of FileName but {n}, for the table in a folder.
func (t To) FileNameFor(folder, run string, submitted time.Time) string {
	at := submitted.UTC()
	return strings.NewReplacer("{table}", path.Base(folder), RunID, run, "{date}", at.Format(time.DateOnly), "{time}", at.Format("150405")).Replace(t.FileName)
}

func (t To) validateLayout() error {
	if _, err := t.FileBytes(); err != nil {
		return err
	}
	example := strings.ReplaceAll(t.FileNameFor("table", "run", time.Time{}), "{n}", "1")
	switch {
	case t.Format == Raw && (t.FileSize != "" || t.FileName != ""):
		return fault.New(fault.Invalid, "to: the format raw keeps each file's name and size").Fix("Leave out `file_name` and `file_size`.")
	case t.FileName == "":
	case cmp.Or(t.Format, Delta) == Delta:
		return fault.New(fault.Invalid, "to.file_name: a Delta table names its own files").Fix("Leave it out, or choose another format.")
	case !validSegment(example) || strings.HasPrefix(example, "_"):
		return fault.New(fault.Invalid, "to.file_name: %q is not a usable name", t.FileName).
			Fix("Start with a letter or digit, and use those, _ - . = and the placeholders {table}, {date}, {time}, {run_id} and {n}.")
	}
	return nil
}

// IsParquet reports whether the format, which may be empty for the default, stores parts as they come.
func (f Format) IsParquet() bool { return f == "" || f == Delta || f == Parquet }
