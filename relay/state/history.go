package state

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"outflow/protocol/api"
)

const (
	// overviewSpan is how far back the overview looks, and overviewLength how much of each list it shows.
	overviewSpan   = 24 * time.Hour
	overviewLength = 50
	// endedOnTop repeats the condition of the index runs_by_end, which is how a query gets to use it.
	endedOnTop = "parent = '' AND pruned < 2"
)

// Runs returns the runs that a filter chooses, newest first.
func (s *Store) Runs(ctx context.Context, filter api.RunFilter) (runs []api.Run, err error) {
	err = s.read(ctx, func(t *tx) error {
		runs, err = t.chosenRuns(filter)
		return err
	})
	return runs, err
}

func (t *tx) chosenRuns(filter api.RunFilter) ([]api.Run, error) {
	created, id := int64(math.MaxInt64), filter.Before
	if id != "" && !t.one("SELECT created_at FROM runs WHERE id = $1", []any{storable(id)}, &created) {
		return nil, unknownRun(id)
	}
	if until := filter.Until.UnixMicro(); !filter.Until.IsZero() && until <= created {
		created, id = until, ""
	}
	conditions, args := []string{"(created_at, id) < ($1, $2)"}, []any{created, id, filter.Limit}
	where := func(given bool, comparison string, value any) {
		if given {
			args = append(args, value)
			conditions = append(conditions, fmt.Sprint(comparison, " $", len(args)))
		}
	}
	where(filter.Job != "", "name =", storable(filter.Job))
	where(filter.Agent != "", "agent =", storable(filter.Agent))
	where(filter.Status != "", "status =", string(filter.Status))
	where(!filter.Since.IsZero(), "created_at >=", filter.Since.UnixMicro())
	if filter.Job == "" && filter.Agent == "" {
		conditions = append(conditions, "parent = ''")
	}
	return t.runs("WHERE "+strings.Join(conditions, " AND ")+" ORDER BY created_at DESC, id DESC LIMIT $3", args...), nil
}

// LatestRuns returns the newest run of each name that has one.
func (s *Store) LatestRuns(ctx context.Context, names []string) (map[string]api.Run, error) {
	latest := map[string]api.Run{}
	return latest, s.look(ctx, func(t *tx) {
		for _, name := range names {
			for _, run := range t.runs("WHERE name = $1 ORDER BY created_at DESC, id DESC LIMIT 1", name) {
				latest[name] = run
			}
		}
	})
}

func (t *tx) openCounts() map[api.Status]int64 {
	counts := map[api.Status]int64{}
	for _, status := range []api.Status{api.Queued, api.Running} {
		counts[status] = t.count("runs WHERE parent = '' AND status = $1", string(status))
	}
	return counts
}

// Overview fills in all but the agents.
func (s *Store) Overview(ctx context.Context) (o api.Overview, err error) {
	err = s.look(ctx, func(t *tx) {
		since := t.now - overviewSpan.Microseconds()
		o = api.Overview{Since: moment(since), Counts: t.openCounts(), Open: []api.Run{}, Failing: []api.JobState{}, Logs: []api.RetainedLog{}}
		const recent = "WHERE " + endedOnTop + " AND status = $1 AND ended_at >= $2"
		for _, status := range endings {
			o.Counts[status] = t.count("runs "+recent, string(status), since)
		}
		o.Failed = t.runs(recent+" ORDER BY ended_at DESC, id DESC LIMIT $3", string(api.Failed), since, overviewLength)
		for _, status := range []api.Status{api.Running, api.Queued} {
			o.Open = append(o.Open, t.runs("WHERE parent = '' AND status = $1 ORDER BY created_at, id LIMIT $2", string(status), overviewLength-len(o.Open))...)
		}
		for _, job := range t.jobStates() {
			if job.Status == api.Failed && len(o.Failing) < overviewLength {
				o.Failing = append(o.Failing, job)
			}
		}
		stale := t.staleTables("")
		o.Stale, o.StaleCount = stale[:min(len(stale), overviewLength)], len(stale)
		for _, log := range t.retainedLogs() {
			if s.Alerting.RetainedLog > 0 && log.Bytes >= s.Alerting.RetainedLog {
				o.Logs = append(o.Logs, log)
			}
		}
	})
	return o, err
}

var endings = []api.Status{api.Succeeded, api.Failed, api.Cancelled}

func (t *tx) jobStates() (jobs []api.JobState) {
	var job api.JobState
	var ended, succeeded int64
	t.each("SELECT name, run, status, ended_at, succeeded_at FROM job_outcomes WHERE name IN (SELECT name FROM definitions) ORDER BY ended_at DESC", nil,
		[]any{&job.Job, &job.Run, &job.Status, &ended, &succeeded}, func() {
			job.EndedAt, job.SucceededAt = moment(ended), moment(succeeded)
			jobs = append(jobs, job)
		})
	return jobs
}

// JobStates returns how each saved definition last ended.
func (s *Store) JobStates(ctx context.Context) (map[string]api.JobState, error) {
	jobs := map[string]api.JobState{}
	return jobs, s.look(ctx, func(t *tx) {
		for _, job := range t.jobStates() {
			jobs[job.Job] = job
		}
	})
}

// Ping fails unless the state answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.look(ctx, func(t *tx) { t.strings("SELECT id FROM nodes LIMIT 1") })
}

// Gauges is what the metrics say of the state.
type Gauges struct {
	Open map[api.Status]int64
	// OldestQueued is when the run that has waited longest was created, or zero.
	OldestQueued time.Time
	// HeardSince is when a node must have been last seen to count as connected.
	HeardSince time.Time
	Jobs       []api.JobState
	// Stale counts tables by job, FailingTriggers triggers by job, and Unsent alerts by webhook.
	Stale, FailingTriggers, Unsent map[string]int64
	Logs                           []api.RetainedLog
}

// Gauges reads them all at once.
func (s *Store) Gauges(ctx context.Context) (g Gauges, err error) {
	err = s.look(ctx, func(t *tx) {
		var oldest int64
		t.one("SELECT created_at FROM runs WHERE parent = '' AND status = 'queued' ORDER BY created_at LIMIT 1", nil, &oldest)
		g = Gauges{
			Open: t.openCounts(), OldestQueued: moment(oldest), HeardSince: moment(t.now - onlineTime.Microseconds()),
			Jobs: t.jobStates(), Logs: t.retainedLogs(), Stale: map[string]int64{},
			FailingTriggers: t.countBy("definition", "triggers WHERE error <> ''"), Unsent: t.countBy("webhook", "alert_events"),
		}
		for _, table := range t.staleTables("") {
			g.Stale[table.Job]++
		}
	})
	return g, err
}

func (t *tx) countBy(column, from string) map[string]int64 {
	counts := map[string]int64{}
	var value string
	var count int64
	t.each("SELECT "+column+", count(*) FROM "+from+" GROUP BY 1", nil, []any{&value, &count}, func() { counts[value] = count })
	return counts
}
