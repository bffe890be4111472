package gateway

import (
	"context"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/wire"
	"outflow/relay/state"
)

// Heartbeat implements wire.RelayServer.
func (g *Gateway) Heartbeat(ctx context.Context, request *wire.HeartbeatRequest) (*wire.HeartbeatResponse, error) {
	var activities []state.Activity
	for _, a := range request.GetActivities()[:min(len(request.GetActivities()), maxListed)] {
		activity := state.Activity{Lease: leaseOf(ctx, a.GetLease()), WaitingFor: wire.Clip(a.GetWaitingFor()), Work: workOf(a.GetWork()), Tables: map[int]func(*api.Report){}}
		for id, progress := range a.GetTables() {
			if len(activity.Tables) < maxListed {
				activity.Tables[int(id)] = reportOf(progress)
			}
		}
		activities = append(activities, activity)
	}
	about := state.About{
		Version: wire.Clip(request.GetVersion()), Host: wire.Clip(request.GetHost()),
		Connections: clipAll(request.GetConnections()), Transport: wire.Clip(request.GetTransport()),
		Runs: int(request.GetRuns()), MaxRuns: clipCaps(request.GetMaxRuns()),
	}
	about.Process, about.Credentials = processOf(request.GetProcess()), credentialsOf(request.GetCredentials())
	ended, err := g.heartbeat(ctx, callerOf(ctx).Node, about, activities)
	certificate := callerOf(ctx).certificate
	reply := &wire.HeartbeatResponse{Renew: g.Authority.Outdated(certificate) || time.Now().After(certificate.NotAfter)}
	for _, lease := range ended {
		reply.Cancel = append(reply.Cancel, &wire.Lease{Task: lease.Task, Number: lease.Number})
	}
	return reply, err
}

// workOf bounds an agent's figures, so that no sum of them overflows.
func workOf(w *wire.Work) state.Work {
	bound := func(n int64) int64 { return min(max(n, 0), 1<<52) }
	return state.Work{Rows: bound(w.GetRows()), Bytes: bound(w.GetBytes()), CPUMicros: bound(w.GetCpuMicros()), Age: time.Duration(bound(w.GetAgeMicros())) * time.Microsecond}
}

func processOf(p *wire.Process) *api.Process {
	if p == nil {
		return nil
	}
	return &api.Process{
		CPUSeconds: float64(p.GetCpuMicros()) / 1e6, Cores: float64(p.GetMillicores()) / 1e3, Resident: p.GetResident(), Heap: p.GetHeap(), Budget: p.GetBudget(),
		Goroutines: p.GetGoroutines(), Descriptors: p.GetDescriptors(), Started: p.GetStartedUnix(),
	}
}

// credentialsOf leaves out a time that JSON could not hold.
func credentialsOf(reported []*wire.Credential) (credentials []api.Credential) {
	moment := func(unix int64) time.Time {
		if unix <= 0 || unix > 1<<37 {
			return time.Time{}
		}
		return time.Unix(unix, 0).UTC()
	}
	for _, c := range reported[:min(len(reported), maxListed)] {
		credentials = append(credentials, api.Credential{
			Name: wire.Clip(c.GetName()), Kind: wire.Clip(c.GetKind()), Issued: moment(c.GetIssuedUnix()), Expires: moment(c.GetExpiresUnix()),
		})
	}
	return credentials
}
