package spec

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"outflow/internal/fault"
)

// The events of a file trigger.
const (
	FileCreated = "created"
	FileDeleted = "deleted"
)

// Watched says which files are watched.
type Watched struct {
	From    From     `json:"from"`
	Match   string   `json:"match" doc:"A file, a folder, or a pattern such as in/**/*.csv."`
	Exclude []string `json:"exclude,omitempty" doc:"Patterns of files to leave out."`
}

// FileTrigger fires when files have come or gone.
type FileTrigger struct {
	Watched        `json:",inline"`
	Events         []string `json:"events,omitempty" doc:"created (default), which a changed file is too, and deleted."`
	Settle         string   `json:"settle,omitempty" doc:"How long a file must have stayed the same. The default is 3s."`
	Poll           string   `json:"poll,omitempty" doc:"The time between listings. The default is 1s on a share, 10s in a bucket, and 10m with notifications."`
	MaxWait        string   `json:"max_wait,omitempty" doc:"How long a settled file waits for a burst to end. The default is 1m."`
	MaxFiles       int      `json:"max_files,omitempty" doc:"The most files in one run; the rest go to the next. The default is 10000."`
	IgnoreExisting bool     `json:"ignore_existing,omitempty" doc:"Do not fire for files that are older than the trigger."`
	IgnoreEmpty    bool     `json:"ignore_empty,omitempty" doc:"Do not fire for files of no bytes."`
}

// Wants reports whether the trigger fires on an event.
func (f *FileTrigger) Wants(event string) bool {
	return slices.Contains(f.Events, event) || len(f.Events) == 0 && event == FileCreated
}

// SettleTime returns how long a file must have stayed the same.
func (f *FileTrigger) SettleTime() time.Duration { return duration(f.Settle, usualSettle.String()) }

// PollTime returns the time between listings.
func (f *FileTrigger) PollTime(usual time.Duration) time.Duration {
	return duration(f.Poll, usual.String())
}

// BurstTime returns how long a settled file waits for others.
func (f *FileTrigger) BurstTime() time.Duration { return duration(f.MaxWait, "1m") }

// FilesInRun returns the most files that one run is given.
func (f *FileTrigger) FilesInRun() int { return cmp.Or(f.MaxFiles, MaxItems) }

func (f *FileTrigger) validate() error {
	for _, event := range f.Events {
		if err := oneOf("events", cmp.Or(event, " "), FileCreated, FileDeleted); err != nil {
			return err
		}
	}
	if f.MaxFiles < 0 || f.MaxFiles > MaxItems {
		return fault.New(fault.Invalid, "max_files: %d is out of range", f.MaxFiles).Fix("Give 1 to %d.", MaxItems)
	}
	if poll, err := time.ParseDuration(f.Poll); err == nil && poll < leastPoll {
		return fault.New(fault.Invalid, "poll: %s is too often", f.Poll).Fix("Give %s or more.", leastPoll)
	}
	return cmp.Or(f.Watched.validate(), checkTime("settle", f.Settle, 0), checkTime("poll", f.Poll, 0), checkTime("max_wait", f.MaxWait, 0))
}

func (w Watched) validate() error {
	if w.From == (From{}) || w.Match == "" {
		return fault.New(fault.Invalid, "a file trigger needs `from` and `match`").Fix(`Write it like {from: {agent: plant, connection: drop}, match: "in/*.csv"}.`)
	}
	for _, pattern := range append([]string{w.Match}, w.Exclude...) {
		if _, err := ParsePaths(pattern); err != nil {
			return err
		}
	}
	return within("from", w.From.Validate())
}

// Patterns returns the patterns, which must be valid.
func (w Watched) Patterns() (match Paths, exclude []Paths) {
	for _, text := range w.Exclude {
		pattern, _ := ParsePaths(text)
		exclude = append(exclude, pattern)
	}
	match, _ = ParsePaths(w.Match)
	return match, exclude
}

// Has reports whether a path is that of a watched file.
func (w Watched) Has(file string) bool {
	match, exclude := w.Patterns()
	return isFilePath(file) && match.Match(file) && !slices.ContainsFunc(exclude, func(p Paths) bool { return p.Match(file) })
}

func isFilePath(file string) bool {
	return fs.ValidPath(file) && file != "." && utf8.ValidString(file) && !strings.ContainsRune(file, 0)
}

// Limits of watching files.
const (
	leastPoll = 100 * time.Millisecond
	// MaxLookPaths bounds Look.Paths, and MaxWatched the files that a pattern matches.
	MaxLookPaths = 500
	MaxWatched   = 1_000_000
)

// Look asks an agent how watched files differ from what the relay knows. The agent keeps nothing between looks.
type Look struct {
	Watched `json:",inline"`
	// Digests are those of the last answers, by shard. A shard without files has none.
	Digests map[uint8]uint64 `json:"digests,omitempty"`
	// Paths, if there are any, are the only files to look at.
	Paths []string `json:"paths,omitempty"`
}

func (l *Look) validate() error {
	if len(l.Paths) > MaxLookPaths || slices.ContainsFunc(l.Paths, func(file string) bool { return !isFilePath(file) }) {
		return fault.New(fault.Invalid, "a look names at most %d files, by paths inside the connection's folder", MaxLookPaths)
	}
	return l.Watched.validate()
}
