package batch_test

import (
	"fmt"
	"testing"
	"time"

	"outflow/protocol/batch"
)

func TestISODaysTakesExactlyTheDatesThatExist(t *testing.T) {
	for _, year := range []int{1, 1900, 1969, 2000, 2023, 2024, 9999} {
		for n := range 14 * 33 {
			text := fmt.Sprintf("%04d-%02d-%02d", year, n/33, n%33)
			want, err := time.Parse(time.DateOnly, text)
			if days, ok := batch.ISODays([]byte(text)); ok != (err == nil) || ok && days != want.Unix()/86_400 {
				t.Fatalf("%s: %d, %t", text, days, ok)
			}
		}
	}
}
