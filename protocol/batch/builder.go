package batch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"outflow/internal/bytesize"
	"outflow/internal/fault"
)

// OnUnfit says what becomes of a value that its column's type cannot hold.
type OnUnfit string

// The policies.
const (
	Fail    OnUnfit = "fail"
	AsText  OnUnfit = "text" // columns that could hold such a value are read as text
	SetNull OnUnfit = "set_null"
	Reject  OnUnfit = "reject"
)

// maxRows makes a batch, and so a Parquet page, long enough to encode well and short enough to stay in cache.
const maxRows = 8192

// foreseeRows is how many rows show what a batch will need.
const foreseeRows = 256

// RejectsSchema is the schema of rejected rows. Its column "row" is a JSON object of the row's values as text.
var RejectsSchema = Schema{
	{Name: "column", Type: Of(Text)}, {Name: "value", Type: Of(Text)},
	{Name: "reason", Type: Of(Text)}, {Name: "row", Type: Of(Text)},
}

// Options configure a Builder.
type Options struct {
	Schema  Schema // with the source's column names, which errors show
	Key     []int  // the columns that identify a row in errors
	OnUnfit OnUnfit
	// BatchBytes is the size at which a batch is emitted; MaxRowBytes is the largest row accepted.
	BatchBytes, MaxRowBytes int
	// Provisional says that a larger row gets another try with more room, so a source need not search for it.
	Provisional bool
	// Emit takes rows, and EmitRejects rows of RejectsSchema. A batch is valid until the call returns.
	Emit, EmitRejects func(*Batch) error
}

// Counts is what a Builder has seen.
type Counts struct {
	Rows     int64 // read, rejected ones included
	Rejected int64
	Unfit    int64 // values
	Cut      int64 // timestamps that lost digits below a microsecond
}

// Builder gathers rows into batches. A source adds one cell to each of Columns, then calls EndRow.
type Builder struct {
	Batch
	Counts Counts
	// Place, if set, names the current row of a file in errors and rejects, in place of its key: "a.csv, line 7".
	Place func() string

	options Options
	size    int
	roomy   bool
	unfit   map[int]*Unfit // in the current row, by column
	cursors []cursor       // trail the rows; they only move when a row has to be shown
	rejects *Builder
}

// NewBuilder returns an empty builder.
func NewBuilder(options Options) *Builder {
	return &Builder{Batch: Batch{Columns: NewColumns(options.Schema)}, options: options}
}

// MaxRowBytes is the largest row that the builder takes. A source should not fetch a larger one.
func (b *Builder) MaxRowBytes() int { return b.options.MaxRowBytes }

// Provisional returns that of the options.
func (b *Builder) Provisional() bool { return b.options.Provisional }

// Note takes the error from adding a cell to a column. For an *Unfit it completes the cell and leaves
// the rest to EndRow; any error but that and ErrCut is returned.
func (b *Builder) Note(column int, err error) error {
	if errors.Is(err, ErrCut) {
		b.Counts.Cut++
		return nil
	}
	unfit, ok := errors.AsType[*Unfit](err)
	if !ok {
		return err
	}
	if b.unfit == nil {
		b.unfit = map[int]*Unfit{}
	}
	b.unfit[column] = unfit
	b.Columns[column].AppendNull()
	return nil
}

// EndRow completes a row whose text and binary values took about size bytes.
func (b *Builder) EndRow(size int) error {
	if size > b.options.MaxRowBytes {
		return b.refuseSize(size)
	}
	if b.unfit != nil {
		if keep, err := b.settleUnfit(); !keep {
			return err
		}
	}
	return b.EndRows(1, size)
}

// makeRoom sizes the columns for a whole batch at once, since to grow them row by row would leave four times as much garbage.
func (b *Builder) makeRoom() {
	more := min((maxRows-1)/b.Rows, b.options.BatchBytes/b.size)
	for i := range b.Columns {
		c := &b.Columns[i]
		const cacheLine, cacheSets = 64, 64
		// Large buffers start on a page, so all columns would be writing to one set of the processor's cache.
		skip := cacheLine * (i % cacheSets)
		c.States, c.Numbers, c.Bytes = moved(c.States, more, skip), moved(c.Numbers, more, skip/8), moved(c.Bytes, more, skip)
	}
	b.roomy = true
}

// moved returns values with room for more times as many, after skip unused ones if they are many.
func moved[T any](values []T, more, skip int) []T {
	size := (1 + more) * len(values)
	if size < 2*skip {
		skip = 0
	}
	return append(make([]T, skip+size)[skip:skip], values...)
}

// Flush emits the rows that remain. The caller of a source calls it after the last row.
func (b *Builder) Flush() error {
	if b.rejects != nil {
		if err := b.rejects.Flush(); err != nil {
			return err
		}
	}
	if b.Rows == 0 {
		return nil
	}
	return b.emit()
}

func (b *Builder) emit() error {
	err := b.options.Emit(&b.Batch)
	kept := 0
	for i := range b.Columns {
		kept += b.Columns[i].reset()
	}
	// Columns peak at different times, so their buffers together can outgrow any one batch.
	if kept > 2*max(b.options.BatchBytes, b.size) {
		copy(b.Columns, NewColumns(b.options.Schema))
		b.roomy = false
	}
	b.Rows, b.size, b.cursors = 0, 0, nil
	return err
}

