package service

import (
	"cmp"
	"context"
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/relay/state"
)

const (
	usualPage, longestPage = 20, 1000
	// typicalRuns is how many of a job's latest runs its estimate goes by.
	typicalRuns = 30
)

func pageLength(limit int) (int, error) {
	if limit < 0 || limit > longestPage {
		return 0, fault.New(fault.Invalid, "a page cannot have %d entries", limit).Fix("Ask for 1 to %d.", longestPage)
	}
	return cmp.Or(limit, usualPage), nil
}

// ListRuns returns a page of runs, newest first.
func (s *Service) ListRuns(ctx context.Context, filter api.RunFilter) (_ []api.Run, err error) {
	if !slices.Contains([]api.Status{"", api.Queued, api.Running, api.Succeeded, api.Failed, api.Cancelled}, filter.Status) {
		return nil, fault.New(fault.Invalid, "%.40q is not a run's status", filter.Status).Fix("Use queued, running, succeeded, failed or cancelled.")
	}
	if filter.Limit, err = pageLength(filter.Limit); err != nil {
		return nil, err
	}
	return s.Store.Runs(ctx, filter)
}

// StaleTables returns a page of the stale tables, by name: those of a job, or for "" of all.
func (s *Service) StaleTables(ctx context.Context, job, after string, limit int) (_ []api.StaleTable, err error) {
	if limit, err = pageLength(limit); err != nil {
		return nil, err
	}
	return s.Store.StaleTables(ctx, job, after, limit)
}

// Overview returns what needs attention.
func (s *Service) Overview(ctx context.Context) (api.Overview, error) {
	overview, err := s.Store.Overview(ctx)
	if err != nil {
		return overview, err
	}
	agents, err := s.Store.Agents(ctx)
	overview.Offline = slices.DeleteFunc(agents, func(a api.Agent) bool { return a.Status != "offline" || a.Name == state.BuiltIn.Agent })
	return overview, err
}

// JobUsage returns what a saved definition's runs have used, and what its triggers will.
func (s *Service) JobUsage(ctx context.Context, name string) (api.JobUsage, error) {
	saved, err := s.Store.Definition(ctx, name)
	if err != nil {
		return api.JobUsage{}, err
	}
	usage, err := s.Store.JobUsage(ctx, name)
	now := s.Store.Now()
	firings := saved.Starting().Firings(now, now.AddDate(0, 0, state.UsageDays))
	if err != nil || firings == 0 || saved.Paused {
		return usage, err
	}
	runs, err := s.Store.Runs(ctx, api.RunFilter{Job: name, Status: api.Succeeded, Limit: typicalRuns + 1})
	if len(runs) == 0 {
		return usage, err
	}
	runs = runs[:max(1, len(runs)-1)] // the oldest may be the first, which loads whole tables
	var sum api.Usage
	for _, run := range runs {
		sum.Add(run.Usage)
	}
	usage.Monthly = &api.Estimate{Runs: firings, Usage: sum.Times(float64(firings) / float64(len(runs)))}
	return usage, nil
}
