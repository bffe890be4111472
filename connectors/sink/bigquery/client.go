package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	api "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"outflow/connectors/storage/bucket"
	"outflow/internal/fault"
)

const (
	maxTries = 7
	access   = "The relay needs the roles BigQuery Job User on the project, BigQuery Data Editor on the dataset, and Storage Object User on the bucket."
)

// passingReasons are BigQuery's words for failures that go away.
var passingReasons = map[string]bool{
	"backendError": true, "internalError": true, "rateLimitExceeded": true,
	"jobBackendError": true, "jobInternalError": true, "jobRateLimitExceeded": true,
}

// errRaced says that someone else changed the table or its journal since they were read.
var errRaced = fault.New(fault.Transient, "other writers keep changing the table").Fix("Let one relay write each table.")

// pause waits before another try. The pauses add up to more than the ten seconds over which BigQuery counts a table's updates.
func (d *dataset) pause(ctx context.Context, tries int) error {
	return d.sleep(ctx, 250*time.Millisecond<<min(tries, 6))
}

// call makes a request that is harmless to repeat, until its answer is not a passing failure.
func call[T any](ctx context.Context, d *dataset, what string, do func(...googleapi.CallOption) (T, error)) (T, error) {
	for tries := 1; ; tries++ {
		result, err := do()
		if err = explain(what, err); fault.KindOf(err) != fault.Transient || tries == maxTries || d.pause(ctx, tries) != nil {
			return result, err
		}
	}
}

// refusal is an answer of BigQuery's that is not a success.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return "BigQuery answered: " + fault.OneLine(r.message) }

// statusOf returns the HTTP status that a request was refused with, or 0.
func statusOf(err error) int {
	answer, _ := errors.AsType[refusal](err)
	return answer.status
}

func explain(what string, err error) error {
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Errorf("%s: %w", what, ours)
	} else if err == nil {
		return nil
	}
	answer, answered := errors.AsType[*googleapi.Error](err)
	if !answered {
		return fault.New(fault.Transient, "%s: %w", what, err).Fix("Check that the relay can reach BigQuery.")
	}
	reason, cause := "", refusal{answer.Code, answer.Message}
	if len(answer.Errors) > 0 {
		reason = answer.Errors[0].Reason
	}
	if cause.message == "" {
		cause.message = http.StatusText(answer.Code)
	}
	if (bucket.Refusal{Status: answer.Code}).Passing() {
		reason = "backendError"
	} else if answer.Code == http.StatusUnauthorized {
		reason = "accessDenied"
	}
	return classify(what, reason, cause)
}

func classify(what, reason string, cause refusal) error {
	kind, remedy := fault.Failed, "Look the message up in BigQuery's documentation, correct the table or the request, and run again."
	switch {
	case passingReasons[reason]:
		kind, remedy = fault.Transient, "Try again later."
	case reason == "accessDenied":
		kind, remedy = fault.Denied, access
	case reason == "quotaExceeded":
		remedy = "Run less often, or have the project's quota raised."
	}
	return fault.New(kind, "%s: %w", what, cause).Fix("%s", remedy)
}

// locate returns where the dataset is, which every job must name.
func (d *dataset) locate(ctx context.Context) (string, error) {
	if known := d.location.Load(); known != nil {
		return *known, nil
	}
	found, err := call(ctx, d, "reading the dataset "+d.name, d.service.Datasets.Get(d.project, d.name).Context(ctx).Do)
	if statusOf(err) == http.StatusNotFound {
		return "", fault.New(fault.Invalid, "the project %s has no dataset named %s", d.project, d.name).Fix("Check the url, or create the dataset in the bucket's location.")
	} else if err != nil {
		return "", err
	}
	d.location.Store(&found.Location)
	return found.Location, nil
}

func (d *dataset) reference(id string) *api.TableReference {
	return &api.TableReference{ProjectId: d.project, DatasetId: d.name, TableId: id}
}

// sqlName returns a table's name for a statement. No part of it can hold a backtick.
func (d *dataset) sqlName(id string) string { return "`" + d.project + "." + d.name + "." + id + "`" }

// describe returns nil if the dataset has no such table.
func (d *dataset) describe(ctx context.Context, id string) (*api.Table, error) {
	if _, err := d.locate(ctx); err != nil {
		return nil, err
	}
	found, err := call(ctx, d, "reading the table "+id, d.service.Tables.Get(d.project, d.name, id).Context(ctx).Do)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	if err == nil && found.Schema == nil {
		found.Schema = &api.TableSchema{}
	}
	return found, err
}

// create returns errRaced if the table exists.
func (d *dataset) create(ctx context.Context, id string, table *api.Table) error {
	table.TableReference = d.reference(id)
	_, err := call(ctx, d, "creating the table "+id, d.service.Tables.Insert(d.project, d.name, table).Context(ctx).Do)
	if statusOf(err) == http.StatusConflict {
		return errRaced
	}
	return err
}

// patch returns errRaced if the table is no longer as it was seen.
func (d *dataset) patch(ctx context.Context, seen, change *api.Table) error {
	id := seen.TableReference.TableId
	request := d.service.Tables.Patch(d.project, d.name, id, change).Context(ctx)
	request.Header().Set("If-Match", seen.Etag)
	_, err := call(ctx, d, "changing the table "+id, request.Do)
	if statusOf(err) == http.StatusPreconditionFailed {
		return errRaced
	}
	return err
}

func (d *dataset) drop(ctx context.Context, id string) error {
	_, err := call(ctx, d, "dropping the table "+id, func(...googleapi.CallOption) (struct{}, error) {
		return struct{}{}, d.service.Tables.Delete(d.project, d.name, id).Context(ctx).Do()
	})
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}
