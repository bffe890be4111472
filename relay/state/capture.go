package state

import (
	"cmp"
	"context"
	"path"
	"slices"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// mostNotes bounds the notes of a run that goes on for months. The latest are kept.
const mostNotes = 30

// Landed is what a table that captures changes keeps between its commits.
type Landed struct {
	// Report is the sum over the run's commits.
	Report     api.Report `json:"report"`
	LastCommit string     `json:"last_commit,omitempty"`
	// Write and FileName are the request's, which a plan adapts.
	Write    spec.Write `json:"write"`
	FileName string     `json:"file_name,omitempty"`
}

// Captures reports whether the table is in the mode cdc.
func (t *Table) Captures() bool { return t.Landed != nil }

// Shown returns the table as users see it.
func (t *Table) Shown() api.Table {
	shown := t.Judged()
	if t.Captures() {
		shown.Report = sum(t.Landed.Report, t.Report)
	}
	return shown
}

// Land closes an attempt that has been committed.
func (t *Table) Land() {
	if t.Landed.LastCommit != t.Commit.ID {
		t.Landed.LastCommit, t.Reload, t.Commits = t.Commit.ID, false, 1
		t.Close()
	}
}

// Close adds the report in hand to the sum.
func (t *Table) Close() {
	t.Landed.Report = sum(t.Landed.Report, t.Report)
	t.Report, t.Closed, t.Committing, t.Commit.Schema, t.Commit.Position = api.Report{}, true, false, nil, nil
}

func sum(r, more api.Report) api.Report {
	r.Commits += more.Commits
	r.RowsRead += more.RowsRead
	r.RowsWritten += more.RowsWritten
	r.RowsRejected += more.RowsRejected
	r.ValuesUnfit += more.ValuesUnfit
	r.ValuesCut += more.ValuesCut
	r.BytesSent += more.BytesSent
	r.ReadingSeconds += more.ReadingSeconds
	r.SendingSeconds += more.SendingSeconds
	r.CommittingSeconds += more.CommittingSeconds
	r.Attempts, r.WaitingFor, r.RowsEstimated = max(r.Attempts, more.Attempts), more.WaitingFor, more.RowsEstimated
	r.QueuedSeconds, r.ListingSeconds = cmp.Or(r.QueuedSeconds, more.QueuedSeconds), cmp.Or(r.ListingSeconds, more.ListingSeconds)
	if more.Feed != "" {
		r.Feed, r.Position, r.LogRetained = more.Feed, cmp.Or(more.Position, r.Position), more.LogRetained
	}
	r.Notes = slices.Clone(r.Notes)
	for _, note := range more.Notes {
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
	r.Notes = r.Notes[max(0, len(r.Notes)-mostNotes):]
	return r
}

// CapturedTables returns those of the lease's tables that capture changes, whether or not they have ended.
func (s *Store) CapturedTables(ctx context.Context, lease Lease) (tables []*Table, err error) {
	err = s.read(ctx, func(t *tx) error {
		tables = slices.DeleteFunc(t.tables("run = $1", lease.Task), func(table *Table) bool { return !table.Captures() })
		return t.check(lease)
	})
	return tables, err
}

// recentRuns is how many of a job's runs are searched for its feeds.
const recentRuns = 100

// FeedsOf returns the feeds that the request's recent runs have used for tables that it names.
func (s *Store) FeedsOf(ctx context.Context, request *spec.Copy) (feeds []string, err error) {
	err = s.look(ctx, func(t *tx) {
		for _, run := range t.strings("SELECT id FROM runs WHERE name = $1 AND source = $2 AND destination = $3 ORDER BY created_at DESC LIMIT $4",
			request.Name, request.From.String(), path.Join(request.To.Destination, request.To.Path), recentRuns) {
			for _, table := range t.tables("run = $1", run) {
				if feed := table.Shown().Feed; feed != "" && !slices.Contains(feeds, feed) && lands(request, table) {
					feeds = append(feeds, feed)
				}
			}
		}
	})
	return feeds, err
}

func lands(request *spec.Copy, table *Table) bool {
	for i, entry := range request.Tables {
		pattern, err := spec.ParsePattern(entry.Name)
		if folder, _ := request.Folder(i, table.Source); err == nil && pattern.MatchFold(table.Source) && folder == table.Path {
			return true
		}
	}
	return false
}
