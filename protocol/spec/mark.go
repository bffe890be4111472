package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"outflow/internal/calendar"
	"outflow/internal/fault"
)

// usualMaxLag outlasts a night's batch or backup.
const usualMaxLag = "24h"

// Marking are the settings for finding a table's changes by a column.
type Marking struct {
	Watermark string `json:"watermark,omitempty" doc:"For mode incremental: a column that rises whenever a row is written."`
	Lookback  string `json:"lookback,omitempty" doc:"How late a row may come: a time such as 10m or 3d, or a number for a column of numbers."`
	MaxLag    string `json:"max_lag,omitempty" doc:"Fail once an open transaction has held the cursor back for this long. The default is 24h."`
	Deletes   string `json:"deletes,omitempty" doc:"detect compares all keys, so that deleted rows leave a merged table; ignore (default) does not."`
}

func (m Marking) over(defaults Marking) Marking {
	return Marking{
		cmp.Or(m.Watermark, defaults.Watermark), cmp.Or(m.Lookback, defaults.Lookback),
		cmp.Or(m.MaxLag, defaults.MaxLag), cmp.Or(m.Deletes, defaults.Deletes),
	}
}

// DetectsDeletes reports whether all keys are compared.
func (m Marking) DetectsDeletes() bool { return m.Deletes == "detect" }

// Reach returns the lookback, as a time or as a difference between values.
func (m Marking) Reach() (span time.Duration, values int64, err error) {
	if values, err := strconv.ParseInt(cmp.Or(m.Lookback, "0"), 10, 64); err == nil && values >= 0 {
		return 0, values, nil
	}
	span, err = calendar.Length("lookback", m.Lookback)
	return span, 0, err
}

// Lag returns for how long a transaction may hold the cursor back.
func (m Marking) Lag() (time.Duration, error) {
	return calendar.Length("max_lag", cmp.Or(m.MaxLag, usualMaxLag))
}

// validateMarking checks an entry of tables. Defaults may be meant for other entries, so only its own settings can be out of place.
func (c *Copy) validateMarking(entry int) error {
	own, s := c.Tables[entry].Marking, c.Settings(entry)
	_, _, reachErr := s.Reach()
	_, lagErr := s.Lag()
	if err := cmp.Or(reachErr, lagErr, oneOf("deletes", s.Deletes, "detect", "ignore")); err != nil {
		return err
	}
	if c.Tables[entry].Mode == "" {
		own = s.Marking
	}
	switch {
	case s.Mode == Incremental && s.Watermark == "":
		return fault.New(fault.Invalid, "`mode: incremental` needs a `watermark`").Fix("Name a column that rises whenever a row is written, such as `watermark: updated_at`.")
	case s.Mode != Incremental && own.Watermark+own.Lookback+own.MaxLag != "":
		return fault.New(fault.Invalid, "`watermark`, `lookback` and `max_lag` are for incremental copies").Fix("Add `mode: incremental`, or leave them out.")
	case s.Mode != Full && s.Write == Overwrite:
		return fault.New(fault.Invalid, "`mode: %s` cannot overwrite", s.Mode).Fix("Leave out `write`. To start the table again, run once with --reload.")
	case s.Mode != CDC && s.Write == History:
		return fault.New(fault.Invalid, "`write: history` needs every change, which only `mode: cdc` sees").Fix("Add `mode: cdc`, or use `write: append`.")
	case own.DetectsDeletes() && (s.Mode == CDC || s.Write != Merge):
		return fault.New(fault.Invalid, "`deletes: detect` is for full and incremental copies with `write: merge`").Fix("Leave it out, or use `write: merge`.")
	}
	return nil
}

// tableFingerprint stands for the settings that decide which rows and columns a database's table holds.
func (c *Copy) tableFingerprint(entry int) string {
	s := c.Settings(entry)
	kept := Settings{Mode: s.Mode, Write: s.Write, Key: s.Key, Select: s.Select, Where: s.Where, Columns: s.Columns, PartitionBy: s.PartitionBy}
	if s.Mode == Incremental {
		kept.Watermark = s.Watermark
	}
	return fingerprint(Entry{Query: strings.TrimSpace(c.Tables[entry].Query), Statement: c.Tables[entry].Statement, Settings: kept})
}

func fingerprint(settings any) string {
	encoded, _ := json.Marshal(settings) // a request always encodes
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}
