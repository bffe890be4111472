// Package memlimit ties the garbage collector to a process's memory budget.
package memlimit

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// Default is the budget of an agent or relay whose settings name none.
	Default = 256 << 20
	// Least is the smallest budget accepted.
	Least = 64 << 20
	// Overhead is the part of a budget kept for the program's code and its bookkeeping.
	Overhead = 32 << 20

	// headroom is the garbage allowed between two collections.
	headroom = 16 << 20
)

var pacing sync.Once

// Apply makes the collector keep the process within limit bytes.
func Apply(limit int64) {
	debug.SetMemoryLimit(limit - Overhead/2)
	pacing.Do(func() { pace(0) })
}

// pace runs after each collection. The heap is mostly buffers without pointers, so a collection costs about
// the same at any size: a fixed headroom serves better than Go's share of the heap, which would double a large one.
func pace(int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*headroom/(live[0].Value.Uint64()+1), 10), 300)))
	runtime.AddCleanup(new(*int), pace, 0)
}
