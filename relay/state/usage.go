package state

import (
	"context"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

const (
	dayMicros = int64(24 * time.Hour / time.Microsecond)
	// UsageDays is how far back a job's usage is summed, and how far ahead it is estimated.
	UsageDays = 30

	usageColumns = "rows_read, rows_written, rows_rejected, bytes_sent, cpu_micros"
)

// inSeconds scans a column of microseconds into seconds.
type inSeconds struct{ seconds *float64 }

func (c inSeconds) Scan(value any) error {
	micros, _ := value.(int64)
	*c.seconds = float64(micros) / 1e6
	return nil
}

// usageFields returns where to scan usageColumns.
func usageFields(u *api.Usage) []any {
	return []any{&u.RowsRead, &u.RowsWritten, &u.RowsRejected, &u.BytesSent, inSeconds{&u.CPUSeconds}}
}

func usageValues(u api.Usage, more ...any) []any {
	return append([]any{u.RowsRead, u.RowsWritten, u.RowsRejected, u.BytesSent, int64(u.CPUSeconds*1e6 + 0.5)}, more...)
}

// forebear is a run, or one of the pipelines' runs above it.
type forebear struct {
	id, name string
	// saved says that the name is a saved definition's.
	saved   bool
	created int64
}

// forebears returns a run and then those above it.
func (t *tx) forebears(run string) (line []forebear) {
	for run != "" {
		found, saved := forebear{id: run}, ""
		if !t.one("SELECT runs.name, coalesce(launches.name, ''), created_at, parent FROM runs LEFT JOIN launches ON run = id WHERE id = $1",
			[]any{run}, &found.name, &saved, &found.created, &run) {
			break
		}
		found.saved = saved != ""
		line = append(line, found)
	}
	return line
}

// account enters a run that has just ended into the history. Tables are those of a copy.
func (t *tx) account(line []forebear, tables []*Table) {
	if len(line) == 0 {
		return // the transaction has failed
	}
	id := line[0].id
	for _, run := range t.runs("WHERE id = $1", id) {
		var added api.Usage
		if run.Kind == spec.KindCopy {
			showTables(&run, tables)
			added = run.Usage
			t.exec("UPDATE runs SET ("+usageColumns+") = ($1, $2, $3, $4, $5) WHERE id = $6", usageValues(added, id)...)
			for _, above := range line[1:] {
				t.exec(`UPDATE runs SET rows_read = rows_read + $1, rows_written = rows_written + $2, rows_rejected = rows_rejected + $3,
					bytes_sent = bytes_sent + $4, cpu_micros = cpu_micros + $5 WHERE id = $6`, usageValues(added, above.id)...)
				t.addUsage(above.name, added, "", 0)
			}
		}
		t.addUsage(run.Name, added, run.Status, t.now-line[0].created)
		// A comparison that finds no difference says nothing of whether the job's copies work.
		compares := len(tables) > 0 && tables[0].Verify != nil
		if line[0].saved && !compares && run.Status != api.Cancelled {
			t.noteOutcome(run, line[0].created)
		}
		t.alertOfRun(run, compares)
		if observe := t.store.Ended; observe != nil {
			t.after = append(t.after, func() { observe(run) })
		}
	}
}

// committed returns the figures of what the table has at its destination.
func (t *Table) committed() api.Usage {
	switch {
	case t.Captures():
		return t.Landed.Report.Usage()
	case t.Status == api.Succeeded:
		return t.Usage()
	}
	return api.Usage{}
}

func (t *tx) noteCommit(table *Table, before api.Usage) {
	if added, observe := table.committed(), t.store.Committed; observe != nil && added != before {
		added.Add(before.Times(-1))
		t.after = append(t.after, func() { observe(table.Destination, added) })
	}
}

// addUsage adds to a name's sums for today, and counts a run unless status is empty.
func (t *tx) addUsage(name string, usage api.Usage, status api.Status, micros int64) {
	if name == "" {
		return
	}
	t.exec(`INSERT INTO daily_usage AS d (`+usageColumns+`, name, day, runs, succeeded, failed, micros) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (name, day) DO UPDATE SET runs = d.runs + $8, succeeded = d.succeeded + $9, failed = d.failed + $10, micros = d.micros + $11,
			rows_read = d.rows_read + $1, rows_written = d.rows_written + $2, rows_rejected = d.rows_rejected + $3, bytes_sent = d.bytes_sent + $4, cpu_micros = d.cpu_micros + $5`,
		usageValues(usage, name, t.now/dayMicros, flag(status != ""), flag(status == api.Succeeded), flag(status == api.Failed), micros)...)
}

func (t *tx) noteOutcome(run api.Run, created int64) {
	t.exec(`INSERT INTO job_outcomes AS o (name, run, status, ended_at, succeeded_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (name) DO UPDATE SET run = $2, status = $3, ended_at = $4, succeeded_at = CASE WHEN $3 = 'succeeded' THEN $5 ELSE o.succeeded_at END`,
		run.Name, run.ID, string(run.Status), t.now, t.now*int64(flag(run.Status == api.Succeeded)))
	if run.Status == api.Succeeded {
		t.forgetOtherTables(run, created)
	}
}

// JobUsage sums the runs of a name over the last UsageDays, with the copies that are under way. It makes no estimate.
func (s *Store) JobUsage(ctx context.Context, name string) (job api.JobUsage, err error) {
	err = s.look(ctx, func(t *tx) {
		first := t.now/dayMicros - UsageDays + 1
		job = api.JobUsage{Job: name, Since: moment(first * dayMicros)}
		var usage api.Usage
		var runs, succeeded, failed, micros int64
		t.each("SELECT "+usageColumns+", runs, succeeded, failed, micros FROM daily_usage WHERE name = $1 AND day >= $2", []any{storable(name), first},
			append(usageFields(&usage), &runs, &succeeded, &failed, &micros), func() {
				job.Usage.Add(usage)
				job.Runs, job.Succeeded, job.Failed, job.Seconds = job.Runs+runs, job.Succeeded+succeeded, job.Failed+failed, job.Seconds+float64(micros)/1e6
			})
		t.each("SELECT "+usageColumns+" FROM runs WHERE id IN (SELECT run FROM launches WHERE name = $1 AND phase <> 'ended') AND kind = 'copy'",
			[]any{storable(name)}, usageFields(&usage), func() { job.Usage.Add(usage) })
	})
	return job, err
}
