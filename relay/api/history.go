package api

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"outflow/protocol/api"
	"outflow/relay/service"
)

func addHistory(routes huma.API, s *service.Service) {
	route(routes, "list-runs", "GET /v1/runs", "List runs, newest first",
		func(ctx context.Context, in *struct {
			Job    string    `query:"job" doc:"A run's name. With this or agent, the runs of pipelines' steps are listed too."`
			Agent  string    `query:"agent"`
			Status string    `query:"status" doc:"queued, running, succeeded, failed or cancelled."`
			Since  time.Time `query:"since" doc:"Runs created at or after this time."`
			Until  time.Time `query:"until" doc:"Runs created before this time."`
			Limit  int       `query:"limit" default:"20" minimum:"1" maximum:"1000"`
			Before string    `query:"before" doc:"The last run of the page before."`
		}) ([]api.Run, error) {
			return s.ListRuns(ctx, api.RunFilter{
				Job: in.Job, Agent: in.Agent, Status: api.Status(in.Status), Since: in.Since, Until: in.Until, Before: in.Before, Limit: in.Limit,
			})
		})

	route(routes, "get-run-throughput", "GET /v1/runs/{id}/throughput", "Show a copy's progress over time",
		func(ctx context.Context, in *struct {
			ID string `path:"id"`
		}) ([]api.Sample, error) {
			return s.Store.Throughput(ctx, in.ID)
		})

	route(routes, "get-overview", "GET /v1/overview", "Show what has failed, is under way, is stale or is offline",
		func(ctx context.Context, _ *struct{}) (api.Overview, error) { return s.Overview(ctx) })

	route(routes, "list-stale-tables", "GET /v1/stale-tables", "List the tables that their jobs should have brought up to date",
		func(ctx context.Context, in *struct {
			Job   string `query:"job"`
			After string `query:"after" doc:"The last table of the page before."`
			Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
		}) ([]api.StaleTable, error) {
			return s.StaleTables(ctx, in.Job, in.After, in.Limit)
		})

	route(routes, "list-outcomes", "GET /v1/outcomes", "List how each saved copy and pipeline last ended",
		func(ctx context.Context, _ *struct{}) ([]api.JobState, error) {
			jobs, err := s.Store.JobStates(ctx)
			listed := slices.AppendSeq([]api.JobState{}, maps.Values(jobs))
			slices.SortFunc(listed, func(a, b api.JobState) int { return strings.Compare(a.Job, b.Job) })
			return listed, err
		})

	route(routes, "test-alerts", "POST /v1/alerts/test", "Send each webhook a test alert",
		func(ctx context.Context, _ *struct{}) ([]api.Check, error) { return s.TestAlerts(ctx) })

	route(routes, "get-usage", "GET /v1/definitions/{name}/usage", "Show a definition's usage over 30 days, and an estimate for the next 30",
		func(ctx context.Context, in *named) (api.JobUsage, error) { return s.JobUsage(ctx, in.Name) })
}
