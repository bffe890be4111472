// Package bytesize reads sizes and rates as people write them: 256MiB, 20MB/s.
package bytesize

import (
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"outflow/internal/fault"
)

// Parse returns the bytes that text stands for, or otherwise if it is empty. Errors name the setting.
func Parse(setting, text string, otherwise, least int64) (int64, error) {
	if text == "" {
		return otherwise, nil
	}
	size, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fault.New(fault.Invalid, "%s: %q is not a size", setting, text).Fix("Write it like 256MiB or 20MB.")
	}
	if int64(size) < least {
		return 0, fault.New(fault.Invalid, "%s: %s is too small", setting, text).Fix("Use at least %s.", Format(least))
	}
	return int64(size), nil
}

// Format writes a size in binary units.
func Format(size int64) string { return humanize.IBytes(uint64(max(size, 0))) }
