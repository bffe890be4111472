// Package memlimit ties the garbage collector to a process's memory budget.
package memlimit

import "runtime/debug"

const (
	// Default is the budget of an agent or relay whose settings name none.
	Default = 256 << 20
	// Least is the smallest budget accepted.
	Least = 64 << 20
	// Overhead is the part of a budget kept for the program's code and its bookkeeping.
	Overhead = 32 << 20
)

// Apply makes the collector keep the process within limit bytes.
func Apply(limit int64) {
	// The heap is mostly buffers without pointers, so collecting often is cheap.
	debug.SetGCPercent(50)
	debug.SetMemoryLimit(limit - Overhead/2)
}
