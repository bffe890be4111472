package turn

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func TestThoseWhoComeDuringARoundShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rounds Rounds[string, int]
		var seen [][]int
		outcomes, results := make(chan error), make([]error, 4)
		for i := range results {
			go func() {
				results[i] = rounds.Join("key", i, func(items []int) error { seen = append(seen, items); return <-outcomes })
			}()
			synctest.Wait()
		}
		if err := rounds.Join("other", 0, func([]int) error { return nil }); err != nil {
			t.Fatal(err)
		}
		failure := errors.New("the second round failed")
		outcomes <- nil
		outcomes <- failure
		synctest.Wait()
		if !slices.EqualFunc(seen, [][]int{{0}, {1, 2, 3}}, slices.Equal) || !slices.Equal(results, []error{nil, failure, failure, failure}) {
			t.Fatalf("rounds %v gave %v", seen, results)
		}
	})
}
