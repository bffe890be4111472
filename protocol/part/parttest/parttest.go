// Package parttest makes batches and parts for tests.
package parttest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// Scalars returns a column of each type that is not nested, named c0, c1 and so on.
func Scalars() (schema batch.Schema) {
	for i, name := range []string{"text", "binary", "bool", "int8", "int16", "int32", "int64", "float", "double", "decimal(9,2)", "decimal(18,18)", "decimal(38,6)", "date", "timestamp", "timestamp_ntz"} {
		t, _ := batch.ParseType(name)
		schema = append(schema, batch.Field{Name: fmt.Sprint("c", i), Type: t})
	}
	return schema
}

// Everything returns Scalars, and then nested columns that hold them.
func Everything() batch.Schema {
	all, text, number := batch.Type{Kind: batch.Struct, Fields: Scalars()}, batch.Of(batch.Text), batch.Of(batch.Int64)
	lists := batch.ListOf(batch.ListOf(text))
	return append(Scalars(), batch.Schema{
		{Name: "record", Type: all}, {Name: "records", Type: batch.ListOf(all)}, {Name: "lists", Type: lists},
		{Name: "by_text", Type: batch.MapOf(text, lists)}, {Name: "by_number", Type: batch.MapOf(number, batch.MapOf(text, number))},
	}...)
}

var awkward = []string{
	"", " ", "plain", "NULL", `\N`, `\.`, `"`, `say "hi"`, "'", "a,b", "a;b", "a|b", "|", "a\tb", "two\nlines", "a\r\nb", "\r", " padded ", `back\slash`,
	"größe", "東京", "😀", "\uFEFFmark", "\u2028\u2029\u0085©€", "\x01\x7f", "=1+1", "00450",
}

// Random returns rows with NULLs, awkward text and extreme numbers. Dates stay within the years 2 to 9998.
func Random(random *rand.Rand, schema batch.Schema, rows int) *batch.Batch {
	b := &batch.Batch{Rows: rows, Columns: batch.NewColumns(schema)}
	for i := range b.Columns {
		distinct := uint64(1) << []int{2, 8, 63}[random.IntN(3)]
		for range rows {
			fill(random, &b.Columns[i], distinct, true)
		}
	}
	return b
}

func fill(random *rand.Rand, c *batch.Column, distinct uint64, nullable bool) {
	n := random.Uint64N(distinct)
	mixed := int64(n*0x9E3779B97F4A7C15) >> (n % 64)
	const firstDay, days, microsPerDay = -718_000, 3_650_000, 86_400_000_000
	switch t := c.Type; {
	case nullable && random.IntN(5) == 0:
		c.AppendNull()
	case t.Nested():
		members := int64(1)
		if t.Kind != batch.Struct {
			members = random.Int64N(4)
		}
		for range members {
			for i := range c.Children {
				fill(random, &c.Children[i], distinct, t.Kind != batch.Map || i > 0)
			}
		}
		c.AppendNumber(members)
	case t.Kind == batch.Text:
		c.AppendBytes([]byte(awkward[random.IntN(len(awkward))]))
	case t.Kind == batch.Binary:
		c.AppendBytes(append([]byte{0xFF, 0}, fmt.Sprint(n)...)[:n%4])
	case t.Kind == batch.Boolean:
		c.AppendNumber(int64(n % 2))
	case t.Integer():
		c.AppendNumber([]int64{math.MinInt64, math.MaxInt64, mixed}[min(n, 2)] >> (64 - t.Bits()))
	case t.Kind == batch.Float32:
		c.AppendFloat32([]float32{math.MaxFloat32, 1e6, 1e-40, float32(mixed) / 7}[min(n, 3)])
	case t.Kind == batch.Float64:
		c.AppendFloat64([]float64{-math.MaxFloat64, 1e6, 5e-324, float64(mixed) / 7}[min(n, 3)])
	case t.Kind == batch.Decimal:
		var m batch.Magnitude
		for range n % uint64(t.Precision+1) {
			m = m.MulAdd(10, random.Uint64N(10))
		}
		c.AppendDecimal(m, mixed < 0)
	case t.Kind == batch.Date:
		c.AppendNumber(firstDay + int64(uint64(mixed)%days))
	default:
		c.AppendNumber(firstDay*microsPerDay + int64(uint64(mixed)%(days*microsPerDay)))
	}
}

// Parse returns rows of a flat schema from their text, with <null> for NULL.
func Parse(t testing.TB, schema batch.Schema, rows ...[]string) *batch.Batch {
	t.Helper()
	b := &batch.Batch{Rows: len(rows), Columns: batch.NewColumns(schema)}
	for _, row := range rows {
		for i, text := range row {
			if text == "<null>" {
				b.Columns[i].AppendNull()
			} else if err := b.Columns[i].AppendParsed([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return b
}

// Encode returns the part that the encoder makes of the batches.
func Encode(t testing.TB, encoder *part.Encoder, batches ...*batch.Batch) (file []byte) {
	t.Helper()
	for _, b := range batches {
		if err := encoder.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	p, err := encoder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Release()
	_ = p.Frames(0, make([]byte, 4096), func(_ int64, frame []byte) error { file = append(file, frame...); return nil })
	return file
}
