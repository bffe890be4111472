package relay

import (
	"outflow/internal/budget"
	"outflow/internal/memlimit"
)

// shares divide the relay's budget. Each may wait for the next while it holds memory, and never the other way:
// a reader for its part's upload, and an upload for its conversion.
type shares struct {
	// agent borrows from uploads, so an idle one costs nothing. It leaves them a quarter.
	agent, uploads *budget.Budget
	// work is for all that decodes rows: merges, compaction, conversions and comparisons.
	work *budget.Budget
}

func divide(memory int64) shares {
	half := (memory - memlimit.Overhead) / 2
	uploads := budget.New(half)
	return shares{agent: uploads.Borrower(half * 3 / 4), uploads: uploads, work: budget.New(half)}
}
