package sink

import (
	"fmt"
	"slices"
	"strings"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

const (
	nullPartition = "__HIVE_DEFAULT_PARTITION__"
	// maxFolderName is what file systems allow, in bytes.
	maxFolderName = 255
)

// PartSchema returns the columns that the commit's parts and data files hold: all but the partition columns.
func (c Commit) PartSchema() batch.Schema {
	return slices.DeleteFunc(slices.Clone(c.Schema), func(f batch.Field) bool { return slices.Contains(c.PartitionBy, f.Name) })
}

// Place returns where in its table's folder a sink puts the commit's nth data file, counted from 1, which holds
// the rows of p. The name that the sink would give it, with its extension, is own.
func (c Commit) Place(p Part, n int, own string) string {
	var place strings.Builder
	for i, column := range c.PartitionBy {
		place.WriteString(partitionFolder(column, p.Partition[i]) + "/")
	}
	if c.FileName != "" {
		own = strings.ReplaceAll(c.FileName, "{n}", fmt.Sprintf("%05d", n))
	}
	return place.String() + own
}

// CheckPartition refuses partition values that do not suit the commit, or that readers would not get back.
func (c Commit) CheckPartition(values []*string) error {
	if len(values) != len(c.PartitionBy) {
		return fault.New(fault.Invalid, "the part has %d partition values, and its table %d partition columns", len(values), len(c.PartitionBy))
	}
	for i, value := range values {
		column := c.PartitionBy[i]
		at := slices.IndexFunc(c.Schema, func(f batch.Field) bool { return f.Name == column })
		switch {
		case value == nil:
		case *value == "" || *value == nullPartition:
			return fault.New(fault.Failed, "column %s has the value %q, which readers take for NULL in a partition column", column, *value).
				Fix("Partition by another column, or leave those rows out.")
		case len(partitionFolder(column, value)) > maxFolderName:
			return fault.New(fault.Failed, "column %s has the value %.40q..., which is too long for a folder's name", column, *value).Fix("Partition by another column.")
		case at < 0 || !c.Schema[at].Type.Fits([]byte(*value)):
			return fault.New(fault.Invalid, "%q is not a value of the partition column %s", *value, column)
		}
	}
	return nil
}

func partitionFolder(column string, value *string) string {
	if value == nil {
		return escape(column) + "=" + nullPartition
	}
	return escape(column) + "=" + escape(*value)
}

// escape writes what Hive escapes, and what Windows bars from a folder's name, as %XX.
func escape(text string) string {
	var escaped strings.Builder
	for i, c := range []byte(text) {
		if c <= ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{}[]^<>|`, c) >= 0 || c == '.' && i == len(text)-1 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
