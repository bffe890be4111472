package api

import (
	"cmp"
	"context"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"outflow/internal/jsonvalue"
	"outflow/protocol/api"
	"outflow/relay/service"
)

// exact is a body whose untyped numbers are kept as written, and whose unknown keys are errors.
type exact[T any] struct{ value T }

func (e *exact[T]) UnmarshalJSON(data []byte) error {
	return jsonvalue.DecodeStrict(data, &e.value)
}

func (exact[T]) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

// anyDefinition describes spec.Definition, which checks itself.
type anyDefinition struct{}

func (anyDefinition) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Description: "A copy under the key copy or a pipeline under the key pipeline, without shorthands, and their vars. `outflow get NAME --json` shows one."}
}

type named struct {
	Name string `path:"name"`
}

func addDefinitions(routes huma.API, s *service.Service) {
	route(routes, "list-definitions", "GET /v1/definitions", "List the saved copies and pipelines",
		func(ctx context.Context, _ *struct{}) ([]api.Definition, error) { return s.Definitions(ctx) })

	route(routes, "apply-definitions", "POST /v1/definitions", "Save definitions, together or not at all",
		func(ctx context.Context, in *body[exact[api.Apply]]) ([]api.Change, error) {
			return s.Pipelines.Apply(ctx, in.Body.value)
		})

	route(routes, "delete-definitions", "POST /v1/deletions", "Delete definitions, and the replication slots that they use",
		func(ctx context.Context, in *body[api.Deletion]) ([]api.Change, error) {
			return s.Pipelines.Delete(ctx, in.Body)
		})

	route(routes, "get-definition", "GET /v1/definitions/{name}", "Show a definition",
		func(ctx context.Context, in *named) (api.Definition, error) { return s.Definition(ctx, in.Name) })

	route(routes, "pause-definition", "POST /v1/definitions/{name}/pause", "Stop a definition's triggers",
		func(ctx context.Context, in *named) (api.Definition, error) { return s.Pause(ctx, in.Name, true) })

	route(routes, "resume-definition", "POST /v1/definitions/{name}/resume", "Let a definition's triggers go on",
		func(ctx context.Context, in *named) (api.Definition, error) { return s.Pause(ctx, in.Name, false) })

	route(routes, "run-definition", "POST /v1/definitions/{name}/runs", "Start a saved copy or pipeline",
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
			Key  string `header:"Idempotency-Key" doc:"Requests with the same key share one run."`
			Body *exact[api.Start]
		}) (api.Run, error) {
			return s.Pipelines.Run(ctx, in.Name, in.Key, cmp.Or(in.Body, new(exact[api.Start])).value)
		})

	route(routes, "try-definition", "POST /v1/trials", "Start a copy or pipeline without saving it",
		func(ctx context.Context, in *body[exact[api.Trial]]) (api.Run, error) {
			return s.Pipelines.Try(ctx, in.Body.value)
		})

	route(routes, "retry-run", "POST /v1/runs/{id}/retry", "Continue a run from what failed",
		func(ctx context.Context, in *struct {
			ID string `path:"id"`
		}) (api.Run, error) {
			return s.Pipelines.Retry(ctx, in.ID)
		})

	route(routes, "get-run-logs", "GET /v1/runs/{id}/logs", "Show what a run's steps have written",
		func(ctx context.Context, in *struct {
			ID   string `path:"id"`
			Step string `query:"step"`
		}) ([]api.StepLog, error) {
			return s.Store.Logs(ctx, in.ID, in.Step)
		})
}
