package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"google.golang.org/grpc/metadata"

	"outflow/certs/identity"
	"outflow/certs/trust"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/part"
	"outflow/protocol/transport"
	"outflow/protocol/wire"
	"outflow/test/testenv"
)

func TestTheAgentListensOnNothing(t *testing.T) {
	s := newSite(t, testenv.Postgres)
	s.throttled("2MB/s")
	s.submit(appendTable, "--detach")
	s.sent(1 << 20)
	_, relayListens := s.Relay.Sockets()
	if connected, listening := s.agent.Sockets(); connected < 2 || listening != 0 || relayListens < 2 {
		t.Fatalf("the agent has %d connected and %d other sockets; the relay listens on %d", connected, listening, relayListens)
	}
}

func TestAJoinTokenWorksOnce(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	token := s.exits(0, "agent token office").Out
	for i, c := range []struct {
		token  string
		status int
		words  string
	}{
		{token[:len(token)-5], 2, "not a whole join token"},
		{"\uFEFF " + token[:40] + "\r\n" + token[40:], 0, "Enrolled as office"},
		{token, 3, "has already been used"},
	} {
		result := s.Command(c.token, "outflow-agent", "enroll", "--data-dir", "office"+strconv.Itoa(i), "--token-file", "-")
		if s.mentions(result.Out+result.Err, c.words); result.Status != c.status {
			t.Fatal(result)
		}
	}

	foreign, _ := trust.ParseJoinToken(newSite(t, testenv.SQLite).exits(0, "agent token office").Out)
	foreign.Address = s.Listen
	s.mentions(s.Command("", "outflow-agent", "enroll", "--data-dir", "foreign", "--token", foreign.Encode()).Err, "not by this relay's authority")
}

func TestRevocationCutsALiveUpload(t *testing.T) {
	s := newSite(t, testenv.Postgres)
	s.throttled("1MB/s")
	id := s.submit(appendTable, "--detach").ID
	s.sent(1 << 20)
	s.exits(0, "agent revoke plant", "revoked")
	if run := s.show(id); run.Status != api.Failed || s.agent.Wait() != 3 || s.census() != firstRowOnly || len(s.parts("big")) != 1 {
		t.Fatal(run, s.parts("big"))
	}
	s.must(s.agent.Launch())
	if s.agent.Wait() != 3 {
		t.Fatal("a revoked agent came back")
	}
	s.mentions(s.agent.Log(), "Error: agent plant has been revoked")
	s.exits(3, "copy plant/db lake -t big", "has been revoked")
	s.exits(0, "agent list", "revoked")
}

// caller speaks the protocol by hand, as an agent with a fault might.
type caller struct {
	*site
	wire.RelayClient
	ctx context.Context
}

func (s *site) dial(config *tls.Config, version int) caller {
	conn, err := transport.Fixed(s.Listen, transport.Route{}, config).Connect()
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	return caller{s, wire.NewRelayClient(conn), metadata.AppendToOutgoingContext(s.Context(), wire.VersionHeader, strconv.Itoa(version))}
}

func (s *site) identity(dir string) *identity.Identity {
	id, err := identity.Load(dir)
	s.must(err)
	return id
}

func refusal[T any](_ T, err error) error { return wire.FromStatus(err) }

func (s *site) refused(err error, kind fault.Kind, words string) {
	s.Helper()
	if fault.KindOf(err) != kind {
		s.Fatalf("got %v, want a %s error", err, kind)
	}
	s.mentions(err.Error(), words)
}

func TestOnlyOurOwnCertificatesAndVersionsAreServed(t *testing.T) {
	s, other := newSite(t, testenv.SQLite), newSite(t, testenv.SQLite)
	own := s.identity(s.agent.Dir)
	foreign := trust.Pinned(own.Authority)
	foreign.GetClientCertificate = other.identity(other.agent.Dir).TLS().GetClientCertificate
	for words, c := range map[string]caller{
		"not issued to an agent by this relay": s.dial(foreign, wire.Version),
		"without a client certificate":         s.dial(trust.Pinned(own.Authority), wire.Version),
		"Upgrade the relay":                    s.dial(own.TLS(), wire.Version+1),
		"Upgrade the agent":                    s.dial(own.TLS(), wire.OldestVersion-1),
	} {
		s.refused(refusal(c.Pull(c.ctx, &wire.PullRequest{Slot: wire.Slot_SLOT_COPY})), fault.Denied, words)
	}
	oldest := s.dial(own.TLS(), wire.OldestVersion)
	s.must(refusal(oldest.Heartbeat(oldest.ctx, new(wire.HeartbeatRequest))))
}

func (c caller) upload(header *wire.PartHeader, data []byte) error {
	stream, err := c.Upload(c.ctx)
	c.must(err)
	_ = stream.Send(&wire.Frame{Header: header, Data: data}) // the reply has the error
	return refusal(stream.CloseAndRecv())
}

