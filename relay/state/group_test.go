package state_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// online enrols a node of plant that has said the given about itself.
func (f *fixture) online(host string, about state.About) state.Node {
	node := f.enrol("plant", host)
	about.Host = host
	f.beat(node, about)
	return node
}

func (f *fixture) beat(node state.Node, about state.About, leases ...state.Lease) (ended []state.Lease) {
	var activities []state.Activity
	for _, lease := range leases {
		activities = append(activities, state.Activity{Lease: lease})
	}
	ended, err := f.Heartbeat(f.Context(), node, about, activities)
	f.want("", err)
	return ended
}

func (f *fixture) queue(id, parent string, request spec.Copy) {
	request.From.Agent = "plant"
	_, err := f.Launch(f.Context(), &state.Launch{Run: id, Parent: parent, Copy: &request, Origin: state.Origin{Definition: spec.Definition{Copy: &spec.SavedCopy{Copy: request}}}})
	f.want("", err)
}

func from(connection string) spec.Copy { return spec.Copy{From: spec.From{Connection: connection}} }

// takeAll returns the tasks that the node gets until it gets none.
func (f *fixture) takeAll(node state.Node, held ...string) []string {
	for lease := f.take(node, held...); lease.Task != ""; lease = f.take(node, held...) {
		held = append(held, lease.Task)
	}
	return held
}

func (f *fixture) stop(id string) {
	_, err := f.Stop(f.Context(), id, api.Cancelled, state.Answer{})
	f.want("", err)
}

func (f *fixture) same(got []string, want ...string) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) waits(id, words string) {
	f.Helper()
	if got := f.run(id).WaitingFor; !strings.Contains(got, words) {
		f.Fatalf("%s waits for %q, not %q", id, got, words)
	}
}

func (f *fixture) pass(time time.Duration) { f.ahead.Add(int64(time)) }

func TestJobsTakeTurnsWhateverTheirBacklog(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		node := f.online("a", state.About{Runs: 1})
		for id, parent := range map[string]string{"outer": "", "inner": "outer"} {
			f.queue(id, parent, spec.Copy{})
			f.stop(id)
		}
		for i := range 500 {
			f.queue(fmt.Sprintf("child%03d", i), []string{"outer", "inner"}[i%2], spec.Copy{Name: fmt.Sprint("step", i)})
		}
		var order []string
		serve := func(count int) {
			for range count {
				order = append(order, f.take(node).Task)
				f.stop(order[len(order)-1])
			}
		}
		serve(1)
		f.queue("small", "", spec.Copy{})
		f.queue("twin1", "", spec.Copy{Name: "twin"})
		f.queue("twin2", "", spec.Copy{Name: "twin"})
		serve(6)
		f.same(order, "child000", "child001", "small", "twin1", "child002", "twin2", "child003")
	})
}

func TestOneJobLeavesANodesLastSlotToOthers(t *testing.T) {
	onBoth(t, func(f *fixture) {
		node := f.online("a", state.About{Runs: 3})
		for _, id := range []string{"1", "2", "3"} {
			f.queue(id, "", spec.Copy{Name: "huge"})
		}
		f.same(f.takeAll(node), "1", "2")
		f.queue("small", "", spec.Copy{})
		f.same(f.takeAll(node, "1", "2"), "1", "2", "small")
	})
}

func TestAConnectionsCapHoldsOverRacingNodes(t *testing.T) {
	onBoth(t, func(f *fixture) {
		var nodes []state.Node
		for i := range 6 {
			nodes = append(nodes, f.online(fmt.Sprint(i), state.About{Connections: []string{"erp", "shop"}, MaxRuns: map[string]int32{"erp": int32(2 + i)}}))
			f.queue(fmt.Sprint(i), "", from("erp"))
		}
		taken := make([]string, len(nodes))
		var racers sync.WaitGroup
		for i, node := range nodes {
			racers.Go(func() { taken[i] = f.take(node).Task })
		}
		racers.Wait()
		f.same(slices.Sorted(slices.Values(taken)), "", "", "", "", "0", "1")
		f.waits("2", "connection erp, whose max_runs is 2")

		idle, follower := nodes[slices.Index(taken, "")], from("erp")
		follower.Follow = true
		f.queue("other", "", from("shop"))
		f.queue("follower", "", follower)
		f.same(f.takeAll(idle), "other", "follower")
		f.stop("0")
		f.same(f.takeAll(idle, "other", "follower"), "other", "follower", "2")
	})
}

