package part

import (
	"regexp"
	"strconv"
	"strings"
)

// MaxRuns bounds the source files that share a part.
const MaxRuns = 1000

// Run is consecutive rows of a part that came from one source file.
type Run struct {
	File string // 32 hexadecimal digits that stand for its path
	Rows int64
}

// Origin says where each of a part's rows came from, so that they can be replaced when their file changes.
type Origin []Run

func (o Origin) String() string {
	runs := make([]string, len(o))
	for i, run := range o {
		runs[i] = run.File + ":" + strconv.FormatInt(run.Rows, 10)
	}
	return strings.Join(runs, ",")
}

var runText = regexp.MustCompile(`^[0-9a-f]{32}:\d{1,12}$`)

// ParseOrigin is the reverse of String. It returns nil for any other text.
func ParseOrigin(text string) (o Origin) {
	for run := range strings.SplitSeq(text, ",") {
		if len(o) == MaxRuns || !runText.MatchString(run) {
			return nil
		}
		file, count, _ := strings.Cut(run, ":")
		rows, _ := strconv.ParseInt(count, 10, 64)
		o = append(o, Run{file, rows})
	}
	return o
}

// Rows returns the number of rows in all runs.
func (o Origin) Rows() (rows int64) {
	for _, run := range o {
		rows += run.Rows
	}
	return rows
}
