package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
)

const (
	// pollPatience is how long a job is waited for without a sight of it.
	pollPatience = 15 * time.Minute
	// unlistedLooks is how often a new job may be unknown to its own service.
	unlistedLooks = 3
)

// await follows the job that a reply has started, and returns the last sight of it.
func (t try) await(ctx context.Context, started Reply) (last Reply, err error) {
	poll, look := t.step.Poll, Call{Headers: t.step.Headers}
	if look.Request, err = filled(spec.Request{Path: poll.Path, Query: poll.Query}, started.Body); err != nil {
		return started, err
	}
	if poll.Path == "" {
		if look.Location = started.Location; look.Location == "" {
			return started, fault.New(fault.Failed, "the reply has no Location at which to follow the job").Fix("Give `poll.path`.")
		}
	}
	seen, before := time.Now(), "\x00"
	for looks := 1; ctx.Err() == nil; looks++ {
		reply, err := t.Do(ctx, look)
		switch passing := fault.KindOf(err) == fault.Transient || reply.Status == http.StatusNotFound && looks <= unlistedLooks; {
		case ctx.Err() != nil:
		case passing && time.Since(seen) < pollPatience:
			t.logSetback(err)
		case err != nil:
			return reply, fmt.Errorf("the job was started, and cannot be followed: %w", err)
		default:
			state := asText(field(reply.Body, poll.Status))
			if state != before {
				fmt.Fprintf(t.call.Log, "%s is %.200q\n", poll.Status, state)
			}
			if last, seen, before = reply, time.Now(), state; slices.Contains(poll.Succeeded, state) {
				return last, nil
			} else if !slices.Contains(poll.Running, state) {
				return last, jobFailure(poll, state, reply.Body)
			}
		}
		wait := poll.Interval()
		if err != nil {
			wait = max(wait, min(reply.RetryAfter, pollPatience))
		}
		_ = backoff.Sleep(ctx, wait) // the loop looks at ctx
	}
	if !errors.Is(context.Cause(ctx), pipeline.ErrHandedOver) {
		t.cancel(ctx, started)
	}
	return last, context.Cause(ctx)
}

func jobFailure(poll *spec.Poll, state string, body any) error {
	if state == "" {
		return fault.New(fault.Failed, "the job's reply has no %s: %.300s", poll.Status, oneLine(body)).
			Fix("Correct `poll.status`, or add \"\" to `poll.running` if the field comes only at the end.")
	}
	if why := asText(field(body, poll.Message)); poll.Message != "" && why != "" {
		state += ": " + oneLine(why)
	}
	return fault.New(fault.Failed, "the job ended as %.600s", state)
}

func (t try) cancel(ctx context.Context, started Reply) {
	if t.step.Poll.Cancel == nil {
		fmt.Fprintln(t.call.Log, "The job goes on, since the step has no `poll.cancel`.")
		return
	}
	ctx, done := Lingering(ctx, lastWord)
	defer done()
	request, err := filled(*t.step.Poll.Cancel, started.Body)
	call := Call{Request: request, Headers: t.step.Headers}
	if request.Path != "" && t.step.Poll.Path == "" { // it follows the job's own address
		job, _, _ := strings.Cut(started.Location, "?")
		call.Location = job + "/" + request.Path
	}
	if err == nil {
		_, err = t.Do(ctx, call)
	}
	if err != nil {
		fmt.Fprintln(t.call.Log, "The job could not be stopped:", err)
		return
	}
	fmt.Fprintln(t.call.Log, "The job was asked to stop.")
}

// field returns the part of decoded JSON at a path such as tasks.0.state, or nil.
func field(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		members, _ := value.(map[string]any)
		list, _ := value.([]any)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		} else {
			value = members[name]
		}
	}
	return value
}

var placeholder = regexp.MustCompile(`\{\{|\{[\w.-]+\}`)

// filled returns a request with fields of the first reply in place of its placeholders.
func filled(request spec.Request, first any) (spec.Request, error) {
	f := filler{first: first}
	query := map[string]string{}
	for name, value := range request.Query {
		query[f.text(name)] = f.text(value)
	}
	request.Path, request.Query, request.Body = f.text(request.Path), query, jsonvalue.MapTexts(request.Body, f.text, f.typed)
	if f.missing != "" {
		return request, fault.New(fault.Failed, "the call succeeded, and its reply has no %s: %.300s", f.missing, oneLine(first)).
			Fix("Correct the placeholder under `poll`. The job may be running.")
	}
	return request, nil
}

type filler struct {
	first   any
	missing string
}

func (f *filler) find(name string) any {
	if name == "{{" {
		return "{"
	}
	value := field(f.first, name[1:len(name)-1])
	if value == nil {
		f.missing = name
	}
	return value
}

func (f *filler) text(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string { return asText(f.find(name)) })
}

// typed keeps the type of a field that stands alone.
func (f *filler) typed(text string) any {
	if text != "" && placeholder.FindString(text) == text {
		return f.find(text)
	}
	return f.text(text)
}