func TestWorkGoesToANodeThatHasItsConnection(t *testing.T) {
	onBoth(t, func(f *fixture) {
		bare, fitted := f.online("a", state.About{}), f.online("b", state.About{Connections: []string{"erp"}})
		f.queue("known", "", from("erp"))
		f.queue("misspelt", "", from("rep"))
		f.same(f.takeAll(bare), "misspelt")
		f.pass(time.Minute)
		f.beat(bare, state.About{})
		f.waits("known", "that has the connection erp")
		f.same(f.takeAll(fitted), "known")
	})
}

func TestANewRunIsLeftForAMomentToTheNodeWithLessToDo(t *testing.T) {
	onBoth(t, func(f *fixture) {
		now := time.Now()
		f.Now = func() time.Time { return now.Add(time.Duration(f.ahead.Add(1000))) }
		one, two := f.online("a", state.About{Runs: 5}), f.online("b", state.About{Runs: 5})
		for _, id := range []string{"1", "2", "3", "4", "5"} {
			f.add(id)
		}
		f.same(f.takeAll(one), "1")
		f.same(f.takeAll(two), "2", "3")
		f.pass(time.Second)
		f.same(f.takeAll(two, "2", "3"), "2", "3", "4", "5")
	})
}

func TestTheFirstNodeBackFromAnOutageRobsNoOther(t *testing.T) {
	onBoth(t, func(f *fixture) {
		now := time.Now()
		f.Now = func() time.Time { return now.Add(time.Duration(f.ahead.Add(1000))) }
		one, two := f.online("a", state.About{}), f.online("b", state.About{})
		f.add("r")
		f.take(one)
		f.pass(time.Minute)
		for range 3 {
			f.same(f.takeAll(two))
			f.pass(5 * time.Second)
			f.beat(two, state.About{})
		}
		f.same(f.takeAll(two), "r")
	})
}

func TestADrainedNodeKeepsOnlyCopiesThatEnd(t *testing.T) {
	onBoth(t, func(f *fixture) {
		one, follower := f.online("a", state.About{}), spec.Copy{}
		follower.Follow = true
		f.add("copy")
		f.queue("follower", "", follower)
		copying, following := f.take(one), f.take(one, "copy")
		drain := func(now bool, status string) {
			_, err := f.Drain(f.Context(), "plant", "A", now)
			f.want("", err)
			if nodes, err := f.Agents(f.Context()); err != nil || nodes[0].Status != status {
				f.Fatal(nodes, err)
			}
		}
		drain(false, "draining")
		if ended := f.beat(one, state.About{Host: "a"}, copying, following); !slices.Equal(ended, []state.Lease{following}) {
			f.Fatal(ended)
		}
		f.same(f.takeAll(one, "copy"), "copy")
		f.waits("follower", "not drained")
		drain(true, "drained")
		_, err := f.Request(f.Context(), copying)
		f.want(fault.Stale, err)
		_, err = f.Undrain(f.Context(), "plant", one.ID)
		f.want("", err)
		f.same(f.takeAll(one), "copy", "follower")
		_, err = f.Drain(f.Context(), "plant", "nowhere", false)
		f.want(fault.NotFound, err)
	})
}

func TestARevokedNodesWorkGoesToTheOthers(t *testing.T) {
	onBoth(t, func(f *fixture) {
		one, two := f.online("a", state.About{}), f.online("b", state.About{})
		f.add("r")
		f.take(one)
		_, orphans, err := f.RevokeNode(f.Context(), "plant", one.ID)
		f.want("", err)
		f.same(orphans)
		_, err = f.Take(f.Context(), one, state.CopySlot, nil, 0)
		f.want(fault.Revoked, err)
		f.want("", f.CheckNode(f.Context(), two, "b"))
		f.same(f.takeAll(two), "r")
		_, orphans, err = f.RevokeNode(f.Context(), "plant", "b")
		f.want("", err)
		f.same(orphans, "r")
	})
}

func TestAFullQueueRefusesRunsUntilOneEnds(t *testing.T) {
	t.Parallel()
	onBoth(t, func(f *fixture) {
		node := f.online("a", state.About{})
		db := f.Database()
		_, err := db.Exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO tasks (id, job, agent, slot, request, status, created_at) SELECT 'old' || i, 'old' || i, 'plant', 'copy', '{}', 'queued', i FROM n`, state.MaxOpenRuns-1))
		f.want("", err)
		f.add("last")
		err = f.AddRun(f.Context(), "over", &spec.Copy{From: spec.From{Agent: "plant"}})
		if f.want(fault.Busy, err); !strings.Contains(err.Error(), "10000 runs") {
			f.Fatal(err)
		}
		f.same([]string{f.take(node).Task}, "old1")
		f.stop("old1")
		f.add("over")
	})
}
