// Package memlimit ties the garbage collector to a process's memory budget.
package memlimit

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// Default is the budget of an agent or relay whose settings name none.
	Default = 256 << 20
	// Least is the smallest budget accepted.
	Least = 64 << 20
	// Overhead is the part of a budget kept for the program's code and its bookkeeping.
	Overhead = 32 << 20

	// LeastCollected is the least that a relay should Apply. Its own heap and one conversion fill what Least leaves,
	// and the collector would then run without a pause.
	LeastCollected = Least + 24<<20

	// The garbage allowed between two collections is what builds up in about one interval, within these bounds.
	leastHeadroom, mostHeadroom = 4 << 20, 24 << 20
	interval                    = 60 * time.Millisecond
	// A relay with many agents has many stacks to scan, and so collects less often.
	goroutineHeadroom = 64 << 10
)

var pacing sync.Once

// Apply makes the collector keep the process within limit bytes.
func Apply(limit int64) {
	debug.SetMemoryLimit(limit - Overhead)
	pacing.Do(func() { pace(cycle{time.Now(), leastHeadroom}) })
}

// cycle is the time from one collection to the next.
type cycle struct {
	started  time.Time
	headroom float64
}

// pace runs after each collection. The heap is mostly buffers without pointers, so a collection costs about the same
// at any size: a headroom that follows the rate of garbage serves better than Go's share of the heap, which would double a large one.
func pace(last cycle) {
	fitting := last.headroom * float64(interval) / float64(time.Since(last.started)+1)
	next := cycle{time.Now(), min(max(min(fitting, 1.5*last.headroom), leastHeadroom), mostHeadroom)}
	next.headroom = max(next.headroom, float64(runtime.NumGoroutine())*goroutineHeadroom)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*next.headroom/float64(live[0].Value.Uint64()+1), 5), 300)))
	runtime.AddCleanup(new(*int), pace, next)
}
