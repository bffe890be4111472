package spec

import (
	"cmp"
	"slices"

	"outflow/internal/fault"
)

// How lists are stored in BigQuery, whose arrays hold no NULL and cannot be NULL.
const (
	ListsAsArrays    = "array"
	ListsNullAsEmpty = "null_as_empty"
	ListsWrapped     = "wrapped"
)

const (
	maxRanges         = 10_000
	maxClusterColumns = 4
)

// BigQuery says how a table is laid out in a bigquery:// destination.
type BigQuery struct {
	PartitionBy string        `json:"partition_by,omitempty" doc:"A date or timestamp column, or with range an integer column."`
	Granularity string        `json:"granularity,omitempty" doc:"The time that a partition spans: hour, day (default), month or year."`
	Range       BigQueryRange `json:"range,omitzero" required:"false" doc:"The partitions of an integer column."`
	ClusterBy   []string      `json:"cluster_by,omitempty" doc:"Up to four columns to sort the table's storage by."`
	Lists       string        `json:"lists,omitempty" doc:"array (default) stops at a NULL list or element; null_as_empty stores a NULL list as an empty array; wrapped keeps both, in structs."`
}

// BigQueryRange cuts the integers from Start up to End into partitions of Interval values.
type BigQueryRange struct {
	Start    int64 `json:"start,omitempty"`
	End      int64 `json:"end"`
	Interval int64 `json:"interval"`
}

// Validate checks all that can be known without the columns.
func (b BigQuery) Validate() error {
	r, ranged := b.Range, b.Range != BigQueryRange{}
	var err error
	switch {
	case b.PartitionBy == "" && (ranged || b.Granularity != ""):
		err = fault.New(fault.Invalid, "`granularity` and `range` need a column").Fix("Add `partition_by`.")
	case ranged && b.Granularity != "":
		err = fault.New(fault.Invalid, "`granularity` is for times, and `range` for integers").Fix("Leave one out.")
	case ranged && (r.Interval < 1 || r.End <= r.Start || (uint64(r.End-r.Start)-1)/uint64(r.Interval) >= maxRanges):
		err = fault.New(fault.Invalid, "range: it does not make 1 to %d partitions", maxRanges).Fix("Write it like {start: 0, end: 1000000, interval: 1000}.")
	case len(b.ClusterBy) > maxClusterColumns || len(slices.Compact(slices.Sorted(slices.Values(b.ClusterBy)))) < len(b.ClusterBy):
		err = fault.New(fault.Invalid, "cluster_by: BigQuery takes up to %d different columns", maxClusterColumns).Fix("Shorten the list.")
	}
	return within("bigquery", cmp.Or(err,
		oneOf("granularity", b.Granularity, "hour", "day", "month", "year"),
		oneOf("lists", b.Lists, ListsAsArrays, ListsNullAsEmpty, ListsWrapped)))
}
