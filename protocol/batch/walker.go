package batch

// Stored is a cell as its column keeps it: a number, or else bytes in the layout of Column.Bytes.
type Stored struct {
	State  uint8
	Number int64
	Bytes  []byte
}

// Walker takes a column's cells in order, to copy them to other columns.
type Walker struct {
	rest           Column
	variable, wide bool
	children       []Walker
}

// NewWalker starts at a column's first cell.
func NewWalker(c *Column) Walker {
	w := Walker{rest: *c, variable: c.Type.variable(), wide: c.Type.Wide()}
	for i := range c.Children {
		w.children = append(w.children, NewWalker(&c.Children[i]))
	}
	return w
}

// Next returns the next cell of a column that is not nested.
func (w *Walker) Next() (c Stored) {
	rest := &w.rest
	switch c.State, rest.States = rest.States[0], rest.States[1:]; {
	case c.State != Present:
	case w.variable:
		value, after := NextBytes(rest.Bytes)
		c.Bytes, rest.Bytes = rest.Bytes[:4+len(value)], after
	case w.wide:
		c.Bytes, rest.Bytes = rest.Bytes[:WideSize], rest.Bytes[WideSize:]
	default:
		c.Number, rest.Numbers = rest.Numbers[0], rest.Numbers[1:]
	}
	return c
}

// CopyTo adds the next cell to a column of the same type, and returns its size.
func (w *Walker) CopyTo(to *Column) int {
	c := w.Next()
	if to.States = append(to.States, c.State); c.State != Present || c.Bytes != nil {
		to.Bytes = append(to.Bytes, c.Bytes...)
		return 1 + len(c.Bytes)
	}
	to.Numbers = append(to.Numbers, c.Number)
	size := 9
	for i := range w.children {
		for range c.Number {
			size += w.children[i].CopyTo(&to.Children[i])
		}
	}
	return size
}
