// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff waits twice as long each time, from First up to Max.
type Backoff struct {
	First, Max time.Duration
	next       time.Duration
}

// Wait sleeps for between half and all of the next delay, so that many clients do not retry in step.
func (b *Backoff) Wait(ctx context.Context) error {
	b.next = min(max(2*b.next, b.First), b.Max)
	return Sleep(ctx, b.next/2+rand.N(b.next/2+1))
}

// Reset makes the next wait the shortest again.
func (b *Backoff) Reset() { b.next = 0 }

// Sleep waits for d, or returns the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
