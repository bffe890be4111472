package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
)

const (
	// sendPatience is how long a call is repeated to an endpoint that is busy or away.
	sendPatience = 30 * time.Second
	// lastWord is how long a call may go on after its step's context has ended.
	lastWord = 10 * time.Second
	// maxKept bounds each reply among a step's outputs.
	maxKept = pipeline.MaxOutputs / 3
)

// Check implements pipeline.Kind, for the step `http`.
func (s Set) Check(step *spec.Step) error {
	_, err := s.Get(step.HTTP.Endpoint)
	return err
}

// note says how far a try has come.
type note struct {
	// Sending says that a call may be under way.
	Sending bool `json:"sending,omitempty"`
	// Reply is JSON in a text, so that its numbers keep their digits.
	Reply    string `json:"reply,omitempty"`
	Status   int    `json:"status,omitempty"`
	Location string `json:"location,omitempty"`
}

type try struct {
	*Endpoint
	call *pipeline.Call
	step *spec.HTTP
}

// Run implements pipeline.Kind.
func (s Set) Run(ctx context.Context, call *pipeline.Call) (pipeline.Outputs, error) {
	t := try{s[call.Step.HTTP.Endpoint], call, call.Step.HTTP}
	var saved note
	call.Saved(&saved)
	reply := Reply{Status: saved.Status, Body: decode([]byte(saved.Reply)), Location: saved.Location}
	if saved.Sending && !t.repeatable() {
		return nil, unsure(errors.New("the relay stopped during the call"))
	}
	if saved.Status == 0 {
		var err error
		if reply, err = t.send(ctx); err != nil {
			return outputsOf(reply), err
		}
	}
	if t.step.Poll == nil {
		return outputsOf(reply), nil
	}
	last, err := t.await(ctx, reply)
	outputs := outputsOf(last)
	outputs["started"] = kept(reply.Body)
	return outputs, err
}

func outputsOf(reply Reply) pipeline.Outputs {
	return pipeline.Outputs{"status": reply.Status, "body": kept(reply.Body)}
}

func kept(body any) any {
	if encoded, _ := json.Marshal(body); len(encoded) > maxKept { // it was decoded from JSON, or is text
		return nil
	}
	return body
}

func (t try) repeatable() bool {
	return t.step.Repeatable || t.step.Verb() != http.MethodPost && t.step.Verb() != http.MethodPatch
}

func unsure(err error) error {
	cause, _ := fault.Parts(err)
	return fault.New(fault.Failed, "%s; nobody can tell whether it was carried out", cause).
		Fix("Look at the other side, and use `outflow runs retry`. If a second call does no harm, give the step `repeatable: true`.")
}

// send makes the step's own call. That may finish after ctx has ended, since only its reply names the job to go on with or to stop.
func (t try) send(ctx context.Context) (reply Reply, err error) {
	sending, done := Lingering(ctx, lastWord)
	defer done()
	// With Idempotency-Key, Go's client would itself send a POST again on a connection that breaks.
	headers := map[string]string{"X-Request-Id": t.call.ID}
	if t.repeatable() {
		headers["Idempotency-Key"] = t.call.ID
	}
	maps.Copy(headers, t.step.Headers)
	pause := backoff.Backoff{First: 200 * time.Millisecond, Max: 10 * time.Second}
	for deadline := time.Now().Add(sendPatience); ctx.Err() == nil; {
		if err := t.call.Save(note{Sending: true}); err != nil {
			return reply, err
		}
		if reply, err = t.Do(sending, Call{Request: t.step.Request, Headers: headers}); err == nil {
			fmt.Fprintf(t.call.Log, "%s %s /%s: %d\n", t.step.Verb(), t.name, t.step.Path, reply.Status)
			body, _ := json.Marshal(kept(reply.Body)) // it was decoded from JSON, or is text
			return reply, t.call.Save(note{Reply: string(body), Status: reply.Status, Location: reply.Location})
		}
		if reply.Unsure && !t.repeatable() {
			if reply.Status == 0 {
				err = unsure(err)
			}
			return reply, err
		}
		if fault.KindOf(err) != fault.Transient || time.Now().Add(reply.RetryAfter).After(deadline) {
			return reply, err
		}
		t.logSetback(err)
		if err := t.call.Save(note{}); err != nil {
			return reply, err
		}
		_, _ = backoff.Sleep(ctx, reply.RetryAfter), pause.Wait(ctx) // the loop looks at ctx
	}
	return reply, context.Cause(ctx)
}

func (t try) logSetback(err error) {
	cause, _ := fault.Parts(err)
	fmt.Fprintf(t.call.Log, "%s; trying again\n", cause)
}
