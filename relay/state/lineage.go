package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"outflow/protocol/api"
	"outflow/protocol/spec"
)

const (
	flowsTopic = "flows"
	// maxFlowEvents bounds what waits for a lineage server. The oldest go first.
	maxFlowEvents = 100_000
)

// Dataset is a table in a store of the relay's, or else in an agent's connection.
type Dataset struct {
	// Store is a name in relay.yaml, or AGENT/CONNECTION.
	Store string `json:"store"`
	Name  string `json:"name"`
}

func (d Dataset) String() string { return d.Store + "/" + d.Name }

// TablesAt returns the datasets at valid places, in order.
func TablesAt(places map[string]string) (all []Dataset) {
	for _, text := range places {
		place, _ := spec.ParsePlace(text)
		all = append(all, Dataset{place.Store, place.Path})
	}
	slices.SortFunc(all, func(a, b Dataset) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}

// Flow is work that makes tables from others, at its start or its end.
type Flow struct {
	// ID is the same at both.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Job  string `json:"job"`
	// Run is the copy's run, or that of the Pipeline whose step this is.
	Run      string     `json:"run"`
	Pipeline string     `json:"pipeline,omitempty"`
	Inputs   []Dataset  `json:"inputs"`
	Outputs  []Dataset  `json:"outputs"`
	Status   api.Status `json:"status"`
	Error    string     `json:"error,omitempty"`
	Rows     *int64     `json:"rows,omitempty"`
	Started  time.Time  `json:"started"`
	At       time.Time  `json:"at"`
}

// AddFlow records a step's start or end.
func (s *Store) AddFlow(ctx context.Context, flow Flow) error {
	return s.change(ctx, func(t *tx) {
		if t.announceFlow(flow); flow.Status == api.Succeeded {
			t.traceFlow(flow, flow.Job)
		}
	})
}

// traceFlow makes a flow the latest of its writer into each of its outputs.
func (t *tx) traceFlow(flow Flow, writer string) {
	traced := api.Flow{Inputs: []string{}, Kind: flow.Kind, Job: flow.Job, Run: flow.Run, At: moment(t.now)}
	for _, input := range flow.Inputs {
		traced.Inputs = append(traced.Inputs, input.String())
	}
	for _, output := range flow.Outputs {
		traced.Output = output.String()
		t.exec("INSERT INTO lineage (output, writer, body) VALUES ($1, $2, $3) ON CONFLICT (output, writer) DO UPDATE SET body = excluded.body",
			traced.Output, writer, t.encode(traced))
	}
}

func (t *tx) announceFlow(flow Flow) {
	if !t.store.AnnounceFlows {
		return
	}
	if flow.At = moment(t.now); flow.Status == api.Running {
		flow.At = flow.Started
	}
	var last int64
	t.one("SELECT coalesce(max(number), 0) FROM flow_events", nil, &last)
	t.exec("INSERT INTO flow_events (number, body) VALUES ($1, $2)", last+1, t.encode(flow))
	t.exec("DELETE FROM flow_events WHERE number <= $1", last+1-maxFlowEvents)
	t.topics = append(t.topics, flowsTopic)
}

// tableChanged follows a copy's table into the lineage: at its end, or at its first commit if it captures changes.
func (t *tx) tableChanged(before api.Table, table *Table) {
	after := table.Shown()
	ended, firstCommit := after.Status.Ended() && after.Status != before.Status, before.Commits == 0 && after.Commits > 0
	if table.Verify != nil || !firstCommit && (!ended || after.Status != api.Succeeded && !t.store.AnnounceFlows) {
		return
	}
	flow, writer := t.flowOf(table)
	if firstCommit || after.Status == api.Succeeded {
		if table.Commit.Write == spec.Overwrite || table.Reload {
			t.exec("DELETE FROM lineage WHERE output = $1", flow.Outputs[0].String())
		}
		t.traceFlow(flow, writer)
	}
	if table.Paths == "" && flow.Kind == spec.KindCopy {
		flow.Job += "." + table.Name
	} else if flow.Kind == spec.KindCopy {
		flow.Job += "." + table.Path
	}
	if before.Commits == 0 && !before.Status.Ended() {
		t.announceFlow(flow)
	}
	if ended {
		flow.Status, flow.Error, flow.Rows = after.Status, after.Error, &after.RowsWritten
		t.announceFlow(flow)
	}
}

// flowOf returns a table's start, and what tells it from the table's other writers.
func (t *tx) flowOf(table *Table) (flow Flow, writer string) {
	var name, from, parent string
	t.one("SELECT name, source, parent FROM runs WHERE id = $1", []any{table.Run}, &name, &from, &parent)
	flow = Flow{
		ID: fmt.Sprint(table.Run, "/", table.ID), Kind: spec.KindCopy, Job: cmp.Or(name, from), Run: table.Run, Status: api.Running, Started: table.Submitted,
		Inputs: []Dataset{{from, cmp.Or(string(table.Paths), table.Name)}}, Outputs: []Dataset{{table.Destination, table.Path}},
	}
	if parent != "" {
		flow.Run = parent
		t.one("SELECT name FROM runs WHERE id = $1", []any{parent}, &flow.Pipeline)
	}
	if from == spec.SQLSource.String() {
		var task spec.Task
		for _, text := range t.strings("SELECT request FROM tasks WHERE id = $1", table.Run) {
			t.decode(text, &task)
			query, _ := spec.DecodeQuery(task.Copy.Tables[table.Entry].Query) // the step made it
			flow.Kind, flow.Job, flow.Inputs = "sql", query.Pipeline+"."+query.Step, TablesAt(query.Inputs)
		}
		return flow, flow.Job
	}
	if store, builtIn := strings.CutPrefix(from, BuiltIn.Agent+"/"); builtIn {
		flow.Inputs[0].Store = store
	}
	return flow, table.Commit.Source
}

// Flows returns the latest flow of every writer into every table.
func (s *Store) Flows(ctx context.Context) (flows []api.Flow, err error) {
	err = s.look(ctx, func(t *tx) {
		for _, body := range t.strings("SELECT body FROM lineage ORDER BY output, writer") {
			flows = append(flows, api.Flow{})
			t.decode(body, &flows[len(flows)-1])
		}
	})
	return flows, err
}

// SendNextFlow waits for the oldest event that has not been sent, and forgets it if send succeeds.
func (s *Store) SendNextFlow(ctx context.Context, send func(Flow) error) error {
	var number int64
	var body string
	var flow Flow
	err := s.signals.await(ctx, flowsTopic, time.Hour, func() (found bool, err error) {
		err = s.look(ctx, func(t *tx) {
			if found = t.one("SELECT number, body FROM flow_events ORDER BY number LIMIT 1", nil, &number, &body); found {
				t.decode(body, &flow)
			}
		})
		return found, err
	})
	if err != nil || body == "" {
		return err
	}
	if err := send(flow); err != nil {
		return err
	}
	return s.change(ctx, func(t *tx) {
		t.exec("DELETE FROM flow_events WHERE number = $1 AND body = $2", number, body)
	})
}
