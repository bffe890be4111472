package batch

// Cells reads a column's cells in order.
type Cells cursor

// Cells returns a reader for each column of the batch.
func (b *Batch) Cells() []*Cells {
	all := make([]*Cells, len(b.Columns))
	for i := range b.Columns {
		all[i] = new(Cells(newCursor(&b.Columns[i])))
	}
	return all
}

// Type returns the column's type.
func (c *Cells) Type() *Type { return &c.column.Type }

// Next returns the next cell, as Type.Format takes it. For a nested cell the number says how many
// cells of each Child belong to it.
func (c *Cells) Next() (number int64, bytes []byte, present bool) { return (*cursor)(c).step() }

// Child returns the reader for one of Type.Fields.
func (c *Cells) Child(i int) *Cells { return (*Cells)(&c.children[i]) }
