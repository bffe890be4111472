package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"outflow/internal/fault"
)

// SQLSource is the built-in agent's connection whose one kind of table is the result of a Select.
var SQLSource = From{Agent: "relay", Connection: "sql-step"}

// Limits on a query.
const (
	maxQuery  = 256 << 10
	maxInputs = 200
)

// Select is a query over tables in lakes.
type Select struct {
	Inputs map[string]string `json:"inputs,omitempty" doc:"The tables, as DESTINATION/PATH or DESTINATION/PATH@VERSION, by the names that the query uses."`
	Query  string            `json:"query" expr:"sql" doc:"One SELECT statement in DuckDB's dialect."`
	Expect []Expectation     `json:"expect,omitempty" doc:"What the result must meet."`
}

// Expectation is a check on a result. Exactly one field is set.
type Expectation struct {
	Unique  []string  `json:"unique,omitempty" doc:"Columns whose values no two rows share."`
	NotNull []string  `json:"not_null,omitempty"`
	Rows    *RowRange `json:"rows,omitempty"`
	That    string    `json:"that,omitempty" expr:"sql" doc:"A condition that is true of every row."`
}

// RowRange bounds a number of rows, inclusively.
type RowRange struct {
	Min int64  `json:"min,omitempty"`
	Max *int64 `json:"max,omitempty"`
}

// SQL is a step that lands a query's result in a table.
type SQL struct {
	Select      `json:",inline"`
	To          To       `json:"to" doc:"The path is the table's own folder."`
	Write       Write    `json:"write,omitempty" doc:"overwrite (default), append or merge."`
	Key         []string `json:"key,omitempty" doc:"The columns that a merge matches rows by."`
	PartitionBy []string `json:"partition_by,omitempty"`
	TakeOver    *bool    `json:"take_over,omitempty" doc:"Replace a table that this pipeline's SQL did not write."`
	Keeping     `json:",inline"`
}

// Place is a table in a store of the relay's.
type Place struct {
	Store, Path string
	// Version is nil for the latest.
	Version *int64
}

func (p Place) String() string { return p.Store + "/" + p.Path }

// ParsePlace reads DESTINATION/PATH, which may end in @VERSION.
func ParsePlace(text string) (p Place, err error) {
	name, version, pinned := strings.Cut(text, "@")
	p.Store, p.Path, _ = strings.Cut(strings.TrimSuffix(name, "/"), "/")
	if pinned {
		number, err := strconv.ParseUint(version, 10, 63)
		if p.Version = new(int64(number)); err != nil {
			return p, fault.New(fault.Invalid, "%q is not a table's version", version).Fix("Write it like lake/bronze/orders@12.")
		}
	}
	return p, To{Destination: p.Store, Path: p.Path}.ValidatePlace()
}

// Validate checks all that can be known without DuckDB.
func (q Select) Validate() error {
	if strings.TrimSpace(q.Query) == "" || len(q.Query) > maxQuery || len(q.Inputs) > maxInputs || len(q.Expect) > maxInputs {
		return fault.New(fault.Invalid, "the query has %d bytes, %d inputs and %d checks", len(strings.TrimSpace(q.Query)), len(q.Inputs), len(q.Expect)).
			Fix("Give one SELECT statement of at most %d bytes, and at most %d of either.", maxQuery, maxInputs)
	}
	var err error
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(q.Inputs)) {
		if other, taken := seen[Fold(name)]; taken {
			return fault.New(fault.Invalid, "inputs: %s and %s are one name in SQL", other, name).Fix("Rename one of them.")
		}
		if seen[Fold(name)] = name; name != q.Inputs[name] { // else it is named for its place
			err = cmp.Or(err, within("inputs", checkPlainName(name)))
		}
		_, placeErr := ParsePlace(q.Inputs[name])
		err = cmp.Or(err, within("inputs."+name, placeErr))
	}
	for i, e := range q.Expect {
		err = cmp.Or(err, within(fmt.Sprintf("expect[%d]", i), e.validate()))
	}
	return err
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// isPlainName counts apart, since a counted repeat of those classes takes megabytes in every process.
func isPlainName(name string) bool {
	return utf8.RuneCountInString(name) <= 128 && plainName.MatchString(name)
}

