package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"outflow/protocol/api"
	"outflow/relay/service"
)

func addDestinations(routes huma.API, s *service.Service) {
	route(routes, "list-destinations", "GET /v1/destinations", "List the destinations",
		func(context.Context, *struct{}) ([]api.Destination, error) { return s.Runs.Destinations.List(), nil })

	route(routes, "check-destination", "POST /v1/destinations/{name}/check", "Try all that a commit needs of a destination",
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
		}) (api.Check, error) {
			return s.Runs.Destinations.Probe(ctx, in.Name)
		})
}
