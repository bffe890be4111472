package budget_test

import (
	"context"
	"testing"
	"testing/synctest"

	"outflow/internal/budget"
)

func TestClaimsAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, granted := budget.New(10), make(chan int64, 3)
		claim := func(ctx context.Context, amount int64) {
			go func() {
				if b.Reserve(ctx, amount) == nil {
					granted <- amount
				}
			}()
			synctest.Wait()
		}
		impatient, giveUp := context.WithCancel(t.Context())
		claim(t.Context(), 6)
		claim(impatient, 9)
		claim(t.Context(), 1)
		claim(t.Context(), 50)
		if <-granted != 6 || len(granted) > 0 || b.TryReserve(1) {
			t.Fatal("a claim passed the queue")
		}
		giveUp()
		if <-granted != 1 {
			t.Fatal("a cancelled claim holds up the queue")
		}
		b.Release(7)
		if <-granted != 50 || b.TryReserve(1) {
			t.Fatal("a claim above the size must have the budget to itself")
		}
		if b.Resize(51); !b.TryReserve(1) {
			t.Fatal("the new size does not count")
		}
	})
}

func TestALoanTakesRoomButIsNeverWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(10)
		borrower := b.Borrower(8).Part()
		if !b.TryReserve(3) || borrower.TryReserve(8) {
			t.Fatal("a loan was granted without room")
		}
		lent := make(chan error)
		go func() { lent <- borrower.Reserve(t.Context(), 8) }()
		synctest.Wait()
		b.Release(3)
		if <-lent != nil || !b.TryReserve(2) || b.TryReserve(1) {
			t.Fatal("a loan does not count")
		}
		b.Release(2)
		if !b.TryReserve(5) || b.TryReserve(1) {
			t.Fatal("one claim at a time must go ahead beside a loan")
		}
		if borrower.Release(8); !b.TryReserve(5) || b.TryReserve(1) {
			t.Fatal("the loan did not come back")
		}
	})
}