func TestTheRelayChecksAllThatAnAgentSends(t *testing.T) {
	s := newSite(t, testenv.SQLite)
	s.agent.Kill()
	office, err := s.Enrol("office", "")
	s.must(err)
	plant, stranger := s.dial(s.identity(s.agent.Dir).TLS(), wire.Version), s.dial(s.identity(office.Dir).TLS(), wire.Version)
	id := s.submit("tables: [{name: 'main.*'}]", "--detach").ID
	pulled, err := plant.Pull(plant.ctx, &wire.PullRequest{Slot: wire.Slot_SLOT_COPY})
	s.must(err)
	lease := pulled.GetLease()

	declare := func(c caller, schema string) error {
		return refusal(c.Declare(c.ctx, &wire.DeclareRequest{Lease: lease, Tables: []*wire.Table{{Schema: schema, Name: "../../t"}}}))
	}
	s.refused(declare(stranger, "main"), fault.Denied, "agent office has no task")
	s.refused(declare(plant, "other"), fault.Invalid, "does not match")
	s.must(declare(plant, "main"))

	schema := batch.Schema{{Name: "n", Type: batch.Of(batch.Int64)}}
	encodedSchema, _ := json.Marshal(schema)
	attempt := &wire.Attempt{Lease: lease, Number: 1}
	s.refused(refusal(plant.Plan(plant.ctx, &wire.PlanRequest{Attempt: attempt, Chunks: 1, Schema: []byte(`[{"name":"n","type":{"kind":"list"}}]`)})), fault.Invalid, "columns")
	s.must(refusal(plant.Plan(plant.ctx, &wire.PlanRequest{Attempt: attempt, Chunks: 1, Schema: encodedSchema})))

	rows, encoder := batch.Batch{Rows: 1, Columns: batch.NewColumns(schema)}, part.NewEncoder(schema, false)
	rows.Columns[0].AppendNumber(7)
	s.must(encoder.Write(&rows))
	p, err := encoder.Finish()
	s.must(err)
	data := make([]byte, p.Size)
	s.must(p.Frames(0, data, func(int64, []byte) error { return nil }))
	header := func(change func(*wire.PartHeader)) *wire.PartHeader {
		h := &wire.PartHeader{Attempt: attempt, Kind: wire.PartKind_PART_KIND_ROWS, Rows: 1, Size: p.Size, FooterSize: int32(p.FooterSize), Checksum: p.Checksum}
		change(h)
		return h
	}
	good := header(func(*wire.PartHeader) {})
	s.refused(stranger.upload(good, data), fault.Denied, "agent office has no task")
	s.refused(plant.upload(header(func(h *wire.PartHeader) { h.Checksum++ }), data), fault.Failed, "checksum")
	s.refused(plant.upload(header(func(h *wire.PartHeader) { h.Rows++ }), data), fault.Invalid, "holds 1 rows")
	s.refused(plant.upload(header(func(h *wire.PartHeader) { h.Chunk++ }), data), fault.Invalid, "not one of the plan's")
	s.refused(plant.upload(header(func(h *wire.PartHeader) { h.Size = wire.MaxPart + 1 }), data), fault.Invalid, "at most")
	s.refused(plant.upload(header(func(h *wire.PartHeader) { h.Kind = wire.PartKind_PART_KIND_REJECTS }), data), fault.Invalid, "schema differs")

	commit := func(c caller, parts int32, rows int64) error {
		return refusal(c.Commit(c.ctx, &wire.CommitRequest{Attempt: attempt, Chunks: []*wire.ChunkEnd{{Parts: parts, Rows: rows}}}))
	}
	s.refused(plant.upload(good, data[:10]), fault.Transient, "bytes early")
	s.refused(commit(plant, 1, 1), fault.Invalid, "has not arrived")
	s.must(plant.upload(good, data))
	s.must(plant.upload(good, data))
	s.refused(commit(plant, 1, 2), fault.Invalid, "not what arrived")
	s.refused(commit(plant, 0, 0), fault.Invalid, "not what arrived")
	s.refused(commit(stranger, 1, 1), fault.Denied, "agent office has no task")
	s.must(commit(plant, 1, 1))
	s.must(commit(plant, 1, 1))
	s.refused(refusal(stranger.Finish(stranger.ctx, &wire.FinishRequest{Lease: lease})), fault.Denied, "agent office has no task")
	s.must(refusal(plant.Finish(plant.ctx, &wire.FinishRequest{Lease: lease})))
	s.refused(plant.upload(good, data), fault.Stale, "has ended")

	path := s.green(s.show(id)).Tables[0].Path
	if s.expect(path, "7"); filepath.Dir(path) != "." || len(s.parts("")) != 1 {
		t.Fatal(path, s.parts(""))
	}
	for _, private := range []string{filepath.Join(s.Relay.Dir, "authority.pem"), filepath.Join(s.Relay.Dir, "client.yaml"), filepath.Join(s.Relay.Dir, "state.db"), filepath.Join(office.Dir, "identity.json")} {
		if info, err := os.Stat(private); err != nil || info.Mode().Perm() != 0o600 {
			t.Error(private, info.Mode(), err)
		}
	}
}