// seek returns a cursor on the current row's cell in the column.
func (b *Builder) seek(column int) cursor {
	for len(b.cursors) < len(b.Columns) {
		b.cursors = append(b.cursors, newCursor(&b.Columns[len(b.cursors)]))
	}
	at := &b.cursors[column]
	for at.cell < b.Rows {
		at.skip()
	}
	return at.clone()
}

func (b *Builder) cellText(column int) *string {
	if unfit := b.unfit[column]; unfit != nil {
		return &unfit.Value
	}
	at := b.seek(column)
	return at.text()
}

func (b *Builder) settleUnfit() (keep bool, err error) {
	defer func() { b.unfit = nil }()
	b.Counts.Unfit += int64(len(b.unfit))
	first := len(b.Columns)
	for column := range b.unfit {
		first = min(first, column)
	}
	switch b.options.OnUnfit {
	case SetNull:
		return true, nil
	case Reject:
		return false, b.reject(first)
	}
	keeper := Text
	if b.Columns[first].Type.Kind == Text {
		keeper = Binary
	}
	advice := ""
	if b.Place != nil {
		advice = " For a marker such as N/A there is `read.null_values`, and for a row that is not data `read.skip_footer` or `read.skip_under_header`."
	}
	return false, fault.New(fault.Failed, "%s: %w", b.cellName(first, b.currentKey()), b.unfit[first]).
		Fix("To keep such values, give the column `type: %s`. To store NULL or to set the row aside, "+
			"add `on_unfit: set_null` or `on_unfit: reject` to this table.%s", keeper, advice)
}

func (b *Builder) reject(column int) error {
	row := make(map[string]*string, len(b.Columns))
	for i, field := range b.options.Schema {
		if text := b.cellText(i); text != nil {
			row[field.Name] = new(printable(*text))
		} else {
			row[field.Name] = nil
		}
		at := b.seek(i)
		at.cut()
	}
	return b.setAside(b.options.Schema[column].Name, b.unfit[column], row)
}

// Rejecting reports whether rows that do not fit are set aside.
func (b *Builder) Rejecting() bool { return b.options.OnUnfit == Reject }

// RejectRow sets aside a row that could not be divided into the columns, and of which no cell was added.
func (b *Builder) RejectRow(reason string, fields map[string]*string) error {
	return b.setAside("", &Unfit{Reason: reason}, fields)
}

func (b *Builder) setAside(column string, unfit *Unfit, row map[string]*string) error {
	if b.rejects == nil {
		b.rejects = NewBuilder(Options{
			Schema: RejectsSchema, Emit: b.options.EmitRejects,
			BatchBytes: b.options.BatchBytes / 4, MaxRowBytes: 8 * b.options.MaxRowBytes,
		})
	}
	encoded, _ := json.Marshal(row) // strings always encode
	reason := unfit.Reason
	if b.Place != nil {
		reason += " (" + strings.ToValidUTF8(b.Place(), "?") + ")"
	}
	for i, text := range []string{column, printable(unfit.Value), reason, string(encoded)} {
		b.rejects.Columns[i].AppendBytes([]byte(text))
	}
	b.Counts.Rows++
	b.Counts.Rejected++
	return b.rejects.EndRow(len(encoded) + len(unfit.Value))
}

// printable keeps text that is not UTF-8 whole, as hexadecimal.
func printable(text string) string {
	if Of(Text).Fits([]byte(text)) {
		return text
	}
	return Of(Binary).Format(0, []byte(text))
}

// Key returns the columns that identify a row in errors.
func (b *Builder) Key() []int { return b.options.Key }

// currentKey returns the current row's values in the Key columns.
func (b *Builder) currentKey() []string {
	var values []string
	for _, column := range b.options.Key {
		values = append(values, printable(*cmp.Or(b.cellText(column), new("NULL"))))
	}
	return values
}

func (b *Builder) cellName(column int, key []string) string {
	if b.Place != nil {
		return b.Place() + ", column " + b.options.Schema[column].Name
	}
	return "column " + b.options.Schema[column].Name + ", " + b.rowName(key)
}

func (b *Builder) rowName(key []string) string {
	if len(key) == 0 {
		return fmt.Sprintf("row %d of its chunk", b.Counts.Rows+1)
	}
	pairs := make([]string, len(key))
	for i, column := range b.options.Key {
		pairs[i] = fmt.Sprintf("%s=%.80s", b.options.Schema[column].Name, key[i])
	}
	return "row " + strings.Join(pairs, ", ")
}

func (b *Builder) refuseSize(size int) error {
	largest, largestSize := 0, 0
	for i := range b.Columns {
		if text := b.cellText(i); text != nil && len(*text) > largestSize {
			largest, largestSize = i, len(*text)
		}
	}
	return b.RefuseValue(largest, size)
}

// RefuseValue returns the error for the current row, which is too large because of the given column.
func (b *Builder) RefuseValue(column, size int) error {
	return b.TooLarge(column, b.currentKey(), size)
}

// TooLarge returns the error for the next row, which was too large to fetch, given its values in the Key columns.
func (b *Builder) TooLarge(column int, key []string, size int) error {
	return fault.New(fault.TooLarge, "%s: the row has %s, more than the %s that the agent's memory allows",
		b.cellName(column, key), bytesize.Format(int64(size)), bytesize.Format(int64(b.options.MaxRowBytes))).
		Fix("Raise `limits.memory` in agent.yaml to at least %s, or skip the column.", bytesize.Format(12*int64(size)))
}
