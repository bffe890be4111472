// Package budget shares out a limited quantity, such as bytes of memory or connections.
package budget

import (
	"context"
	"slices"
	"sync"
)

// Budget is a first-come, first-served weighted semaphore whose size can change.
// A claim that does not fit is granted once nothing is held but loans, so it cannot wait for ever.
type Budget struct {
	mu      sync.Mutex
	size    int64
	used    int64
	lent    int64 // of used
	waiting []*claim
	whole   *Budget // nil unless this is a part
	borrows bool    // its claims are loans from whole
}

type claim struct {
	amount  int64
	loan    bool
	granted chan struct{}
}

// New returns a budget of the given size.
func New(size int64) *Budget { return &Budget{size: size} }

// Part returns a budget of size 0 whose claims also count against b.
func (b *Budget) Part() *Budget { return &Budget{whole: b} }

// Borrower is Part for those who, while they hold their share, wait for others who claim from b. Nobody waits for a loan
// to come back, so that cannot deadlock. b keeps within its size if loans leave room for its largest claim.
func (b *Budget) Borrower(size int64) *Budget { return &Budget{size: size, whole: b, borrows: true} }

// Size returns the whole quantity.
func (b *Budget) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Resize changes the size. Those who hold a share keep it.
func (b *Budget) Resize(size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size = size
	b.grant()
}

// TryReserve takes the amount if it is free now and nobody is waiting.
func (b *Budget) TryReserve(amount int64) bool { return b.tryReserve(amount, false) }

func (b *Budget) tryReserve(amount int64, loan bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 || !b.fits(amount) || b.whole != nil && !b.whole.tryReserve(amount, loan || b.borrows) {
		return false
	}
	b.count(amount, loan)
	return true
}

// Reserve waits for the amount, or for ctx to end.
func (b *Budget) Reserve(ctx context.Context, amount int64) error {
	return b.reserve(ctx, amount, false)
}

func (b *Budget) reserve(ctx context.Context, amount int64, loan bool) error {
	err := b.await(ctx, amount, loan)
	if err == nil && b.whole != nil {
		if err = b.whole.reserve(ctx, amount, loan || b.borrows); err != nil {
			b.giveBack(amount, loan)
		}
	}
	return err
}

func (b *Budget) await(ctx context.Context, amount int64, loan bool) error {
	c := &claim{amount: amount, loan: loan, granted: make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, c)
	b.grant()
	b.mu.Unlock()

	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, c); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	} else {
		b.count(-amount, loan)
	}
	b.grant()
	return context.Cause(ctx)
}

// Release gives back a reserved amount.
func (b *Budget) Release(amount int64) { b.release(amount, false) }

func (b *Budget) release(amount int64, loan bool) {
	if b.whole != nil {
		b.whole.release(amount, loan || b.borrows)
	}
	b.giveBack(amount, loan)
}

func (b *Budget) giveBack(amount int64, loan bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count(-amount, loan)
	b.grant()
}

func (b *Budget) count(amount int64, loan bool) {
	if b.used += amount; loan {
		b.lent += amount
	}
}

func (b *Budget) fits(amount int64) bool { return b.used == b.lent || b.used+amount <= b.size }

func (b *Budget) grant() {
	for len(b.waiting) > 0 && b.fits(b.waiting[0].amount) {
		b.count(b.waiting[0].amount, b.waiting[0].loan)
		close(b.waiting[0].granted)
		b.waiting = b.waiting[1:]
	}
}
