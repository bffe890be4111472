package config

import "time"

// Bandwidth is the cap on uploads.
type Bandwidth struct{ usual int64 }

// At returns the cap at a moment, in bytes a second, or 0 for none.
func (b Bandwidth) At(time.Time) int64 { return b.usual }
