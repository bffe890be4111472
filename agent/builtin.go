package agent

import (
	"context"
	"log/slog"
	"strings"

	"google.golang.org/grpc"

	"outflow/agent/config"
	"outflow/agent/doctor"
	"outflow/agent/link"
	"outflow/agent/task"
	"outflow/agent/upload"
	"outflow/internal/budget"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
)

// RunBuiltIn works inside a relay until ctx ends. It has no folder, identity or settings file, and does not drain,
// since its relay stops with it.
func RunBuiltIn(ctx context.Context, pipes transport.Pipes, settings config.Fixed, memory *budget.Budget, log *slog.Logger) error {
	relay, err := link.InMemory(pipes, grpc.WithUnaryInterceptor(nameRelayFile))
	if err != nil {
		return err
	}
	defer relay.Close()
	upkeep := func(ctx context.Context, kind spec.Upkeep) (any, error) {
		if kind == spec.Check {
			return doctor.Connections(ctx, settings.Config, settings.Names()), nil
		}
		return []api.Credential{}, nil // the relay reads its stores' secrets again by itself
	}
	a := &agent{Options: Options{Log: log}, tasks: map[*task.Activity]context.CancelCauseFunc{}}
	a.runner = &task.Runner{Link: relay, Sender: upload.NewSender(relay), Config: settings, Memory: memory, Log: log, Upkeep: upkeep}
	return a.work(ctx, settings.Config)
}

// nameRelayFile points the remedies that name an agent's file to the one that this agent's settings are in.
func nameRelayFile(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if report, ok := request.(interface{ GetFailure() *wire.Failure }); ok && report.GetFailure() != nil {
		report.GetFailure().Message = strings.ReplaceAll(report.GetFailure().GetMessage(), config.FileName, "relay.yaml")
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
