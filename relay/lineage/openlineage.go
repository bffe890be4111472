package lineage

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"outflow/internal/backoff"
	"outflow/internal/version"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
	"outflow/relay/step/endpoint"
)

// Config is `lineage` in relay.yaml.
type Config struct {
	// Endpoint takes OpenLineage events at its URL.
	Endpoint  string `json:"endpoint"`
	Namespace string `json:"namespace"`
}

// Emitter sends events in order, each at least once. No run waits for it.
type Emitter struct {
	Store     *state.Store
	Endpoint  *endpoint.Endpoint
	Namespace string
	Address   func(spec.Place) *url.URL
	Log       *slog.Logger
}

// Run sends until ctx ends.
func (e *Emitter) Run(ctx context.Context) {
	pause, failing := backoff.Backoff{First: 200 * time.Millisecond, Max: time.Minute}, false
	for ctx.Err() == nil {
		err := e.Store.SendNextFlow(ctx, func(flow state.Flow) error {
			reply, err := e.Endpoint.Do(ctx, endpoint.Call{Request: spec.Request{Body: e.event(flow)}})
			if reply.Malformed() {
				e.Log.Warn("the lineage server refused an event, which is dropped", "job", flow.Job, "error", err)
				return nil
			}
			return err
		})
		if err == nil {
			pause.Reset()
		} else if !failing && ctx.Err() == nil {
			e.Log.Warn("lineage events wait for their server", "error", err)
		}
		if failing = err != nil; failing {
			_ = pause.Wait(ctx) // the loop looks at ctx
		}
	}
}

type object = map[string]any

const specifications = "https://openlineage.io/spec/"

var eventTypes = map[api.Status]string{api.Running: "START", api.Succeeded: "COMPLETE", api.Failed: "FAIL", api.Cancelled: "ABORT"}

func producer() string { return "urn:outflow:" + url.PathEscape(version.Version) }

func facet(name, release string, fields object) object {
	fields["_producer"], fields["_schemaURL"] = producer(), specifications+"facets/"+release+"/"+name+".json#/$defs/"+name
	return fields
}

func runID(id string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:outflow:run:"+id)).String()
}

func (e *Emitter) event(flow state.Flow) object {
	job := func(name string) object { return object{"namespace": cmp.Or(e.Namespace, "outflow"), "name": name} }
	facets := object{}
	if flow.Pipeline != "" {
		facets["parent"] = facet("ParentRunFacet", "1-0-1", object{"run": object{"runId": runID(flow.Run)}, "job": job(flow.Pipeline)})
	}
	if flow.Error != "" {
		// An error may quote a row, so its text stays with the relay.
		message := "See `outflow runs show " + flow.Run + "`."
		facets["errorMessage"] = facet("ErrorMessageRunFacet", "1-0-1", object{"message": message, "programmingLanguage": "Go"})
	}
	outputs := e.datasets(flow.Outputs)
	if flow.Rows != nil && flow.Status == api.Succeeded {
		outputs[0]["outputFacets"] = object{"outputStatistics": facet("OutputStatisticsOutputDatasetFacet", "1-0-2", object{"rowCount": *flow.Rows})}
	}
	return object{
		"eventType": eventTypes[flow.Status], "eventTime": flow.At.UTC().Format(time.RFC3339Nano),
		"producer": producer(), "schemaURL": specifications + "2-0-2/OpenLineage.json#/$defs/RunEvent",
		"run": object{"runId": runID(flow.ID), "facets": facets}, "job": job(flow.Job),
		"inputs": e.datasets(flow.Inputs), "outputs": outputs,
	}
}

// datasets follows OpenLineage's names for stores. Only an agent knows its sources' addresses, so those go by their names here.
func (e *Emitter) datasets(all []state.Dataset) []object {
	named := []object{}
	for _, dataset := range all {
		namespace, name := "outflow://"+dataset.Store, dataset.Name
		if !strings.Contains(dataset.Store, "/") {
			address := e.Address(spec.Place{Store: dataset.Store, Path: dataset.Name})
			name, address.Path = address.Path, ""
			if namespace = address.String(); address.Scheme == "file" {
				namespace = "file"
			} else if address.Scheme != "hdfs" {
				name = strings.TrimPrefix(name, "/")
			}
		}
		named = append(named, object{"namespace": namespace, "name": name})
	}
	return named
}