func checkPlainName(name string) error {
	if isPlainName(name) {
		return nil
	}
	return fault.New(fault.Invalid, "%.80q is not a plain name", name).Fix("Use letters, digits and underscores, with no digit first.")
}

// sqlToken matches a comment, quoted text, or text in quotes that names a table.
var sqlToken = regexp.MustCompile(`(?is)--[^\n]*|/\*.*?\*/|\b(?:from|join)\s*'([^']*)'|'[^']*'|"([^"]*)"`)

// QuotedPlaces returns the tables that a statement names by their places, in quotes: from "lake/bronze/orders".
func QuotedPlaces(sql string) map[string]Place {
	places := map[string]Place{}
	for _, match := range sqlToken.FindAllStringSubmatch(sql, -1) {
		if place, err := ParsePlace(match[1] + match[2]); err == nil {
			places[match[1]+match[2]] = place
		}
	}
	return places
}

func (e Expectation) validate() error {
	set := slices.DeleteFunc([]bool{len(e.Unique) > 0, len(e.NotNull) > 0, e.Rows != nil, strings.TrimSpace(e.That) != ""}, func(is bool) bool { return !is })
	switch {
	case len(set) != 1:
		return fault.New(fault.Invalid, "a check is exactly one of `unique`, `not_null`, `rows` and `that`").Fix("Give each its own entry, like `- unique: [id]`.")
	case e.Rows != nil && (e.Rows.Min < 0 || e.Rows.Max != nil && *e.Rows.Max < e.Rows.Min):
		return fault.New(fault.Invalid, "no number of rows lies in this range").Fix("Write it like `rows: {min: 1, max: 1000}`.")
	}
	return nil
}

// Validate checks all that can be known without the relay.
func (s *SQL) Validate() error {
	err := cmp.Or(s.Select.Validate(), within("to", s.To.ValidatePlace()), oneOf("write", s.Write, Overwrite, Append, Merge),
		oneOf("to.format", s.To.Format, Delta, Parquet, CSV, JSONL, Avro), Settings{Write: s.Write, Keeping: s.Keeping}.validateKeeping(s.To.Format))
	if err != nil {
		return err
	}
	if (s.Write == Merge) != (len(s.Key) > 0) {
		return fault.New(fault.Invalid, "`write: merge` and `key` go together").Fix("Give both or neither. To check that rows differ, use `expect: [{unique: [...]}]`.")
	}
	return s.Copy(Bound{Select: s.Select}).Validate()
}

// Bound is a query whose expressions have been worked out.
type Bound struct {
	Select
	// Arguments are the values of Variable(0) and so on.
	Arguments []Argument `json:"arguments,omitempty"`
	// Pipeline and Step say whose it is.
	Pipeline string `json:"pipeline,omitempty"`
	Step     string `json:"step,omitempty"`
}

// Variable returns the name in DuckDB of one of Bound.Arguments.
func Variable(i int) string { return fmt.Sprint("value_", i+1) }

// Copy returns the request that carries out the step, so that its result lands as any other rows do.
func (s *SQL) Copy(query Bound) *Copy {
	text, _ := json.Marshal(query) // texts and whole numbers always encode
	to := s.To
	folder, as := path.Split(strings.TrimSuffix(to.Path, "/"))
	to.Path = folder
	settings := Settings{As: as, Write: s.Write, Key: s.Key, PartitionBy: s.PartitionBy, TakeOver: s.TakeOver, Keeping: s.Keeping}
	return &Copy{From: SQLSource, To: to, Tables: []Entry{{Query: string(text), Settings: settings}}}
}

// DecodeQuery reads the query of an entry of a request to SQLSource.
func DecodeQuery(text string) (b Bound, err error) {
	if err := json.Unmarshal([]byte(text), &b); err != nil {
		return b, fault.New(fault.Invalid, "%s takes only what a sql step sends: %w", SQLSource, err)
	}
	return b, b.Validate()
}

// Feeder says what feeds the table of one of the request's queries. The sql steps of one pipeline count as one.
func (c *Copy) Feeder(query string) string {
	if c.From != SQLSource {
		return c.From.String() + " (a query)"
	}
	bound, _ := DecodeQuery(query) // one that is not valid writes nothing
	return "SQL in the pipeline " + bound.Pipeline
}
