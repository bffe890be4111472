package relay

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"outflow/internal/budget"
	"outflow/internal/memlimit"
)

func TestTheSharesStayWithinTheBudgetAndNeverDeadlock(t *testing.T) {
	const upload, merge = 7 << 20, 42 << 20
	for _, memory := range []int64{memlimit.Least, memlimit.Default, 1 << 30} {
		synctest.Test(t, func(t *testing.T) {
			s, total := divide(memory), memory-memlimit.Overhead
			var mu sync.Mutex
			var held, peak int64
			count := func(amount int64) {
				mu.Lock()
				defer mu.Unlock()
				held += amount
				peak = max(peak, held)
			}
			hold := func(from *budget.Budget, amount int64, meanwhile func()) {
				if err := from.Reserve(t.Context(), amount); err != nil {
					t.Error(err)
				}
				count(amount)
				time.Sleep(rand.N(time.Second))
				meanwhile()
				count(-amount)
				from.Release(amount)
			}
			work := func() { hold(s.work, min(merge, s.work.Size()), func() {}) }
			send := func() { hold(s.uploads, min(upload, total/8), work) }
			var all sync.WaitGroup
			for i := range 300 {
				all.Go(func() {
					time.Sleep(rand.N(time.Minute))
					switch i % 4 {
					case 0:
						hold(s.agent, s.agent.Size()/4, func() { send(); work() })
					case 1:
						hold(s.agent, s.agent.Size(), send)
					default:
						send()
					}
				})
			}
			all.Wait()
			if peak > total || peak < total/2 {
				t.Errorf("%d bytes were held at once, of %d", peak, total)
			}
			if !s.uploads.TryReserve(1) || !s.uploads.TryReserve(total/2-1) {
				t.Error("the idle agent keeps memory from uploads")
			}
		})
	}
}
