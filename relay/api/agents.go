package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"outflow/protocol/api"
	"outflow/relay/service"
)

func addAgents(routes huma.API, s *service.Service) {
	route(routes, "list-agents", "GET /v1/agents", "List the enrolled machines",
		func(ctx context.Context, _ *struct{}) ([]api.Agent, error) { return s.Store.Agents(ctx) })

	route(routes, "create-join-token", "POST /v1/agents/{agent}/tokens", "Make a one-time join token",
		func(ctx context.Context, in *struct {
			Agent   string `path:"agent"`
			Seconds int32  `query:"seconds" default:"3600" doc:"How long the token lasts."`
		}) (api.JoinToken, error) {
			return s.JoinToken(ctx, in.Agent, time.Duration(in.Seconds)*time.Second)
		})

	route(routes, "revoke-agent", "POST /v1/agents/{agent}/revoke", "Shut an agent out, and fail its open runs",
		func(ctx context.Context, in *struct {
			Agent string `path:"agent"`
		}) (api.Revocation, error) {
			return api.Revocation{Agent: in.Agent, Status: "revoked"}, s.Revoke(ctx, in.Agent)
		})
}
