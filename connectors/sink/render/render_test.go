package render_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"outflow/connectors/sink/render"
	"outflow/protocol/batch"
)

func TestNumbersAndMomentsAreWrittenAsTheirTypesFormatThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, of := range []batch.Type{
		batch.Of(batch.Date), batch.Of(batch.Timestamp), batch.Of(batch.TimestampNTZ), batch.DecimalOf(18, 0), batch.DecimalOf(18, 2), batch.DecimalOf(18, 18),
	} {
		write, numbers := render.Text(of), []int64{0, -1, 1e6, -86_400e6, -719_528, -719_529, 2_932_896, 2_932_897, math.MinInt64}
		for range 5000 {
			numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
		}
		for _, n := range numbers {
			if got, want := string(write(nil, nil, n, nil)), of.Format(n, nil); got != want {
				t.Fatalf("%s %d: %s, want %s", of, n, got, want)
			}
		}
	}
}
