package part_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/part/parttest"
	"outflow/test/testenv"
)

var measured = batch.Schema{{Name: "double", Type: batch.Of(batch.Float64)}, {Name: "single", Type: batch.Of(batch.Float32)}}

// measures returns a page of numbers with two decimals, after the odd ones.
func measures(random *rand.Rand, nulls float64, odd ...float64) *batch.Batch {
	b := &batch.Batch{Rows: 4000, Columns: batch.NewColumns(measured)}
	for row := range b.Rows {
		v := float64(2*random.IntN(10_000)-4999) / 100
		if row < len(odd) {
			v = odd[row]
		} else if random.Float64() < nulls {
			b.Columns[0].AppendNull()
			b.Columns[1].AppendNull()
			continue
		}
		b.Columns[0].AppendFloat64(v)
		b.Columns[1].AppendFloat32(float32(v))
	}
	return b
}

func TestFloatsWithFewDecimalsComeBackBitForBit(t *testing.T) {
	for seed, odd := range []float64{1.5, 0.125, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1e7, -3e9, 5e-324} {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		batches := []*batch.Batch{measures(random, 0), measures(random, 1), measures(random, 0.2, odd), measures(random, 0)}
		var want [][]*string
		for _, b := range batches {
			want = append(want, b.Texts()...)
		}
		file := parttest.Encode(t, part.NewEncoder(measured, seed%2 == 1).Foresee(8<<20), batches...)
		if _, got, err := decode(file); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("with %g: %v", odd, err)
		}
		if seed < 2 {
			for _, reader := range []string{"pyarrow", "duckdb"} {
				testenv.SameLines(t, reader, testenv.Lines(testenv.Read(t, reader, save(t, file)).Rows), testenv.Lines(want))
			}
		}
	}
}

func TestFloatsWithFewDecimalsShrinkInALargePart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var batches []*batch.Batch
	for range 40 {
		batches = append(batches, measures(random, 0))
	}
	plain := len(parttest.Encode(t, part.NewEncoder(measured, false), batches...))
	if packed := len(parttest.Encode(t, part.NewEncoder(measured, false).Foresee(8<<20), batches...)); packed > plain*4/5 {
		t.Errorf("%d bytes, against %d", packed, plain)
	}
}
